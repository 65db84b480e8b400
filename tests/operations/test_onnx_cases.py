"""The figures that docs/precision.md gives for ONNX's operator cases."""

from collections import Counter

import pytest

from support.onnx_cases import outcomes_on

pytestmark = [pytest.mark.large, pytest.mark.filterwarnings("ignore")]


def test_1642_cases_pass_with_all_that_the_cpu_passes():
    ours, cpu = outcomes_on("NVIDIA"), outcomes_on("CPU")
    passed_by_cpu = [name for name in cpu if cpu[name] == "passed"]
    assert {name: ours[name] for name in passed_by_cpu if ours[name] != "passed"} == {}
    assert Counter(ours.values()) == {"passed": 1642, "unreadable": 514, "wrong": 69, "refused": 3}
