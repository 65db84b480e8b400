name: Wheels

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  wheel:
    runs-on: ubuntu-24.04
    strategy:
      matrix:
        cuda: ["12", "13"]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: docker/docker.sh build --target dist --output dist
        env:
          CUDA_MAJOR: ${{ matrix.cuda }}
      - name: Run a model from the wheel
        env:
          CI: "true"
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          source "$RUNNER_TEMP/venv/bin/activate"
          pip install dist/*.whl
          tests/simulator/run python examples/quickstart.py | grep "Ran on NVIDIA"
      # The two wheels have one file name, so each is an artifact of its own.
      - uses: actions/upload-artifact@v7
        with:
          name: cuda${{ matrix.cuda }}
          path: dist/
