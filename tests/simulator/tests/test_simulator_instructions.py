"""Single PTX instructions on the simulator, against what the manual and CuTe say of them."""

import ml_dtypes
import numpy as np
import pytest

NAN, INF = float("nan"), float("inf")
# The constraint of inline PTX, and the C++ type, for each of NumPy's.
REGISTERS = {
    "u2": ("h", "unsigned short"),
    "i2": ("h", "short"),
    "u4": ("r", "unsigned"),
    "i4": ("r", "int"),
    "u8": ("l", "unsigned long long"),
    "i8": ("l", "long long"),
    "f4": ("f", "float"),
    "f8": ("d", "double"),
}


def execute(cuda, code, result_type, *columns):
    """Runs `code` in a thread for each row. Its result is %0, and the columns follow."""
    kinds = [REGISTERS[kind] for kind in [result_type, *(c.dtype.str[1:] for c in columns)]]
    parameters = ", ".join(f"{name}* p{k}" for k, (_, name) in enumerate(kinds))
    result, *sources = (f'{letter}"(p{k}[i])' for k, (letter, _) in enumerate(kinds))
    body = f'''
        const int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < {len(columns[0])})
            asm("{{ {code}; }}" : "={result} : "{', "'.join(sources)});'''
    out = cuda.allocate(len(columns[0]) * int(result_type[1]))
    blocks = len(columns[0]) // 256 + 1
    cuda.launch(cuda.kernel(parameters, body), blocks, 256, out, *map(cuda.upload, columns))
    return cuda.download(out, len(columns[0]), result_type)


