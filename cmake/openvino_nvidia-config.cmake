# find_package(openvino_nvidia) gives the target openvino_nvidia::headers, for
# <nvidia/properties.hpp>, and the plugin's path in openvino_nvidia_PLUGIN.

get_filename_component(openvino_nvidia_PLUGIN
  "${CMAKE_CURRENT_LIST_DIR}/libopenvino_nvidia_gpu_plugin.so" ABSOLUTE)
if(NOT TARGET openvino_nvidia::headers)
  add_library(openvino_nvidia::headers INTERFACE IMPORTED)
  target_include_directories(openvino_nvidia::headers INTERFACE "${CMAKE_CURRENT_LIST_DIR}/include")
endif()
