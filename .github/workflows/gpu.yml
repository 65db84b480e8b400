name: GPU

# No pull request starts this, so a fork's code never reaches the runner. A branch of this
# repository is tested when it is pushed.
on:
  push:
    branches: ["**"]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: gpu-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gpu:
    # The repository's variable GPU_RUNNER holds the runner's label.
    if: vars.GPU_RUNNER != ''
    runs-on: ${{ vars.GPU_RUNNER }}
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: docker/docker.sh install
      - run: docker/docker.sh test openvino-nvidia doctor
      - run: docker/docker.sh test
      - name: compute-sanitizer
        run: docker/docker.sh test .ci/sanitize
      - name: Benchmark
        shell: bash
        run: docker/docker.sh test python benchmarks/run.py | tee benchmark.txt
      - uses: actions/upload-artifact@v4
        with:
          name: benchmark
          path: benchmark.txt
