"""The stand-in cuBLASLt computes from its descriptors, and holds callers to the manual."""

import ctypes
from ctypes import byref, c_int32, c_int64, c_size_t, c_uint64, c_void_p

import ml_dtypes
import numpy as np
import pytest

from simulator.client import CallError, offset
from simulator.wheels import constants

TYPES = {"16F": np.float16, "16BF": ml_dtypes.bfloat16, "32F": np.float32, "64F": np.float64}
BATCH, M, N, K = 3, 5, 7, 64
WORKSPACE = 1 << 20


class HeuristicResult(ctypes.Structure):
    _fields_ = (("algorithm", c_uint64 * 8), ("workspace", c_size_t), ("rest", c_int32 * 6))


class Matmul:
    """D = epilogue(A' B + C), with one A for the whole batch. NumPy sees each matrix transposed."""

    def __init__(self, cuda, data="32F", compute="32F", epilogue="DEFAULT", d_rows=M):
        self.cuda, self.dtype = cuda, TYPES[data]
        random = np.random.default_rng(0)
        shapes = {"a": (M, K), "b": (BATCH, N, K), "c": (BATCH, N, M), "bias": (M,)}
        self.host = {k: random.normal(size=shape).astype(self.dtype) for k, shape in shapes.items()}
        self.device = {name: cuda.upload(array) for name, array in self.host.items()}
        self.device["d"] = cuda.allocate(self.host["c"].nbytes + 256)
        self.workspace = cuda.allocate(WORKSPACE)
        scale = "64F" if data == "64F" else "32F"
        self.one = np.ones(1, TYPES[scale])
        self.handle = self.make("")
        self.operation = self.make(
            "MatmulDesc",
            constants()[f"CUBLAS_COMPUTE_{compute}"],
            constants()[f"CUDA_R_{scale}"],
            MATMUL_DESC_TRANSA=c_int32(constants()["CUBLAS_OP_T"]),
            MATMUL_DESC_EPILOGUE=c_int32(constants()[f"CUBLASLT_EPILOGUE_{epilogue}"]),
            MATMUL_DESC_BIAS_POINTER=self.device["bias"],
        )
        self.layouts = [
            self.make(
                "MatrixLayout",
                constants()[f"CUDA_R_{data}"],
                *map(c_int64, (rows, columns, rows)),
                MATRIX_LAYOUT_BATCH_COUNT=c_int32(BATCH),
                MATRIX_LAYOUT_STRIDED_BATCH_OFFSET=c_int64(stride),
            )
            for rows, columns, stride in [
                (K, M, 0),
                (K, N, K * N),
                (M, N, M * N),
                (d_rows, N, M * N),
            ]
        ]

    def make(self, kind, *arguments, **attributes):
        handle = self.cuda.create(f"cublasLt{kind}Create", f"cublasLt{kind}Destroy", *arguments)
        for name, value in attributes.items():
            attribute, size = constants()[f"CUBLASLT_{name}"], c_size_t(ctypes.sizeof(value))
            self.cuda.call(f"cublasLt{kind}SetAttribute", handle, attribute, byref(value), size)
        return handle

    def algorithms(self, **preferences):
        attributes = {f"MATMUL_PREF_{name}": value for name, value in preferences.items()}
        descriptors = (self.operation, *self.layouts, self.make("MatmulPreference", **attributes))
        results, count = (HeuristicResult * 8)(), c_int32()
        self.cuda.call(
            "cublasLtMatmulAlgoGetHeuristic", self.handle, *descriptors, 8, results, byref(count)
        )
        return results[: count.value]

    def run(self, algorithm, workspace=WORKSPACE):
        a, b, c, d = zip([self.device[name] for name in "abcd"], self.layouts, strict=True)
        operands = (self.one.ctypes, *a, *b, self.one.ctypes, *c, *d)
        scratch = (self.workspace, c_size_t(workspace), self.cuda.stream)
        self.cuda.call(
            "cublasLtMatmul", self.handle, self.operation, *operands, byref(algorithm), *scratch
        )
        return self.cuda.download(self.device["d"], (BATCH, N, M), self.dtype).astype(float)

    def exact(self):
        a, b, c = (self.host[name].astype(float) for name in "abc")
        return b @ a.T + c


