"""Each schedule of a generated kernel, at the sizes where it changes its ways."""

import numpy as np
import openvino.opset16 as ops
import pytest

import survey
from support import (
    F16,
    STRICT,
    assert_close,
    build,
    check,
    compile_on_gpu,
    core,
    random,
    real,
    relative_error,
    steps,
)
from support.device import used_by
from support.random_graphs import softmax
from survey_cases import CASES, MID_SIZED

both = pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])


def standardised(x, axes):
    centred = x - x.mean(axes, np.float64, keepdims=True)
    return centred / np.sqrt((centred**2).mean(axes, keepdims=True) + 1e-5)


def mvn(x, *axes):
    return ops.mvn(x, np.int64(axes), True, 1e-5, "inside_sqrt")


def test_odd_and_dynamic_extents_in_one_set_of_kernels(meter):
    compiled = compile_on_gpu(build(lambda a, b: ops.relu(a - b), *random(2, 1, 1), dynamic=True))
    before = meter.counters()
    for a, b in [
        ((1, 1), (1, 1)),
        ((3, 5), (3, 5)),
        ((0, 5), (0, 5)),
        ((129, 131), (129, 131)),
        ((129, 131), (1, 131)),
        ((129, 1), (129, 131)),
    ]:
        a, b = random(*a), random(*b, seed=1)
        assert_close(compiled([a, b]).to_tuple(), np.maximum(a - b, 0))
    assert (meter.counters() - before).programs_compiled == 0


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8, np.int64])
def test_rows_of_any_length_in_one_set_of_kernels(meter, dtype):
    def model(x):
        return [ops.reduce_max(x, 1), x - ops.reduce_min(x, 1, True)]

    compiled = compile_on_gpu(build(model, random(1, 1, dtype=dtype), dynamic=True), {})
    before = meter.counters()
    for shape in [(5, 1), (9, 3), (7, 9), (5, 197), (3, 1031), (2, 16_383), (3, 16_391)]:
        x = random(*shape, dtype=dtype)
        assert_close(compiled(x).to_tuple(), [x.max(1), x - x.min(1, keepdims=True)], 1e-3)
    assert (meter.counters() - before).programs_compiled == 0


@both
@pytest.mark.parametrize("axis", [0, 1], ids=["columns", "rows"])
def test_a_split_softmax_treats_infinities_as_a_whole_one_does(meter, axis, dynamic):
    x = random(8, 20_001) * 20
    x[0, :15_000] = x[1] = x[4, :-1] = -np.inf
    x[2, 7], x[3, -1] = np.inf, np.nan
    x[5, :9_000] = np.finfo(np.float32).min
    x = x if axis else np.ascontiguousarray(x.T)
    with np.errstate(invalid="ignore"):
        wanted = softmax(np.float64(x), axis)
    compiled = check(lambda x: ops.softmax(x, axis), [x], wanted, dynamic=dynamic)
    assert used_by(meter, lambda: compiled(x)).graph_kernels == 2


@both
@pytest.mark.parametrize(("shape", "axis"), [((3, 40_001), 1), ((2, 3001, 12), 1), ((900, 3), 0)])
def test_a_split_norm_of_data_far_from_zero(meter, shape, axis, dynamic):
    ramp = np.linspace(0, 9, shape[axis]).reshape(-1, *[1] * (len(shape) - axis - 1))
    x = np.float32(random(*shape) + ramp + 300)
    wanted = standardised(x, axis)
    compiled = check(lambda x: mvn(x, axis), [x], wanted, dynamic=dynamic, tolerance=1e-4)
    assert used_by(meter, lambda: compiled(x)).graph_kernels == 2


@pytest.mark.parametrize("axis", [0, 1], ids=["columns", "rows"])
def test_split_reductions_that_depend_on_each_other_take_a_launch_each(meter, axis):
    def model(x):
        spread = ops.abs(x - ops.reduce_mean(x, axis, True))
        return spread / ops.reduce_max(spread, axis, True)

    x = np.ascontiguousarray(np.moveaxis(random(20_000, 4), 0, axis))
    spread = abs(x - x.mean(axis, np.float64, keepdims=True))
    compiled = check(model, [x], spread / spread.max(axis, keepdims=True))
    assert used_by(meter, lambda: compiled(x)).graph_kernels == len(steps(compiled)) == 3


