"""A YOLO-style detector on seeded weights, from the image to the suppressed boxes."""

import numpy as np
import openvino as ov
import openvino.opset16 as ops
import pytest
import torch
from torch import nn

from support import assert_close, compile_on_gpu, random
from support.boxes import suppress

CLASSES, BINS = 5, 8
MOST, OVERLAP, FLOOR = 20, 0.3, 0.6


def block(inputs, outputs, stride=1):
    convolution = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs, momentum=None), nn.SiLU())


class Detector(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(block(3, 8, 2), block(8, 16, 2), block(16, 16, 2))
        self.residual, self.down, self.merge = block(8, 8), block(16, 16, 2), block(48, 16)
        self.up = nn.ConvTranspose2d(32, 32, 2, 2)
        self.heads = nn.ModuleList(nn.Conv2d(n, 4 * BINS + CLASSES, 1) for n in (16, 32))

    def forward(self, image):
        kept, changed = self.stem(image).chunk(2, 1)
        fine = torch.cat([kept, changed + self.residual(changed)], 1)
        coarse = self.down(fine)
        coarse = torch.cat([coarse, nn.functional.max_pool2d(coarse, 5, 1, 2)], 1)
        fine = self.merge(torch.cat([fine, self.up(coarse)], 1))
        levels = [self.decode(self.heads[0](fine), 8), self.decode(self.heads[1](coarse), 16)]
        boxes, scores = torch.cat(levels, 2).split([4, CLASSES], 1)
        return boxes.transpose(1, 2), scores

    def decode(self, head, stride):
        axes = [torch.arange(extent) + 0.5 for extent in head.shape[2:]]
        centres = torch.stack(torch.meshgrid(*axes, indexing="ij")).flatten(1)
        bins, logits = head.flatten(2).split([4 * BINS, CLASSES], 1)
        shares = bins.reshape(bins.shape[0], 4, BINS, -1).softmax(2)
        before, after = (shares * torch.arange(BINS)[:, None]).sum(2).chunk(2, 1)
        corners = torch.cat([centres - before, centres + after], 1) * stride
        return torch.cat([corners, logits.sigmoid()], 1)


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning")
def test_a_detector_finds_the_boxes_that_pytorch_does():
    torch.manual_seed(0)
    detector, example = Detector(), torch.randn(4, 3, 64, 64)
    detector(example)  # Gives the batch norms their statistics.
    model = ov.convert_model(detector.eval(), example_input=example, input=[-1, 3, -1, -1])
    corners, confidences = (result.input_value(0) for result in model.get_results())
    limits = np.int64(MOST), np.float32(OVERLAP), np.float32(FLOOR)
    chosen = ops.non_max_suppression(corners, confidences, *limits, sort_result_descending=False)
    compiled = compile_on_gpu(ov.Model([corners, *chosen.outputs()[:2]], model.get_parameters()))

    for image in (random(1, 3, 128, 160), random(2, 3, 96, 64)):
        with torch.no_grad():
            boxes, scores = (x.numpy() for x in detector(torch.from_numpy(image)))
        triples, kept = suppress(boxes, scores, MOST, OVERLAP, FLOOR)
        assert 10 < len(triples) < (scores > FLOOR).sum()
        expected = [boxes, triples, np.column_stack([triples[:, :2], kept])]
        assert_close(compiled([image]).to_tuple(), expected, 1e-4)
