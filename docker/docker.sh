#!/usr/bin/env bash
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "$0")")")
image=${IMAGE:-openvino-nvidia}

usage() {
    cat >&2 <<END
usage: docker.sh install            say what this host lacks to run GPU containers
       docker.sh build [OPTION...]  build the image $image; the options go to docker build
       docker.sh test [COMMAND...]  build the test image, and run the tests or COMMAND on the GPU
       docker.sh gpu FOLDER [STAGE...]  the same for .ci/gpu, which leaves its results in FOLDER
       docker.sh run [COMMAND...]   run the quickstart or COMMAND, with this folder as /work
END
    exit 2
}

build() {
    # Docker takes the value of each from the environment, if it is set there.
    local name arguments=()
    for name in BUILD_IMAGE BASE_IMAGE OPENVINO_RELEASE CUDA_MAJOR CUDAARCHS; do
        arguments+=(--build-arg "$name")
    done
    docker build --file "$root/docker/Dockerfile" "${arguments[@]}" "$@" "$root"
}

run() {
    local terminal=()
    if [[ -t 0 && -t 1 ]]; then terminal=(--tty); fi
    docker run --rm --interactive "${terminal[@]}" --gpus all "$@"
}

missing_steps() {
    nvidia-smi &>/dev/null ||
        echo "Install NVIDIA's driver, 580 or later, and reboot."
    if ! command -v docker >/dev/null; then
        echo "Install Docker Engine: https://docs.docker.com/engine/install/"
    elif ! docker info &>/dev/null; then
        echo "Start Docker (sudo systemctl start docker), join its group" \
            "(sudo usermod -aG docker \$USER) and log in again."
    elif ! docker buildx version &>/dev/null; then
        echo "Install Docker's buildx plugin: the package docker-buildx-plugin or docker-buildx."
    fi
    command -v nvidia-ctk >/dev/null ||
        echo "Install the NVIDIA Container Toolkit, and restart Docker:" \
            "https://docs.nvidia.com/datacenter/cloud-native/container-toolkit/latest/install-guide.html"
}

case ${1:-} in
install)
    steps=$(missing_steps)
    echo "${steps:-The driver, Docker and the NVIDIA Container Toolkit are ready.}"
    [[ -z $steps ]]
    ;;
build) build --target runtime --tag "$image" "${@:2}" ;;
test)
    build --target test --tag "$image-test"
    run --env REQUIRE_GPU=1 "$image-test" "${@:2}"
    ;;
gpu)
    [[ $# -ge 2 ]] || usage
    mkdir -p -- "$2"
    build --target test --tag "$image-test"
    # As the folder's owner. PyTorch wants a name for every user.
    run --user "$(id -u):$(id -g)" --env HOME=/tmp --env USER=tester \
        --volume "$(readlink -f -- "$2"):/results" "$image-test" .ci/gpu /results "${@:3}"
    ;;
run)
    run --user "$(id -u):$(id -g)" --env HOME=/tmp --volume "$PWD:/work" --workdir /work \
        "$image" "${@:2}"
    ;;
*) usage ;;
esac
