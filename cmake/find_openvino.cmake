# OpenVINO from the folder that the user names, and otherwise the pinned release's wheel.

if(OpenVINODeveloperPackage_DIR)
  set(named_openvino "${OpenVINODeveloperPackage_DIR}")
else()
  set(named_openvino "${OpenVINO_DIR}")
endif()

if(named_openvino)
  # A build folder, a source tree that holds one, an unpacked archive, or the wheel's package.
  find_path(openvino_folder OpenVINOConfig.cmake NO_CACHE NO_DEFAULT_PATH
    PATHS "${named_openvino}" PATH_SUFFIXES build runtime/cmake cmake ../../runtime/cmake)
  if(NOT openvino_folder)
    message(FATAL_ERROR "${named_openvino} holds no built OpenVINO: OpenVINOConfig.cmake is missing.")
  endif()
else()
  find_in_wheel(openvino_folder openvino openvino/cmake OpenVINOConfig.cmake)
  if(NOT openvino_folder)
    stop_without_wheel(openvino OpenVINOConfig.cmake)
  endif()
endif()

set(OpenVINO_DIR "${openvino_folder}")
find_package(OpenVINO REQUIRED CONFIG COMPONENTS Runtime NO_DEFAULT_PATH)
if(NOT named_openvino)
  # The next run would take it for the user's choice.
  unset(OpenVINO_DIR CACHE)
endif()

if(NOT named_openvino AND NOT OpenVINO_VERSION VERSION_EQUAL OPENVINO_RELEASE)
  message(FATAL_ERROR
    "This plugin is built for OpenVINO ${OPENVINO_RELEASE}, but ${Python_EXECUTABLE} has "
    "${OpenVINO_VERSION}. Run: pip install openvino==${OPENVINO_RELEASE}, or set "
    "OPENVINO_RELEASE to ${OpenVINO_VERSION}.")
endif()
