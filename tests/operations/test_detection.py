"""Operations that only OpenVINO defines, so its CPU device gives the expected values."""

import numpy as np
import pytest

from support import check, random
from support.boxes import random_boxes, uniform
from support.nodes import check_against_cpu, node, on_cpu

CENTRED = {"code_type": "caffe.PriorBoxParameter.CENTER_SIZE"}


@pytest.mark.parametrize(
    ("options", "refined"),
    [
        (CENTRED | {"top_k": 20, "keep_top_k": [15], "clip_after_nms": True}, False),
        ({"share_location": False, "variance_encoded_in_target": True, "num_classes": 4}, False),
        (CENTRED | {"decrease_label_id": True, "top_k": 20, "clip_before_nms": True}, False),
        ({"normalized": False, "input_width": 2, "input_height": 3}, False),
        (CENTRED | {"objectness_score": 0.4, "keep_top_k": [100]}, True),
    ],
)
def test_detection_output(options, refined):
    attributes = {"keep_top_k": [-1], "nms_threshold": 0.3, "confidence_threshold": 0.4}
    attributes |= {"normalized": True, "background_label_id": 0} | options
    offsets = random(2, 50 * 4 * (1 if attributes.get("share_location", True) else 4)) * 0.02
    priors = random_boxes(2 if refined else 1, 1, 50)
    if not attributes["normalized"]:
        priors = np.pad(priors, [(0, 0)] * 3 + [(1, 0)])
    if not attributes.get("variance_encoded_in_target"):
        priors = np.concatenate([priors, uniform(*priors.shape)], 1)
    arrays = [offsets, uniform(2, 50 * 4), priors.reshape(*priors.shape[:2], -1)]
    arrays += [uniform(2, 50 * 2), offsets[::-1].copy()] if refined else []
    opset = 1 if "num_classes" in options else 8
    (rows,) = check_against_cpu(lambda *x: node("DetectionOutput", opset, *x, **attributes), arrays)
    assert (rows[..., 2] > 0).sum() >= 15


@pytest.mark.parametrize(
    ("opset", "options"),
    [
        (1, {"min_size": [30.0, 50.0], "max_size": [60.0, 90.0], "flip": True, "clip": True}),
        (8, {"min_size": [0.1, 0.3], "scale_all_sizes": False, "step": -1.0}),
        (8, {"min_size": [0.1], "scale_all_sizes": False, "step": 0.2, "variance": [0.3]}),
        (8, {"fixed_size": [32.0, 15.0], "density": [2.0, 3.0], "step": 16.0}),
        (8, {"fixed_size": [32.0], "fixed_ratio": [2.0], "density": [2.0], "aspect_ratio": []}),
    ],
)
def test_prior_box(opset, options):
    attributes = {"aspect_ratio": [2.0, 3.0], "offset": 0.4, "variance": [0.1, 0.1, 0.2, 0.2]}
    check_against_cpu(
        lambda *x: node("PriorBox", opset, *x, **attributes | options),
        [np.int32([3, 5]), np.int32([90, 120])],
    )


def test_prior_box_can_put_the_larger_square_last():
    def boxes(**order):
        sizes = {"min_size": [30.0], "max_size": [60.0], "aspect_ratio": [2.0], "offset": 0.5}
        return lambda *x: node("PriorBox", 8, *x, **sizes, **order)

    arrays = [np.int32([3, 5]), np.int32([90, 120])]
    expected = on_cpu(boxes(), arrays)[0].reshape(2, -1, 3, 4)[:, :, [0, 2, 1]].reshape(2, -1)
    check(boxes(min_max_aspect_ratios_order=False), arrays, expected)


@pytest.mark.parametrize("options", [{"clip": False}, {"step": 9.0, "step_w": 14.0}])
def test_prior_box_clustered(options):
    attributes = {"width": [20.0, 45.0], "height": [30.0, 9.0], "offset": 0.5, "variance": [0.2]}
    check_against_cpu(
        lambda *x: node("PriorBoxClustered", 1, *x, **attributes | options),
        [np.int32([3, 5]), np.int32([90, 120])],
    )


@pytest.mark.parametrize("softmax", [False, True])
def test_region_yolo(softmax):
    attributes = {"coords": 4, "classes": 3, "num": 2, "mask": [0, 1], "axis": 1, "end_axis": 3}
    check_against_cpu(
        lambda x: node("RegionYolo", 1, x, do_softmax=softmax, **attributes),
        [random(2, 16, 3, 5)],
        dynamic=softmax and [0, 2, 3],
    )


