# Build with docker/docker.sh. CUDA comes from pip, and the driver from the host.

# Needs g++, and Python 3.10 or later with venv. Its glibc is the oldest that the wheel runs on.
ARG BUILD_IMAGE=quay.io/pypa/manylinux_2_28_x86_64
# Needs apt, and Python 3.10 or later with venv.
ARG BASE_IMAGE=python:3.12-slim

FROM ${BUILD_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PATH=/opt/venv/bin:/opt/python/cp312-cp312/bin:$PATH
RUN python3 -m venv /opt/venv && pip install auditwheel build patchelf
COPY . /src
ARG OPENVINO_RELEASE
ARG CUDA_MAJOR
ARG CUDAARCHS
# A second libopenvino in one process would break the first, so the wheel must not bundle it.
RUN python -m build --outdir /built /src \
    && auditwheel repair --exclude 'libopenvino.so.*' --wheel-dir /dist /built/*.whl \
    && cp /built/*.tar.gz /dist

FROM scratch AS dist
COPY --from=build /dist /

FROM ${BASE_IMAGE} AS installed
# The NVIDIA Container Toolkit reads the last to decide which parts of the driver to mount.
ENV PIP_NO_CACHE_DIR=1 PATH=/opt/venv/bin:$PATH NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN --mount=from=build,source=/dist,target=/dist \
    useradd --create-home openvino && python3 -m venv /opt/venv \
    && pip install /dist/*.whl && openvino-nvidia register

FROM installed AS test
# For the simulator, and the tests of C++ programs.
RUN apt-get update && apt-get install -y --no-install-recommends g++ && rm -rf /var/lib/apt/lists/*
RUN --mount=from=build,source=/dist,target=/dist pip install "$(echo /dist/*.whl)[test]"
COPY --chown=openvino . /home/openvino/src
# docker.sh gpu runs as the host's user.
RUN chmod a+rx /home/openvino
ENV CI=true
USER openvino
WORKDIR /home/openvino/src
CMD ["pytest"]

FROM installed AS runtime
COPY examples/quickstart.py /opt/quickstart.py
USER openvino
WORKDIR /home/openvino
CMD ["python", "/opt/quickstart.py"]