@pytest.mark.parametrize("config", [STRICT, F16], ids=["f32", "f16"])
@pytest.mark.parametrize("spelling", ["operation", "instance norm"])
@pytest.mark.parametrize(
    ("channels", "groups", "side", "dynamic"),
    [
        (40, 4, 30, False),
        (64, 8, 9, [0, 2, 3]),
        (24, 24, 25, False),
        (16, 1, 7, [0]),
        (93, 3, 5, False),
    ],
)
def test_a_group_norm_stays_channels_last(channels, groups, side, dynamic, spelling, config):
    def convolved(x):
        return ops.convolution(x, mixing[..., None, None], [1, 1], [0, 0], [0, 0], [1, 1])

    def model(x):
        x = convolved(x)
        if spelling == "operation":
            x = ops.group_normalization(x, scale, scale, groups, 1e-5)
        else:
            normal = mvn(ops.reshape(x, np.int64([0, groups, -1]), True), 2)
            x = ops.reshape(normal, ops.shape_of(x), False) * planes + planes
        return convolved(ops.swish(x))

    mixing, scale = random(channels, channels) / 6, random(channels)
    x, planes = random(2, channels, side, side), scale[:, None, None]
    y = np.einsum("kc,nchw->nkhw", mixing, np.float64(x))
    y = standardised(y.reshape(2, groups, -1), 2).reshape(x.shape) * planes + planes
    wanted = np.einsum("kc,nchw->nkhw", mixing, y / (1 + np.exp(-y)))
    library = {"NVIDIA_KERNELS": "LIBRARY"}
    compiled = compile_on_gpu(build(model, x, dynamic=dynamic), config | library)
    assert relative_error(compiled(x)[0], wanted) < (2e-3 if config is F16 else 1e-6)
    between = [step["layerType"] for step in steps(compiled)][2:-2]
    assert len(between) <= 2 and "Reorder" not in between


@both
@pytest.mark.parametrize(
    ("shape", "order", "dtype"),
    [
        ((197, 203), (1, 0), np.float32),
        ((256, 136), (1, 0), np.float16),
        ((2, 130, 131, 3), (0, 3, 1, 2), np.uint8),
        ((2, 3, 90, 70), (0, 2, 3, 1), np.float32),
        ((7, 33, 5, 40), (2, 3, 0, 1), np.int64),
        ((40, 30, 37), (2, 1, 0), bool),
    ],
)
def test_transposes(shape, order, dtype, dynamic):
    x = random(*shape, dtype=dtype)
    check(lambda x: ops.transpose(x, np.int64(order)), [x], x.transpose(order), dynamic=dynamic)


@both
def test_operands_in_several_layouts_with_a_second_result(dynamic):
    def model(a, b, c):
        turned = [ops.transpose(v, np.int64([1, 0])) for v in (b, c)]
        first = a * ops.exp(turned[0])
        return [first, first - turned[1] * real(2), ops.concat([turned[1], a], 1)]

    a, b, c = random(190, 210), random(210, 190), random(210, 190, seed=1)
    first = a * np.exp(np.float64(b.T))
    check(model, [a, b, c], [first, first - c.T * 2, np.hstack([c.T, a])], dynamic=dynamic)


@both
@pytest.mark.parametrize("k", [2, 50, 256, 257])
def test_top_k_merges_all_runs_at_once(meter, k, dynamic):
    x = np.float32(random(2, 7_001, dtype=np.int32))
    x[1, -60:] = 20
    order = np.argsort(-x, 1, kind="stable")[:, :k]
    wanted = [np.take_along_axis(x, order, 1), order]
    compiled = check(
        lambda x: ops.topk(x, k, 1, "max", "value", stable=True), [x], wanted, dynamic=dynamic
    )
    assert used_by(meter, lambda: compiled(x)).graph_kernels == (3 if k <= 256 else 5)


# docs/performance.md gives the reason for each.
NARROW = {"transpose, odd", "from three channels", "softmax, rows of 197"}
NARROW_IF_DYNAMIC = {"transpose", "arg max"}
QUICK = {"add, odd", "to channels-last", "sum of all", "softmax of a vocabulary", "group norm"}


def forms(cases, quick=None):
    return [
        pytest.param(name, dynamic, marks=[] if not quick or name in quick else pytest.mark.large)
        for name, case in cases.items()
        for dynamic in ((False, True) if case.dynamic else (False,))
    ]


def surveyed(case, dynamic):
    cost, results = survey.measure(core(), case, dynamic)
    on_cpu = core().compile_model(survey.model_of(case, False), "CPU", STRICT)
    for got, wanted in zip(results, on_cpu(survey.inputs_of(case)).to_tuple(), strict=True):
        assert relative_error(np.float64(got), np.float64(wanted)) < 1e-4
    assert cost.launches <= case.launches
    assert cost.traffic <= 1.25
    return cost


@pytest.mark.parametrize(("name", "dynamic"), forms(CASES, QUICK))
def test_the_survey_of_large_tensors(simulator, name, dynamic):
    cost = surveyed(CASES[name], dynamic)
    if name != "top 50 of a vocabulary":
        assert cost.blocks >= 2 * 132
        assert cost.waste <= 1.25
        assert cost.access >= 10 or name in NARROW or (dynamic and name in NARROW_IF_DYNAMIC)


@pytest.mark.parametrize(("name", "dynamic"), forms(MID_SIZED))
def test_the_survey_of_mid_sized_tensors(simulator, name, dynamic):
    assert surveyed(MID_SIZED[name], dynamic).blocks >= 48