@pytest.mark.parametrize(
    ("data", "compute", "least", "most"),
    [
        ("64F", "64F", 0, 1e-14),
        ("32F", "32F", 0, 1e-6),
        ("32F", "32F_FAST_TF32", 1e-4, 1e-3),
        ("16F", "32F", 1e-4, 1e-3),
        ("16BF", "32F", 1e-3, 1e-2),
    ],
)
def test_every_algorithm_has_the_precision_of_its_type(simulated_cuda, data, compute, least, most):
    matmul = Matmul(simulated_cuda, data, compute)
    algorithms = matmul.algorithms(MAX_WORKSPACE_BYTES=c_uint64(WORKSPACE))
    assert len(algorithms) > len(matmul.algorithms()) > 0
    for algorithm in algorithms:
        error = np.linalg.norm(matmul.run(algorithm) - matmul.exact())
        assert least <= error / np.linalg.norm(matmul.exact()) < most


@pytest.mark.parametrize("epilogue", ["BIAS", "RELU", "RELU_BIAS", "GELU", "GELU_BIAS"])
def test_epilogues(simulated_cuda, epilogue):
    matmul = Matmul(simulated_cuda, epilogue=epilogue)
    x = matmul.exact() + ("BIAS" in epilogue) * matmul.host["bias"]
    gelu = x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
    expected = {"BIAS": x, "RELU": np.maximum(x, 0), "GELU": gelu}[epilogue[:4]]
    np.testing.assert_allclose(matmul.run(matmul.algorithms()[0]), expected, atol=2e-5)


def test_a_pointer_must_be_as_aligned_as_the_heuristic_was_told(simulated_cuda, simulator):
    matmul = Matmul(simulated_cuda)
    matmul.device["d"] = offset(matmul.device["d"], 16)
    with simulator.expect_violation("not aligned to 256"), pytest.raises(CallError):
        matmul.run(matmul.algorithms()[0])
    (algorithm,) = matmul.algorithms(MIN_ALIGNMENT_D_BYTES=c_int32(16))
    np.testing.assert_allclose(matmul.run(algorithm), matmul.exact(), atol=2e-5)


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"data": "16F", "compute": "32F_FAST_TF32"}, "does not list"), ({"d_rows": 4}, "D is 4x7")],
)
def test_bad_descriptors(simulated_cuda, simulator, options, reason):
    with simulator.expect_violation(reason), pytest.raises(CallError):
        Matmul(simulated_cuda, **options).algorithms()


def test_bad_buffers_and_algorithms(simulated_cuda, simulator):
    matmul = Matmul(simulated_cuda)
    algorithm = matmul.algorithms(MAX_WORKSPACE_BYTES=c_uint64(WORKSPACE))[0]
    with simulator.expect_violation("bytes of workspace"), pytest.raises(CallError):
        matmul.run(algorithm, workspace=algorithm.workspace - 1)
    with simulator.expect_violation("did not give this algorithm"), pytest.raises(CallError):
        Matmul(simulated_cuda, epilogue="RELU").run(algorithm)
    for d, reason in [(matmul.device["a"], "A overlaps D"), (c_void_p(256), "not device memory")]:
        matmul.device["d"] = d
        with simulator.expect_violation(reason), pytest.raises(CallError):
            matmul.run(algorithm)


def test_no_algorithm_on_request(simulated_cuda, simulator):
    with simulator.no_algorithms(), pytest.raises(CallError, match="NOT_SUPPORTED"):
        Matmul(simulated_cuda).algorithms()
