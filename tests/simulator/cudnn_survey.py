"""Asks the real cuDNN for an engine for each kind of convolution, epilogue, type and card.

Where it has none, the plugin runs a generated kernel, which is far slower.
"""

import itertools
import sys
from collections.abc import Iterator
from dataclasses import replace

from . import real_cudnn
from .cudnn_graphs import Convolution

UNPADDED = (0, 0)
CONVOLUTIONS = [
    Convolution((1, 3, 224, 224), (64, 3, 7, 7), stride=2, padding=(3, 3)),
    Convolution((8, 512, 28, 28), (512, 512, 3, 3)),
    Convolution((1, 58, 28, 28), (255, 58, 3, 3), dilation=12),
    Convolution((1, 96, 1, 1), (4, 96, 1, 1), padding=UNPADDED),
    Convolution((1, 32, 56, 56), (32, 1, 3, 3), stride=2, padding=(0, 1)),
    Convolution((1, 768, 1, 400), (768, 48, 1, 128), padding=UNPADDED),
    Convolution((1, 4, 8, 9, 9), (6, 2, 3, 3, 3), stride=2, dilation=2, padding=(0, 2)),
    Convolution((1, 32, 40, 40), (32, 8, 3, 3), x_pitch=96),
    Convolution((1, 32, 40, 40), (32, 32, 3, 3), y_pitch=96),
    Convolution((1, 128, 4200, 4200), (128, 128, 3, 3)),
]


def variants(convolution: Convolution) -> Iterator[Convolution]:
    yield convolution
    yield replace(convolution, epilogue=("bias", "RELU_FWD"))
    if not convolution.y_pitch:
        yield replace(convolution, epilogue=("residual", "bias", "RELU_FWD"))
    if not convolution.x_pitch:
        yield replace(convolution, backward=True)


def main() -> int:
    problems = [variant for convolution in CONVOLUTIONS for variant in variants(convolution)]
    cases = itertools.product(real_cudnn.SHARED_MEMORY, ("FLOAT", "HALF", "BFLOAT16"), problems)
    failed = False
    for architecture, data_type, problem in cases:
        if data_type == "BFLOAT16" and architecture < 80:
            continue
        graph = replace(problem, data_type=data_type).graph()
        if reason := real_cudnn.check(
            {"graph": graph, "strict": data_type == "FLOAT"}, architecture
        ):
            print(f"sm_{architecture}, {data_type}, {problem}: {reason}")
            failed = True
    return failed


if __name__ == "__main__":
    sys.exit(main())