@pytest.mark.parametrize("dynamic", [False, True])
def test_reorg_yolo(dynamic):
    arrays = [random(2, 8, 4, 6)]
    check_against_cpu(lambda x: node("ReorgYolo", 2, x, stride=[2, 2]), arrays, dynamic=dynamic)


@pytest.mark.parametrize(
    ("opset", "options"),
    [
        (1, {"post_nms_topn": 10, "clip_before_nms": False, "clip_after_nms": True}),
        (4, {"framework": "tensorflow", "box_size_scale": 5.0, "box_coordinate_scale": 10.0}),
        (4, {"normalize": True}),
    ],
)
def test_proposal(opset, options):
    attributes = {"base_size": 16, "pre_nms_topn": 60, "post_nms_topn": 50, "nms_thresh": 0.4}
    attributes |= {"feat_stride": 8, "min_size": 9, "ratio": [0.5, 2.0], "scale": [1.0, 2.0]}

    def model(*inputs):
        return node("Proposal", opset, *inputs, **attributes | options)

    arrays = [uniform(2, 8, 5, 7), random(2, 16, 5, 7) * 0.3, np.float32([40, 56, 1])]
    regions, *scores = on_cpu(model, arrays)
    # The CPU leaves the scores after an image's last region undefined.
    listed = (regions[:, 0].reshape(2, -1) < 0).cumsum(1).ravel() == 0
    check(model, arrays, [regions, *(np.where(listed, x, 0) for x in scores)])


RPN = {"min_size": 6.0, "nms_threshold": 0.4, "pre_nms_count": 70, "post_nms_count": 40}


@pytest.mark.parametrize("normalized", [False, True])
def test_generate_proposals(normalized):
    info = np.float32([[40, 56, 1, 2], [50, 30, 1.5, 1]])
    rois, _, _ = check_against_cpu(
        lambda *x: node("GenerateProposals", 9, *x, normalized=normalized, **RPN),
        [info, random_boxes(5, 7, 3, extent=50), random(2, 12, 5, 7) * 0.3, uniform(2, 3, 5, 7)],
        dynamic=normalized and [0],
    )
    assert len(rois) > 20


def test_detectron_proposals():
    anchors = random_boxes(105, extent=50)
    check_against_cpu(
        lambda *x: node("ExperimentalDetectronGenerateProposalsSingleImage", 6, *x, **RPN),
        [np.float32([40, 56, 1]), anchors, random(12, 5, 7) * 0.3, uniform(3, 5, 7)],
    )


@pytest.mark.parametrize("most", [12, 100])
def test_detectron_detection_output(most):
    attributes = {"score_threshold": 0.4, "nms_threshold": 0.3, "max_delta_log_wh": 0.2}
    attributes |= {"num_classes": 4, "post_nms_count": 8, "max_detections_per_image": most}
    attributes |= {"class_agnostic_box_regression": False, "deltas_weights": [10.0, 9.0, 5.0, 4.0]}
    regions = random_boxes(30, extent=50)
    regions[3] = 0
    _, classes, _ = check_against_cpu(
        lambda *x: node("ExperimentalDetectronDetectionOutput", 6, *x, **attributes),
        [regions, random(30, 16), uniform(30, 4), np.float32([[30, 40, 1]])],
    )
    assert set(classes) >= {1, 2, 3}


@pytest.mark.parametrize(("flatten", "stride"), [(True, 0.0), (False, 4.0)])
def test_detectron_prior_grid(flatten, stride):
    attributes = {"flatten": flatten, "h": 0, "w": 0, "stride_x": stride, "stride_y": stride * 2}
    check_against_cpu(
        lambda *x: node("ExperimentalDetectronPriorGridGenerator", 6, *x, **attributes),
        [random(3, 4), random(1, 2, 4, 5), random(1, 3, 30, 50)],
        dynamic=flatten,
    )


@pytest.mark.parametrize("most", [5, 30])
def test_detectron_top_regions(most):
    check_against_cpu(
        lambda *x: node("ExperimentalDetectronTopKROIs", 6, *x, max_rois=most),
        [random(30, 4), uniform(30)],
    )