CONTRACTIBLE = ".reg .f32 t; mul{0}.f32 t, %1, %1; sub{0}.f32 %0, {1}"
NEAR_ONE, SQUARE = 1 + 2**-12, 1 + 2**-11
# The code, the types of the result and the operands, and rows of their values.
CASES = [
    ("add.s32", "i4 i4 i4", [(-(2**31), 2**31 - 1, 1)]),
    ("mul.hi.s32", "i4 i4 i4", [(-1, -2, 3), (2**30, -(2**31), -(2**31))]),
    ("mul.hi.u64", "u8 u8 u8", [(2**64 - 2, 2**64 - 1, 2**64 - 1)]),
    ("mul.wide.u32", "u8 u4 u4", [(2**34 - 16, 2**32 - 4, 4)]),
    ("mad.wide.s16", "i4 i2 i2 i4", [(-89_999, -300, 300, 1)]),
    ("div.s32", "i4 i4 i4", [(-3, -7, 2), (-(2**31), -(2**31), -1)]),
    ("rem.s64", "i8 i8 i8", [(-1, -7, 2), (0, -(2**63), -1)]),
    ("shl.b32", "u4 u4 u4", [(2**31, 3, 31), (0, 3, 32)]),
    ("shr.s16", "i2 i2 u4", [(-2, -8, 2), (-1, -8, 99)]),
    ("shf.l.wrap.b32", "u4 u4 u4 u4", [(0x1F, 0xF0000000, 1, 36)]),
    ("shf.r.clamp.b32", "u4 u4 u4 u4", [(7, 5, 7, 36), (0x70000000, 5, 7, 4)]),
    ("bfe.s32", "i4 i4 u4 u4", [(-1, 0xF0, 4, 4), (7, 0x70, 4, 4), (0, -1, 4, 0), (-1, -8, 40, 2)]),
    ("bfe.u64", "u8 u8 u4 u4", [(0xF, 0xF << 60, 60, 30)]),
    ("bfi.b32", "u4 u4 u4 u4 u4", [(0xF5F, 0xA5, 0xFFF, 4, 4), (3 << 30, 0xFF, 0, 30, 8)]),
    ("prmt.b32", "u4 u4 u4 u4", [(0xFF881100, 0x33221100, 0x88665544, 0xF710)]),
    ("lop3.b32 %0, %1, %2, %3, 0xCA", "u4 u4 u4 u4", [(0x1B, 0xF0, 0x12, 0xAB)]),
    ("clz.b64", "u4 u8", [(64, 0), (31, 2**32)]),
    ("dp4a.s32.u32", "i4 u4 u4 i4", [(-255 + 2 * 3 + 10, 0x02FF, 0x03FF, 10)]),
    ("dp2a.hi.u32.s32", "i4 u4 u4 i4", [(-65535 + 2 * 3, 0x2FFFF, 0x03FF0707, 0)]),
    ("add.cc.u32 %0, %1, %2; addc.u32 %0, 0, 0", "u4 u4 u4", [(1, 2**32 - 1, 1), (0, 5, 1)]),
    ("sub.cc.u32 %0, %1, %2; subc.u32 %0, 9, 0", "u4 u4 u4", [(8, 0, 1), (9, 1, 1)]),
    ("cvt.s64.s8", "i8 i4", [(-1, 0x1FF), (127, 0x17F)]),
    ("cvt.rzi.s32.f32", "i4 f4", [(-1, -1.9), (2**31 - 1, 3e9), (-(2**31), -INF), (0, NAN)]),
    ("cvt.rni.u64.f64", "u8 f8", [(2, 2.5), (0, -4), (2**64 - 1, 1e30), (2**63, NAN)]),
    ("cvt.rpi.f32.f32", "f4 f4", [(2, 1.1), (-0.0, -0.5)]),
    ("cvt.rz.f32.s32", "f4 i4", [(2**24 + 2, 2**24 + 3)]),
    ("cvt.sat.f32.f32", "f4 f4", [(0, NAN), (1, 7), (0, -1), (0.25, 0.25)]),
    ("cvt.rna.tf32.f32", "u4 f4", [(0x3F802000, SQUARE), (0x3F800000, SQUARE - 2**-23)]),
    ("cvt.rn.bf16x2.f32", "u4 f4 f4", [(0x3F80C000, 1 + 2**-8, -2)]),
    ("fma.rm.f32", "f4 f4 f4 f4", [(1 - 2**-24, 1, 1, -1e-30)]),
    ("add.rp.f64", "f8 f8 f8", [(1 + 2**-52, 1, 1e-300)]),
    ("mul.ftz.f32", "f4 f4 f4", [(0, 1e-40, 1e30), (-0.0, -1e-20, 1e-20)]),
    ("mul.f32", "f4 f4 f4", [(2.0**-140, 2.0**-70, 2.0**-70), (NAN, INF, 0)]),
    ("min.f32", "f4 f4 f4", [(1, NAN, 1), (1, 1, NAN), (-0.0, 0.0, -0.0), (-0.0, -0.0, 0.0)]),
    ("max.NaN.f32", "f4 f4 f4", [(NAN, 1, NAN), (2, 1, 2)]),
    ("ex2.approx.ftz.f32", "f4 f4", [(8, 3), (0, -130), (0, -INF)]),
    (
        ".reg .pred p; setp.ltu.f32 p, %1, %2; selp.u32 %0, 1, 0, p",
        "u4 f4 f4",
        [(1, NAN, 0), (1, -1, 0), (0, 0, 0)],
    ),
    (".reg .pred p; setp.ne.f32 p, %1, %2; selp.u32 %0, 1, 0, p", "u4 f4 f4", [(0, NAN, 0)]),
    # ptxas fuses these two unless they name their rounding.
    (CONTRACTIBLE.format("", "t, %2"), "f4 f4 f4", [(2**-24, NEAR_ONE, SQUARE)]),
    (CONTRACTIBLE.format("", "%2, t"), "f4 f4 f4", [(-(2**-24), NEAR_ONE, SQUARE)]),
    (CONTRACTIBLE.format(".rn", "t, %2"), "f4 f4 f4", [(0, NEAR_ONE, SQUARE)]),
]


