"""Pooling over regions of interest. OpenVINO defines these forms, so its CPU is the reference."""

import numpy as np
import pytest

from support import F16, check, random
from support.nodes import check_against_cpu, node

both_shapes = pytest.mark.parametrize("dynamic", [False, [0, 2, 3]], ids=["static", "dynamic"])
BOXES = np.float32(
    [[1.2, 2.1, 17.3, 12.6], [0, 0, 22.8, 18.7], [6.2, 5.1, 6.4, 5.6], [14.1, 9.3, 30.2, 25.4]]
)
OWNERS = np.int32([0, 1, 1, 0])
BINS = {"pooled_h": 3, "pooled_w": 2, "spatial_scale": 0.5}


def table(boxes):
    return np.float32(np.column_stack([OWNERS, boxes]))


@both_shapes
def test_roi_align(dynamic):
    def model(*given):
        return [node("ROIAlign", 3, *given, sampling_ratio=2, mode="avg", **BINS)] + [
            node(
                "ROIAlign", 9, *given, sampling_ratio=ratio, mode=mode, aligned_mode=aligned, **BINS
            )
            for ratio, mode, aligned in [
                (0, "avg", "half_pixel"),
                (0, "max", "asymmetric"),
                (3, "avg", "half_pixel_for_nn"),
            ]
        ]

    check_against_cpu(model, [np.abs(random(2, 3, 10, 12)), BOXES - 2, OWNERS], dynamic=dynamic)


@pytest.mark.parametrize(("clockwise", "ratio"), [(False, 0), (True, 2)])
def test_roi_align_rotated(clockwise, ratio):
    boxes = np.float32(
        [[10, 9, 9, 7, 0.4], [3, 15, 13, 5, -2], [20, 4, 1, 2, 0], [12, 10, 30, 22, 1]]
    )
    check_against_cpu(
        lambda *given: node(
            "ROIAlignRotated", 15, *given, sampling_ratio=ratio, clockwise_mode=clockwise, **BINS
        ),
        [random(2, 3, 10, 12), boxes, OWNERS],
    )


@pytest.mark.parametrize("aligned", [False, True])
def test_the_feature_extractor_chooses_a_level_for_each_region(aligned):
    boxes = np.float32([[10, 20, 60, 90], [5, 5, 150, 170], [0, 0, 250, 255], [30, 30, 30, 90]])
    options = {
        "output_size": 2,
        "sampling_ratio": 2,
        "pyramid_scales": [16, 32, 64],
        "aligned": aligned,
    }
    check_against_cpu(
        lambda *given: node("ExperimentalDetectronROIFeatureExtractor", 6, *given, **options),
        [boxes, *(random(1, 2, n, n) for n in (16, 8, 4))],
    )


def roi_pooling(x, regions, method="max", size=(3, 2)):
    return node(
        "ROIPooling",
        2,
        x,
        regions,
        pooled_h=size[0],
        pooled_w=size[1],
        spatial_scale=0.5,
        method=method,
    )


@both_shapes
def test_roi_pooling(dynamic):
    check_against_cpu(
        lambda x, pixels, shares: [
            roi_pooling(x, pixels),
            roi_pooling(x, shares, "bilinear"),
            roi_pooling(x, shares, "bilinear", (1, 4)),
        ],
        [random(2, 3, 10, 12), table(BOXES), table(BOXES / [22.8, 18.7, 22.8, 18.7])],
        dynamic=dynamic,
    )


@both_shapes
@pytest.mark.parametrize(
    ("mode", "channels", "scale"), [("average", 18, 0.5), ("bilinear", 12, 1 / 32)]
)
def test_psroi_pooling(mode, channels, scale, dynamic):
    options = {"output_dim": 2, "group_size": 3, "spatial_bins_x": 3, "spatial_bins_y": 2}
    check_against_cpu(
        lambda *given: node("PSROIPooling", 1, *given, mode=mode, spatial_scale=scale, **options),
        [random(2, channels, 10, 12), table(BOXES)],
        dynamic=dynamic,
    )


@both_shapes
def test_deformable_psroi_pooling(dynamic):
    options = {
        "output_dim": 4,
        "group_size": 3,
        "spatial_bins_x": 3,
        "spatial_bins_y": 2,
        "part_size": 2,
    }
    options |= {"spatial_scale": 0.5, "trans_std": 0.2, "mode": "bilinear_deformable"}
    check_against_cpu(
        lambda *given: [node("DeformablePSROIPooling", 1, *given[:n], **options) for n in (2, 3)],
        [random(2, 36, 10, 12), table(BOXES), random(4, 4, 2, 2)],
        dynamic=dynamic,
    )


def test_positions_keep_their_precision_in_f16():
    shares = np.sort(np.random.default_rng(0).random((600, 2, 2)), 1).reshape(-1, 4)
    regions = [
        np.float32(np.column_stack([np.zeros(600), shares * scale]))
        for scale in (1, [6000, 8, 6000, 8])
    ]
    check_against_cpu(
        lambda x, shares, pixels: [
            roi_pooling(x, shares, "bilinear", (4, 8)),
            roi_pooling(x, pixels, "max", (4, 8)),
        ],
        [random(1, 4, 4, 3000), *regions],
        config=F16,
        tolerance=3e-3,
    )


def test_regions_outside_the_data_give_zeros():
    regions = np.float32(
        [[2, 0, 0, 1, 1], [-1, 0, 0, 1, 1], [0, 1e30, 1e30, 3e38, np.inf], [0, *[np.nan] * 4]]
    )

    def model(x, regions, boxes, owners):
        aligned = node("ROIAlign", 3, x, boxes, owners, sampling_ratio=0, mode="avg", **BINS)
        return [aligned, roi_pooling(x, regions), roi_pooling(x, regions, "bilinear")]

    arrays = [random(2, 1, 4, 4), regions, regions[:, 1:].copy(), np.int32(regions[:, 0])]
    check(model, arrays, [np.zeros((4, 1, 3, 2))] * 3)


def test_no_regions():
    check(
        roi_pooling,
        [random(1, 2, 4, 4), np.zeros((0, 5), np.float32)],
        np.zeros((0, 2, 3, 2)),
        dynamic=[0],
    )
