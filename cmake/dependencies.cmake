# Finds OpenVINO, nvcc and NVIDIA's headers in the wheels of the building Python. The system is
# searched only on request, since a CUDA found there would hide a missing requirement.

set(Python_FIND_VIRTUALENV FIRST)
set(Python_FIND_STRATEGY LOCATION)
set(Python_FIND_UNVERSIONED_NAMES FIRST)
find_package(Python 3.10 COMPONENTS Interpreter)
find_package(Threads REQUIRED)

# Sets `result` to the wheel's `folder` if that holds `file`, and otherwise to nothing.
function(find_in_wheel result wheel folder file)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
      "import importlib.metadata as m; d = m.distribution('${wheel}'); print(d.version, d.locate_file('${folder}'), sep=';')"
    OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  list(POP_FRONT found version path)
  if(path AND EXISTS "${path}/${file}")
    message(STATUS "Using ${wheel} ${version}: ${path}")
  else()
    set(path "")
  endif()
  set(${result} "${path}" PARENT_SCOPE)
endfunction()

function(stop_without_wheel wheel file)
  message(FATAL_ERROR
    "${Python_EXECUTABLE} has no '${wheel}' wheel that holds ${file}. Build with "
    "'pip install .', or see docs/building.md for what a CMake build needs.")
endfunction()

include("${CMAKE_CURRENT_LIST_DIR}/find_openvino.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/find_cuda.cmake")
