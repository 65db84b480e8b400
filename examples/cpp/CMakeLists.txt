cmake_minimum_required(VERSION 3.25)
project(run_model CXX)

# Both come from pip's packages: see docs/deployment.md.
find_package(OpenVINO REQUIRED COMPONENTS Runtime)
find_path(NVIDIA_INCLUDE nvidia/properties.hpp REQUIRED)

add_executable(run_model main.cpp)
target_compile_features(run_model PRIVATE cxx_std_17)
target_include_directories(run_model PRIVATE "${NVIDIA_INCLUDE}")
target_link_libraries(run_model PRIVATE openvino::runtime)
