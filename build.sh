#!/usr/bin/env bash
# Builds the plugin in build/. docs/building.md has the options.
set -euo pipefail
root=$(dirname "$(readlink -f "$0")")
openvino=${OPENVINO_BUILD_PATH:-${OPENVINO_HOME:-}}

setup() {
    cmake -S "$root" -B "$root/build" \
        ${openvino:+"-DOpenVINODeveloperPackage_DIR=$(realpath -m "$openvino")"} "$@"
}

build() {
    cmake --build "$root/build" --target nvidia_gpu \
        --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" "$@"
}

case ${1:-} in
--setup) setup "${@:2}" ;;
--build)
    setup "${@:2}"
    build
    ;;
--rebuild)
    setup --fresh "${@:2}"
    build --clean-first
    ;;
*)
    echo "usage: build.sh --setup | --build | --rebuild [CMake options]" >&2
    exit 2
    ;;
esac
