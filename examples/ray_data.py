"""Runs a model over the rows of a NumPy file under Ray Data, with one actor for each GPU.

The model has one input and a dynamic batch. Its first output is written as Parquet files.
"""

import argparse
from pathlib import Path
from typing import Any

import openvino as ov
import ray


class Predictor:
    def __init__(self, model: Path) -> None:
        # Here, so that each machine registers the device for itself.
        import openvino_nvidia  # noqa: F401

        # Ray sets CUDA_VISIBLE_DEVICES, so "NVIDIA" is this actor's own GPU.
        self.compiled = ov.Core().compile_model(model, "NVIDIA")
        self.gpu = ray.get_runtime_context().get_accelerator_ids()["GPU"][0]

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        result = self.compiled(batch["data"])[0]
        return {"input": batch["data"], "output": result, "gpu": [self.gpu] * len(result)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="at the same path on every machine")
    parser.add_argument("inputs", help="a .npy file, or a folder of them")
    parser.add_argument("outputs", help="the folder for the results")
    parser.add_argument("--batch-size", type=int, default=32)
    options = parser.parse_args()

    ray.init()
    gpus = int(ray.cluster_resources().get("GPU", 0))
    if gpus == 0:
        parser.exit(1, "Ray finds no GPU.\n")
    ray.data.read_numpy(options.inputs).map_batches(
        Predictor,
        fn_constructor_args=[options.model.resolve()],
        batch_size=options.batch_size,
        num_gpus=1,
        compute=ray.data.ActorPoolStrategy(size=gpus),
    ).write_parquet(options.outputs)


if __name__ == "__main__":
    main()
