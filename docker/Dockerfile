# Build from the root of the checkout: docker build -f docker/Dockerfile -t openvino-nvidia .
# The base needs Python 3.10 or later, pip and apt. CUDA comes from pip, the driver from the host.
ARG BASE_IMAGE=python:3.12-slim

FROM ${BASE_IMAGE} AS base
ENV PIP_NO_CACHE_DIR=1 PATH=/opt/venv/bin:$PATH
# The NVIDIA Container Toolkit reads this to decide which parts of the driver to mount.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN python3 -m venv /opt/venv && useradd --create-home openvino

FROM base AS build
RUN apt-get update && apt-get install -y --no-install-recommends g++ && rm -rf /var/lib/apt/lists/*
COPY . /src
RUN pip wheel --no-deps --wheel-dir /wheel /src

# The simulator needs the compiler, so the tests start from the build stage.
FROM build AS test
RUN pip install "$(echo /wheel/*.whl)[test]" && python -c "import openvino_nvidia" \
    && chown -R openvino /src
USER openvino
WORKDIR /src
CMD ["pytest"]

FROM base AS runtime
# The import writes plugins.xml, which the image's user could not.
RUN --mount=from=build,source=/wheel,target=/wheel \
    pip install /wheel/*.whl && python -c "import openvino_nvidia"
USER openvino
WORKDIR /home/openvino
COPY examples/quickstart.py .
CMD ["python", "quickstart.py"]