@pytest.mark.parametrize(("code", "types", "rows"), CASES, ids=[case[0] for case in CASES])
def test_instruction(simulated_cuda, code, types, rows):
    types = types.split()
    expected, *columns = map(np.array, zip(*rows, strict=True), types)
    if "%" not in code:
        code += " " + ", ".join(f"%{k}" for k in range(len(types)))
    result = execute(simulated_cuda, code, types[0], *columns)
    np.testing.assert_array_equal(result, expected)
    np.testing.assert_array_equal(np.signbit(result), np.signbit(expected))


def test_an_approximate_instruction_is_not_rounded_correctly(simulated_cuda):
    x = np.linspace(1, 2, 1000, dtype=np.float32)
    result = execute(simulated_cuda, "rcp.approx.f32 %0, %1", "f4", x)
    assert set(result.view(np.int32) - (1 / x).view(np.int32)) == {-1, 0, 1}


def test_f16_conversions_match_numpy(simulated_cuda):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    finite = np.sort(halves[np.isfinite(halves)]).astype(np.float32)
    ties = np.append((finite[1:] + finite[:-1]) / 2, np.float32([65520, -65520, 1e30, np.nan]))
    floats = np.concatenate([finite, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    code = ".reg .b16 h; cvt.rn.f16.f32 h, %1; cvt.f32.f16 %0, h"
    with np.errstate(over="ignore"):
        expected = floats.astype(np.float16)
    np.testing.assert_array_equal(execute(simulated_cuda, code, "f4", floats), expected)


# The layouts in CuTe's MMA_Traits, as shapes and strides over (thread, value). They give
# m + 16 k for A, n + 8 k for B, and m + 16 n for C.
CUTE_C = (4, 8, 2, 2), (32, 1, 16, 8)
CUTE_16_BITS = ((4, 8, 2, 2, 2), (32, 1, 16, 8, 128)), ((4, 8, 2, 2), (16, 1, 8, 64))
CUTE_TF32 = ((4, 8, 2, 2), (16, 1, 8, 64)), ((4, 8, 2), (8, 1, 32))


def positions(layout):
    """For each lane and each of its values. In CuTe, the first axis runs fastest."""
    shape, strides = layout
    return np.tensordot(strides, np.indices(shape), 1).reshape((32, -1), order="F")


@pytest.mark.parametrize(
    ("kind", "dtype", "layouts"),
    [
        ("k16.row.col.f32.f16.f16", np.float16, CUTE_16_BITS),
        ("k16.row.col.f32.bf16.bf16", ml_dtypes.bfloat16, CUTE_16_BITS),
        ("k8.row.col.f32.tf32.tf32", np.float32, CUTE_TF32),
    ],
)
def test_mma_has_the_layouts_of_cute(simulated_cuda, simulator, kind, dtype, layouts):
    cuda, depth = simulated_cuda, 32 // np.dtype(dtype).itemsize
    a, b, c = map(
        np.random.default_rng(0).integers, [-8] * 3, [8] * 3, [(16, depth), (8, depth), (16, 8)]
    )
    kernel = cuda.kernel(
        "float4* cs, const uint4* as, const uint2* bs",
        f"""float4& c = cs[threadIdx.x]; uint4 a = as[threadIdx.x]; uint2 b = bs[threadIdx.x];
        asm("mma.sync.aligned.m16n8{kind}.f32 {{%0,%1,%2,%3}}, {{%4,%5,%6,%7}}, {{%8,%9}},"
            "{{%0,%1,%2,%3}};" : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w)
            : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));""",
    )

    def fragments(matrix, layout):
        return matrix.ravel("F")[positions(layout)]

    def multiply():
        sums = cuda.upload(fragments(c, CUTE_C).astype(np.float32))
        factors = [cuda.upload(each.astype(dtype)) for each in map(fragments, (a, b), layouts)]
        cuda.launch(kernel, 1, 32, sums, *factors)
        return cuda.download(sums, (32, 4), np.float32)

    expected = fragments(a @ b.T + c, CUTE_C)
    np.testing.assert_array_equal(multiply(), expected)
    with simulator.wrong_mma():
        assert not np.array_equal(multiply(), expected)
