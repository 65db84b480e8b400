"""Operations on blocks and neighbourhoods of an image, against NumPy and PyTorch."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from support import F16, build, check, compile_on_gpu, random
from support.nodes import check_against_cpu, node

both_shapes = pytest.mark.parametrize("dynamic", [False, True])


@both_shapes
@pytest.mark.parametrize(
    ("mode", "split", "order"),
    [
        ("blocks_first", (2, 2, 3), (0, 3, 4, 1, 5, 2)),
        ("depth_first", (3, 2, 2), (0, 1, 4, 2, 5, 3)),
    ],
)
def test_depth_and_space(mode, split, order, dynamic):
    deep = random(2, 12, 3, 5)
    wide = deep.reshape(2, *split, 3, 5).transpose(order).reshape(2, 3, 6, 10)
    check(
        lambda a, b: [
            node("DepthToSpace", 1, a, mode=mode, block_size=2),
            node("SpaceToDepth", 1, b, mode=mode, block_size=2),
        ],
        [deep, wide],
        [wide, deep],
        dynamic=dynamic,
    )


@both_shapes
def test_batch_and_space(dynamic):
    x = random(2, 5, 7, 3)
    padded = np.pad(x, [(0, 0), (1, 0), (0, 2), (0, 0)])
    batched = padded.reshape(2, 3, 2, 3, 3, 3).transpose(2, 4, 0, 1, 3, 5).reshape(12, 3, 3, 3)
    numbers = [1, 2, 3, 1], [0, 1, 0, 0], [0, 0, 2, 0]
    check(
        lambda a, b: [node("SpaceToBatch", 2, a, *numbers), node("BatchToSpace", 2, b, *numbers)],
        [x, batched],
        [batched, x],
        dynamic=dynamic,
    )


def test_an_extent_that_does_not_divide_is_named():
    model = build(
        lambda x: node("SpaceToDepth", 1, x, mode="depth_first", block_size=2),
        random(1, 1, 2, 2),
        dynamic=True,
    )
    with pytest.raises(RuntimeError, match="extent of 3 does not divide into blocks of 2"):
        compile_on_gpu(model)(random(1, 1, 3, 2))


@both_shapes
def test_shuffle_channels(dynamic):
    x = random(2, 12, 3)
    expected = x.reshape(2, 3, 4, 3).swapaxes(1, 2).reshape(x.shape)
    check(lambda x: node("ShuffleChannels", 3, x, axis=-2, group=3), [x], expected, dynamic=dynamic)


@both_shapes
def test_extract_image_patches(dynamic):
    def model(x):
        return [
            node(
                "ExtractImagePatches", 3, x, sizes=sizes, strides=[2, 3], rates=[2, 1], auto_pad=pad
            )
            for sizes, pad in [([3, 2], "valid"), ([3, 2], "same_upper"), ([2, 4], "same_lower")]
        ]

    check_against_cpu(model, [random(2, 3, 8, 10)], dynamic=dynamic)


@both_shapes
@pytest.mark.parametrize(
    ("strides", "dilations", "pads"), [([1, 1], [1, 1], [0, 0]), ([2, 3], [3, 2], [1, 2])]
)
def test_col2im(strides, dilations, pads, dynamic):
    window = [3, 2], dilations, pads, strides
    x = functional.unfold(torch.tensor(random(2, 2, 9, 8)), *window)
    attributes = {"strides": strides, "dilations": dilations, "pads_begin": pads, "pads_end": pads}
    check(
        lambda x: node("Col2Im", 15, x, [9, 8], [3, 2], **attributes),
        [x.numpy()],
        functional.fold(x.double(), [9, 8], *window).numpy(),
        dynamic=dynamic,
    )


@both_shapes
@pytest.mark.parametrize(
    ("shape", "size"), [((10,), [4]), ((6, 7), [1, 1]), ((6, 7), [3, 9]), ((4, 5, 3), [3, 2, 3])]
)
def test_adaptive_pooling(shape, size, dynamic):
    x = np.float32(random(2, 3, *shape, dtype=np.int32))
    exact, rank = torch.tensor(x).double(), len(size)
    largest, places = getattr(functional, f"adaptive_max_pool{rank}d")(
        exact, size, return_indices=True
    )
    check(
        lambda x: [
            node("AdaptiveAvgPool", 8, x, size),
            node("AdaptiveMaxPool", 8, x, size, index_element_type="i32"),
        ],
        [x],
        [
            getattr(functional, f"adaptive_avg_pool{rank}d")(exact, size).numpy(),
            largest.numpy(),
            places.numpy(),
        ],
        dynamic=dynamic,
    )


@both_shapes
def test_response_norms(dynamic):
    x = random(2, 7, 4, 5)
    exact, options = torch.tensor(x).double(), {"alpha": 0.3, "beta": 0.75, "bias": 1.5}
    spatial = exact / (1.5 + 0.3 * functional.avg_pool2d(exact**2, 3, 1, 1)) ** 0.75
    check(
        lambda x: [
            node("LRN", 1, x, [1], size=5, **options),
            node("LRN", 1, x, [2, 3], size=3, **options),
            node("GRN", 1, x, bias=0.1),
        ],
        [x],
        [
            functional.local_response_norm(exact, 5, 0.3, 0.75, 1.5),
            spatial,
            exact / ((exact**2).sum(1, True) + 0.1).sqrt(),
        ],
        dynamic=dynamic,
    )


def test_the_squares_of_a_response_norm_may_pass_the_range_of_f16():
    x = random(1, 6, 3, 3) * 3000
    expected = functional.local_response_norm(torch.tensor(x).double(), 3, 1e-4, 0.75, 1)
    check(
        lambda x: node("LRN", 1, x, [1], size=3, alpha=1e-4, beta=0.75, bias=1.0),
        [x],
        expected,
        config=F16,
        tolerance=2e-3,
    )
