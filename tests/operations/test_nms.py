import numpy as np
import openvino.opset16 as ops
import pytest

from support import F16, assert_close, build, check, compile_on_gpu
from support.boxes import random_boxes, suppress, uniform
from support.nodes import check_against_cpu, node, on_cpu

f32 = np.float32
BOXES, SCORES = random_boxes(2, 300), uniform(2, 3, 300)


def results(triples, scores, descending=False):
    order = np.argsort(-scores, kind="stable") if descending else slice(None)
    return [triples[order], np.column_stack([triples[:, :2], scores])[order], [len(scores)]]


def nms(opset, *inputs, descending=False, encoding="corner"):
    attributes = {"sort_result_descending": descending, "box_encoding": encoding}
    return node("NonMaxSuppression", opset, *inputs, **attributes)


@pytest.mark.parametrize("descending", [False, True])
def test_ties_nan_and_flipped_corners(descending):
    scores = SCORES.round(1)
    scores[0, 0, :5] = np.nan
    flipped = BOXES.copy()
    flipped[:, ::2] = BOXES[:, ::2][..., [2, 1, 0, 3]]
    check(
        lambda *x: nms(9, *x, 20, f32(0.3), f32(0.5), descending=descending),
        [flipped, scores],
        results(*suppress(BOXES, scores, 20, 0.3, 0.5), descending),
    )


def test_any_shape_and_limits_with_one_compiled_model():
    example = [BOXES, SCORES, np.array(1), np.array(0, f32), np.array(0, f32)]
    compiled = compile_on_gpu(build(lambda *x: nms(9, *x), *example, dynamic=[0, 1, 2]))
    cases = [(1, 40, 2**63 - 1, -np.inf), (2, 300, 5, 0.2), (2, 9, 0, 0), (2, 9, 5, 2)]
    for images, length, most, floor in [*cases, (1, 0, 5, 0), (1, 9, -1, 0)]:
        boxes, scores = BOXES[:images, :length], SCORES[:images, :, :length]
        limits = [np.array(most), np.array(0.4, f32), np.array(floor, f32)]
        expected = results(*suppress(boxes, scores, most, 0.4, floor))
        assert_close(compiled([boxes, scores, *limits]).to_tuple(), expected)


@pytest.mark.parametrize(("opset", "limit"), [(5, 0.4), (9, np.inf)])
def test_soft_suppression_of_centred_boxes(opset, limit):
    low, high = BOXES[..., :2], BOXES[..., 2:]
    check(
        lambda *x: nms(opset, *x, 30, f32(0.4), f32(0.6), f32(0.5), encoding="center"),
        [np.concatenate([(low + high) / 2, high - low], -1), SCORES],
        results(*suppress(BOXES, SCORES, 30, limit, 0.6, 0.5)),
    )


@pytest.mark.parametrize(("opset", "length"), [(1, 90), (3, 90), (4, 180)])
def test_early_versions_pad_their_result(opset, length):
    triples = results(*suppress(BOXES, SCORES, 30, 0.2, 0.95), descending=opset == 3)[0]
    expected = np.pad(triples, [(0, length - len(triples)), (0, 0)], constant_values=-1)
    check(
        lambda *x: nms(opset, *x, 30, f32(0.2), f32(0.95), descending=opset == 3),
        [BOXES, SCORES],
        expected,
    )


def test_a_yolo_head():
    boxes, scores = random_boxes(1, 8400, extent=640), uniform(1, 80, 8400) ** 400
    check(
        lambda *x: nms(9, *x, 100, f32(0.45), f32(0.25), descending=True),
        [boxes, scores],
        results(*suppress(boxes, scores, 100, 0.45, 0.25), descending=True),
        config=F16,
    )


@pytest.mark.parametrize("clockwise", [False, True])
def test_rotated_boxes(clockwise):
    boxes = uniform(2, 60, 5) * f32([10, 10, 6, 3, 7]) + f32([0, 0, 1, 1, 0])
    boxes[:, 1] = boxes[:, 0]
    expected = check_against_cpu(
        lambda *x: ops.nms_rotated(*x, 50, f32(0.2), f32(0.1), False, "i32", clockwise),
        [boxes, uniform(2, 2, 60)],
    )
    assert 40 < len(expected[0]) < 160


ORDERS = [("score", False), ("score", True), ("classid", True), ("classid", False)]


@pytest.mark.parametrize(("order", "across"), ORDERS)
def test_multiclass_nms(order, across):
    options = {"nms_top_k": 60, "keep_top_k": 25, "background_class": 1} if across else {}
    options |= {"nms_eta": 0.9, "normalized": False} if order == "score" else {}
    expected = check_against_cpu(
        lambda *x: ops.multiclass_nms(*x, None, order, across, "i32", 0.7, 0.6, **options),
        [BOXES * 30, SCORES],
    )
    assert len(expected[0]) >= 50


def test_multiclass_nms_with_boxes_for_each_class():
    expected = check_against_cpu(
        lambda *x: ops.multiclass_nms(*x, "score", False, "i32", 0.3, 0.2),
        [random_boxes(3, 50), uniform(3, 50), np.int32([20, 0, 30])],
        dynamic=[0, 1],
    )
    assert expected[2].astype(bool).tolist() == [True, False, True]


@pytest.mark.parametrize(("order", "across"), ORDERS[:3])
def test_matrix_nms(order, across):
    options = {"nms_top_k": 60, "keep_top_k": 25, "background_class": 0} if across else {}
    options |= {"decay_function": "gaussian", "normalized": False} if order == "score" else {}
    expected = check_against_cpu(
        lambda *x: ops.matrix_nms(*x, order, across, "i32", 0.5, post_threshold=0.4, **options),
        [BOXES * 30, SCORES],
        dynamic=across and [0, 1],
    )
    assert len(expected[0]) >= 50


def test_matrix_nms_sorts_each_image_by_class():
    """The specification asks for this, and the CPU device keeps the order of the scores."""

    def model(order):
        return lambda *x: ops.matrix_nms(*x, order, score_threshold=0.9, keep_top_k=20)

    rows, index, counts = on_cpu(model("score"), [BOXES, SCORES])
    order = np.lexsort([rows[:, 0], index[:, 0] // BOXES.shape[1]])
    check(model("classid"), [BOXES, SCORES], [rows[order], index[order], counts])


def test_boxes_and_scores_must_agree():
    with pytest.raises(RuntimeError, match="there are 7 boxes and 300 scores"):
        check(lambda *x: nms(9, *x, 5), [BOXES[:, :7], SCORES], [], dynamic=[0, 1, 2])


def test_one_long_row():
    boxes, scores = random_boxes(1, 5000), uniform(1, 1, 5000)
    expected = results(*suppress(boxes, scores, 40, 0.5, 0))
    check(lambda *x: nms(9, *x, 40, f32(0.5)), [boxes, scores], expected)
