# Finds OpenVINO and NVIDIA's headers in the wheels of the building Python. Nothing is searched
# for on the system: a CUDA found there would hide a missing requirement.

set(Python_FIND_VIRTUALENV FIRST)
set(Python_FIND_STRATEGY LOCATION)
set(Python_FIND_UNVERSIONED_NAMES FIRST)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
find_package(Threads REQUIRED)

# Sets `result` to the wheel's `folder`, which must hold `file`.
function(find_in_wheel result wheel folder file)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
      "import importlib.metadata as m; d = m.distribution('${wheel}'); print(d.version, d.locate_file('${folder}'), sep=';')"
    OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  list(POP_FRONT found version path)
  if(NOT EXISTS "${path}/${file}")
    message(FATAL_ERROR
      "${Python_EXECUTABLE} has no '${wheel}' wheel that holds ${folder}/${file}. Build with "
      "'pip install .', or first install the build requirements that pyproject.toml lists.")
  endif()
  message(STATUS "Using ${wheel} ${version}: ${path}")
  set(${result} "${path}" PARENT_SCOPE)
endfunction()

find_in_wheel(OpenVINO_DIR openvino openvino/cmake OpenVINOConfig.cmake)
find_package(OpenVINO REQUIRED CONFIG COMPONENTS Runtime NO_DEFAULT_PATH)
if(NOT OpenVINO_VERSION VERSION_EQUAL OPENVINO_RELEASE)
  message(FATAL_ERROR
    "This plugin is built for OpenVINO ${OPENVINO_RELEASE}, but ${Python_EXECUTABLE} has "
    "${OpenVINO_VERSION}. Run: pip install openvino==${OPENVINO_RELEASE}")
endif()

add_library(nvidia_headers INTERFACE)
function(use_nvidia_header wheel folder file)
  find_in_wheel(path ${wheel} ${folder} ${file})
  target_include_directories(nvidia_headers SYSTEM INTERFACE "${path}")
endfunction()

use_nvidia_header(nvidia-cuda-runtime nvidia/cu13/include cuda.h)
use_nvidia_header(nvidia-cuda-nvrtc nvidia/cu13/include nvrtc.h)
use_nvidia_header(nvidia-cublas nvidia/cu13/include cublasLt.h)
use_nvidia_header(nvidia-cudnn-cu13 nvidia/cudnn/include cudnn.h)
use_nvidia_header(cutensor-cu13 cutensor/include cutensor.h)
# cublasLt.h and cudnn.h include these two.
use_nvidia_header(nvidia-cuda-crt nvidia/cu13/include crt/host_defines.h)
use_nvidia_header(nvidia-cuda-cccl nvidia/cu13/include nv/target)
