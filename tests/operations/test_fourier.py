"""Fourier transforms against NumPy and PyTorch in float64."""

import numpy as np
import openvino.opset16 as ops
import pytest
import torch

from support import F16, assert_close, build, check, compile_on_gpu, random, relative_error
from support.nodes import node

both_shapes = pytest.mark.parametrize("dynamic", [False, True])


def parts(z):
    return np.stack([z.real, z.imag], -1)


def joined(x):
    return np.float64(x[..., 0]) + 1j * x[..., 1]


def test_one_compiled_model_takes_every_length():
    model = build(lambda x: [ops.dft(x, [1]), ops.idft(x, [1])], random(1, 1, 2), dynamic=[0, 1])
    compiled = compile_on_gpu(model)
    # Small factors and large primes, within a block and beyond one.
    for length in [*range(1, 20), 143, 400, 1021, 4096, 2053, 6000]:
        x = random(3 if length < 500 else 2, length, 2)
        for got, function in zip(compiled(x).to_tuple(), [np.fft.fft, np.fft.ifft], strict=True):
            assert relative_error(got, parts(function(joined(x)))) < 2e-6, length


def test_a_long_prime_length_is_not_quadratic(meter):
    x = random(30011, 2)
    compiled = compile_on_gpu(build(lambda x: ops.dft(x, [0]), x))
    before = meter.counters()
    assert relative_error(compiled(x)[0], parts(np.fft.fft(joined(x)))) < 2e-6
    assert (meter.counters() - before).kernel_launches < 2 * np.log2(len(x))


@both_shapes
@pytest.mark.parametrize(("axes", "sizes"), [([-1], None), ([2, 0], [9, 2]), ([1, 2], [-1, 4])])
def test_axes_and_signal_sizes(axes, sizes, dynamic):
    x, real = random(3, 5, 6, 2), random(3, 5, 6)
    s = sizes and [
        real.shape[axis] if size < 0 else size for axis, size in zip(axes, sizes, strict=True)
    ]
    check(
        lambda x, real: [
            f(real if f is ops.rdft else x, axes, sizes)
            for f in (ops.dft, ops.idft, ops.rdft, ops.irdft)
        ],
        [x, real],
        [
            parts(np.fft.fftn(joined(x), s, axes)),
            parts(np.fft.ifftn(joined(x), s, axes)),
            parts(np.fft.rfftn(np.float64(real), s, axes)),
            np.fft.irfftn(joined(x), s, axes),
        ],
        dynamic=dynamic and [0, 1, 2],
    )


@both_shapes
@pytest.mark.parametrize(("shape", "size", "transposed"), [((2, 90), 16, True), ((75,), 15, False)])
def test_stft(shape, size, transposed, dynamic):
    x, window = random(*shape), random(12)
    spectra = torch.stft(
        torch.tensor(x).double(),
        size,
        5,
        12,
        torch.tensor(window).double(),
        False,
        return_complex=True,
    )
    expected = parts((spectra if transposed else spectra.mT).numpy())
    check(
        lambda x: node("STFT", 15, x, window, size, 5, transpose_frames=transposed),
        [x],
        expected,
        dynamic=dynamic,
    )


def test_a_spectrogram_keeps_f32_in_f16_mode():
    x, window = random(1, 2000) * 1e4, np.float32(np.hanning(400))
    compiled = compile_on_gpu(
        build(lambda x: node("STFT", 15, x, window, 400, 160, transpose_frames=False), x), F16
    )
    frames = np.lib.stride_tricks.sliding_window_view(np.float64(x), 400, 1)[:, ::160]
    assert relative_error(compiled(x)[0], parts(np.fft.rfft(frames * window))) < 2e-6


@both_shapes
@pytest.mark.parametrize(
    ("batch", "size", "center", "normalized", "length"),
    [((2,), 16, True, False, None), ((), 15, True, True, 20), ((1,), 12, False, False, None)],
)
def test_istft(batch, size, center, normalized, length, dynamic):
    x, window = random(*batch, size // 2 + 1, 7, 2), np.float32(np.hamming(12))
    expected = torch.istft(
        torch.tensor(joined(x)),
        size,
        5,
        12,
        torch.tensor(window).double(),
        center,
        normalized,
        length=length,
    )
    numbers = [size, 5, length] if length else [size, 5]
    model = build(
        lambda x: node("ISTFT", 16, x, window, *numbers, center=center, normalized=normalized),
        x,
        dynamic=dynamic and [x.ndim - 2],
    )
    assert_close(compile_on_gpu(model)(x).to_tuple(), expected)
