set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# OpenVINO puts the name of the source file into every error.
add_compile_options(-Wall -Wextra "-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=")
include_directories(src include)
link_libraries(openvino::runtime nvidia_headers Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB_RECURSE kernels CONFIGURE_DEPENDS src/kernels/*.cuh)
set(embed "${PROJECT_SOURCE_DIR}/cmake/embed_kernels.cmake")
add_custom_command(OUTPUT embedded_kernels.cpp
  COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/src/kernels"
    -DOUTPUT=embedded_kernels.cpp -P "${embed}"
  DEPENDS ${kernels} "${embed}"
  VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
file(GLOB_RECURSE openvino_sources src/plugin/*.cpp src/lowering/*.cpp)
add_library(plugin_objects OBJECT ${sources} embedded_kernels.cpp)
add_library(nvidia_gpu MODULE $<TARGET_OBJECTS:plugin_objects>)

# Only these two folders know OpenVINO's operations, whose headers take seconds to parse.
target_precompile_headers(plugin_objects PRIVATE
  <openvino/core/model.hpp> <openvino/op/ops.hpp> <openvino/runtime/properties.hpp>)
list(REMOVE_ITEM sources ${openvino_sources})
set_source_files_properties(${sources} embedded_kernels.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

set_source_files_properties(src/plugin/plugin.cpp PROPERTIES
  COMPILE_DEFINITIONS "OPENVINO_NVIDIA_VERSION=\"${PROJECT_VERSION}\"")
if(CUDA_KERNEL_PRINT_LOG)
  set_source_files_properties(src/runtime/jit/kernel_set.cpp PROPERTIES
    COMPILE_DEFINITIONS CUDA_KERNEL_PRINT_LOG)
endif()

# OpenVINO unloads a plugin with its last Core. `nodelete` keeps ours, because the CUDA state that
# it holds belongs to the process.
target_link_options(nvidia_gpu PRIVATE LINKER:-z,defs LINKER:-z,nodelete)
set_target_properties(nvidia_gpu PROPERTIES
  OUTPUT_NAME openvino_nvidia_gpu_plugin
  INSTALL_RPATH "$ORIGIN/../openvino/libs")

install(TARGETS nvidia_gpu LIBRARY DESTINATION openvino_nvidia)
install(DIRECTORY include DESTINATION openvino_nvidia)

if(architectures)
  include("${PROJECT_SOURCE_DIR}/cmake/prebuilt_kernels.cmake")
endif()
