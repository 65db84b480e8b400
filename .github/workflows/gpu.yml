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
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: docker/docker.sh install
      - run: docker/docker.sh gpu results
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: results
          path: results/
