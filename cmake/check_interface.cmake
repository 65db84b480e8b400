# Stops the build where openvino_interface.hpp differs from the libopenvino that it links.

block()
  set(folder "${PROJECT_SOURCE_DIR}/nvidia_plugin/src/plugin")
  set(header "${folder}/openvino_interface.hpp")
  set(program "${CMAKE_CURRENT_LIST_DIR}/check_interface.cpp")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}" "${program}")

  get_target_property(library openvino::runtime LOCATION)
  file(SHA256 "${header}" header_hash)
  file(SHA256 "${program}" program_hash)
  set(inputs "${library} ${header_hash} ${program_hash}")

  if(NOT inputs STREQUAL OPENVINO_INTERFACE_CHECKED)
    try_run(status built SOURCES "${program}" NO_CACHE
      CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${folder}"
      LINK_LIBRARIES openvino::runtime ${CMAKE_DL_LIBS}
      LINK_OPTIONS -rdynamic
      COMPILE_OUTPUT_VARIABLE compiler_output
      RUN_OUTPUT_VARIABLE differences
      ARGS "${library}")
    if(NOT built)
      string(REGEX MATCHALL "[^\n]*(error|undefined)[ :][^\n]*\n" differences "${compiler_output}")
      list(JOIN differences "" differences)
    endif()
    if(NOT built OR NOT status EQUAL 0)
      # CMake reflows every line of a message that is not indented.
      string(REPLACE "\n" "\n " differences "\n${differences}")
      message(FATAL_ERROR
        "openvino_interface.hpp does not match OpenVINO ${OpenVINO_VERSION} (${library}):"
        "${differences}")
    endif()
    set(OPENVINO_INTERFACE_CHECKED "${inputs}" CACHE INTERNAL "")
  endif()
  message(STATUS "The plugin interface matches OpenVINO ${OpenVINO_VERSION}")
endblock()
