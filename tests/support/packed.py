"""Tensors of the types that NumPy lacks. The code of an element is its bits, as an integer."""

from statistics import NormalDist

import ml_dtypes
import numpy as np
import openvino as ov
import openvino.opset16 as ops


def _every_number(dtype, bits):
    return np.arange(2**bits, dtype=np.uint8).view(dtype).astype(np.float32)


def _normal_floats():
    """NF4 from its definition: 7 negative and 8 positive quantiles of a normal distribution."""
    positive, negative = (
        np.array([NormalDist().inv_cdf(p) for p in np.linspace(0.5, 0.9677083, steps + 1)])
        for steps in (8, 7)
    )
    return np.concatenate([-negative[:0:-1], positive]) / positive[-1]


def _bytes(tensor):
    return tensor.data.reshape(-1).view(np.uint8)


def _shifts(bits):
    shifts = np.arange(0, 8, bits)
    return shifts[::-1] if bits == 1 else shifts


def packed_tensor(name, codes):
    tensor = ov.Tensor(getattr(ov.Type, name), codes.shape)
    shifts = _shifts(tensor.element_type.bitwidth)
    fields = np.pad(codes.ravel(), (0, -codes.size % len(shifts))).reshape(-1, len(shifts))
    _bytes(tensor)[:] = (fields << shifts).sum(axis=1)
    return tensor


def packed_constant(name, codes):
    return ov.op.Constant(packed_tensor(name, codes), shared_memory=False)


def unpack(tensor):
    bits = tensor.element_type.bitwidth
    fields = _bytes(tensor).reshape(-1, 1) >> _shifts(bits) & (2**bits - 1)
    return fields.ravel()[: tensor.size].reshape(tuple(tensor.shape))


# What each code stands for.
INTEGERS = {
    "u1": np.arange(2),
    "u2": np.arange(4),
    "u4": np.arange(16),
    "i4": np.roll(np.arange(-8, 8), 8),
    "u8": np.arange(256),
    "i8": np.roll(np.arange(-128, 128), 128),
}
NUMBERS = {
    "nf4": _normal_floats(),
    "f4e2m1": _every_number(ml_dtypes.float4_e2m1fn, 4),
    "f8e4m3": _every_number(ml_dtypes.float8_e4m3fn, 8),
    "f8e5m2": _every_number(ml_dtypes.float8_e5m2, 8),
    "f8e8m0": _every_number(ml_dtypes.float8_e8m0fnu, 8),
}


def numbers(name, codes):
    return (INTEGERS | NUMBERS)[name][codes]


def compressed(name, rows, depth, group=None, zero_points=None, seed=0):
    """Weights as NNCF writes them, and their values. `zero_points` is "each", a number or None."""
    generator = np.random.default_rng(seed)
    shape = (rows, depth // group, group) if group else (rows, depth)
    codes = generator.integers(0, 2 ** getattr(ov.Type, name).bitwidth, shape)
    codes[~np.isfinite(numbers(name, codes))] = 0
    values = numbers(name, codes).astype(np.float64)
    node = ops.convert(packed_constant(name, codes), "f16")
    if zero_points is not None:
        zeros = codes[..., :1] if zero_points == "each" else np.full([1], zero_points)
        node = ops.subtract(node, ops.convert(packed_constant(name, zeros), "f16"))
        values -= numbers(name, zeros)
    scales = generator.uniform(0.5, 1, (*shape[:-1], 1)) / np.abs(values).max()
    scales = scales.astype(np.float16)
    node = ops.reshape(ops.multiply(node, scales), [rows, depth], False)
    return ops.convert(node, "f32"), (values * scales).reshape(rows, depth)
