cmake_minimum_required(VERSION 3.25)

# pyproject.toml is the one place that states our version and OpenVINO's release.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pyproject.toml)
file(READ pyproject.toml pyproject)
string(REGEX MATCH "\nversion = \"([0-9.]+)" _ "${pyproject}")
set(version "${CMAKE_MATCH_1}")
if(NOT OPENVINO_RELEASE)
  string(REGEX MATCH "\nopenvino = \"([0-9.]+)" _ "${pyproject}")
  set(OPENVINO_RELEASE "${CMAKE_MATCH_1}")
endif()

project(openvino_nvidia VERSION ${version} LANGUAGES CXX)

option(CUDA_KERNEL_PRINT_LOG "Every kernel prints its name and its grid when it runs" OFF)
option(ENABLE_CUDNN_BACKEND_API "No effect: cuDNN's backend API is always used" ON)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# The host code is not the hot path, and -O3 would lengthen every install.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

include(cmake/dependencies.cmake)
include(cmake/architectures.cmake)
include(cmake/check_interface.cmake)
add_subdirectory(nvidia_plugin)

list(JOIN architectures ", " listed)
if(NOT listed)
  set(listed none)
endif()
message(STATUS
  "Building for OpenVINO ${OpenVINO_VERSION} and CUDA ${CUDA_MAJOR}. Architectures: ${listed}")

# The Python package reads this to refuse another release before the library is loaded.
file(WRITE "${PROJECT_BINARY_DIR}/openvino-release.txt" "${OpenVINO_VERSION}\n")
install(FILES "${PROJECT_BINARY_DIR}/openvino-release.txt" cmake/openvino_nvidia-config.cmake
  DESTINATION openvino_nvidia)
if(NOT SKBUILD)
  install(DIRECTORY openvino_nvidia DESTINATION . PATTERN __pycache__ EXCLUDE)
endif()
