# Builds kernels/sm_<architecture>.cubin beside the plugin, for each architecture.

add_executable(write_prebuilt_source "${CMAKE_CURRENT_LIST_DIR}/write_prebuilt_source.cpp")
target_link_libraries(write_prebuilt_source PRIVATE plugin_objects)

file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/kernels")
foreach(architecture IN LISTS architectures)
  set(stem "${CMAKE_CURRENT_BINARY_DIR}/kernels/sm_${architecture}")
  # Most changes to the plugin leave the source as it was, and nvcc is slow.
  add_custom_command(OUTPUT "${stem}.cu"
    COMMAND write_prebuilt_source ${architecture} "${stem}.new"
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${stem}.new" "${stem}.cu"
    DEPENDS write_prebuilt_source
    VERBATIM)
  add_custom_command(OUTPUT "${stem}.cubin"
    COMMAND ${nvcc_cubin} -arch=sm_${architecture} -I "${CMAKE_CURRENT_SOURCE_DIR}/src/kernels"
      "${stem}.cu" -o "${stem}.cubin"
    DEPENDS "${stem}.cu"
    VERBATIM)
  list(APPEND cubins "${stem}.cubin")
endforeach()

add_custom_target(prebuilt_kernels DEPENDS ${cubins})
add_dependencies(nvidia_gpu prebuilt_kernels)
install(FILES ${cubins} DESTINATION openvino_nvidia/kernels)
