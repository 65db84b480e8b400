# Sets `architectures` to those that nvcc builds kernels for, and `nvcc_cubin` to its command.
# NVRTC serves every other GPU at run time, so the list may be empty.

set(CMAKE_CUDA_ARCHITECTURES "$ENV{CUDAARCHS}" CACHE STRING
  "Compute capabilities such as 80;90, or native, all, all-major or OFF")
# The language options are those of nvidia_plugin/src/cuda/compiler.cpp.
set(nvcc_cubin "${nvcc}" -cubin -std=c++17 --fmad=false
  -ccbin "${CMAKE_CXX_COMPILER}" -allow-unsupported-compiler)

block(PROPAGATE architectures)
  set(wanted "${CMAKE_CUDA_ARCHITECTURES}")
  # Only an explicit request makes it an error that nvcc cannot serve.
  set(severity FATAL_ERROR)
  if(wanted STREQUAL "" AND nvcc AND CMAKE_BUILD_TYPE MATCHES "Rel")
    set(wanted all-major)
    set(severity WARNING)
  endif()

  if(wanted)
    if(NOT nvcc)
      message(FATAL_ERROR
        "CMAKE_CUDA_ARCHITECTURES needs the nvcc of CUDA ${CUDA_MAJOR}. Name one in CUDACXX.")
    endif()
    execute_process(COMMAND ${nvcc_cubin} -x cu /dev/null -o "${PROJECT_BINARY_DIR}/empty.cubin"
      RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
    if(NOT status EQUAL 0)
      message(${severity} "nvcc builds no kernels, as it fails with this C++ compiler:\n${output}")
      set(wanted OFF)
    endif()
    execute_process(COMMAND "${nvcc}" --list-gpu-code OUTPUT_VARIABLE known)
    string(REGEX MATCHALL "[0-9]+" known "${known}")
  endif()

  if(NOT wanted)
    set(wanted "")
  elseif(wanted STREQUAL "native")
    execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
      RESULT_VARIABLE status OUTPUT_VARIABLE output)
    string(REGEX MATCHALL "[0-9]+\\.[0-9]" wanted "${output}")
    if(NOT status EQUAL 0 OR NOT wanted)
      message(FATAL_ERROR "CMAKE_CUDA_ARCHITECTURES is 'native', but nvidia-smi finds no GPU.")
    endif()
    string(REPLACE "." "" wanted "${wanted}")
  elseif(wanted STREQUAL "all")
    set(wanted ${known})
  elseif(wanted STREQUAL "all-major")
    set(wanted ${known})
    list(FILTER wanted INCLUDE REGEX "0$|^75$")
  endif()

  set(architectures "")
  foreach(entry IN LISTS wanted)
    string(REGEX MATCH "^([0-9]+)[af]?(-real|-virtual)?$" _ "${entry}")
    if(NOT "${CMAKE_MATCH_1}" IN_LIST known)
      list(JOIN known ", " known)
      message(FATAL_ERROR "CMAKE_CUDA_ARCHITECTURES holds '${entry}', but nvcc knows ${known}.")
    endif()
    # NVRTC takes the place of PTX.
    if(NOT "${CMAKE_MATCH_2}" STREQUAL "-virtual")
      list(APPEND architectures ${CMAKE_MATCH_1})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES architectures)
endblock()
