"""Large tensors of the host go to and from the GPU with as few copies as can be."""

import gc

import numpy as np
import openvino as ov
import openvino.opset16 as ops
import pytest

from support import F16, build, compile_on_gpu, random, real
from support.device import leaving_nothing, run_script, used_by

ROWS, WIDTH = 300, 1024


def doubling(rows=ROWS):
    x = ops.parameter([rows, WIDTH], np.float32)
    return compile_on_gpu(ov.Model([x * real(2)], [x]))


def fill(request, seed=0):
    x = request.get_input_tensor().data
    x[:] = random(*x.shape, seed=seed)
    return x * 2


def test_a_requests_own_tensors_are_copied_once_each_way(meter):
    request = doubling().create_infer_request()
    for seed in range(3):
        expected = fill(request, seed)
        used = used_by(meter, request.infer)
        np.testing.assert_array_equal(request.get_output_tensor().data, expected)
        assert (used.copies, used.copied_bytes) == (2, 2 * expected.nbytes)
        assert (used.graph_launches, used.graph_captures, used.stream_waits) == (1, 0, 1)
        assert used.pinned_allocations == (0 if seed else 2)


def test_a_new_request_takes_the_pinned_memory_of_a_dropped_one(meter):
    compiled = doubling()
    compiled.create_infer_request().infer()
    gc.collect()
    held = compiled.get_property("NVIDIA_PINNED_MEMORY_IN_USE")
    used = used_by(meter, compiled.create_infer_request().infer)
    assert (used.pinned_allocations, used.graph_captures) == (0, 0)
    gc.collect()
    compiled.release_memory()
    assert held > 4 * ROWS * WIDTH * 4 and compiled.get_property("NVIDIA_PINNED_MEMORY_IN_USE") == 0


@pytest.mark.parametrize(("rows", "chunks"), [(40, 1), (300, 5), (3000, 17)])
def test_a_callers_memory_is_staged_in_chunks(meter, rows, chunks):
    request = doubling(rows).create_infer_request()
    for seed in range(2):
        x, y = random(rows, WIDTH, seed=seed), np.zeros((rows, WIDTH), np.float32)
        request.set_input_tensor(ov.Tensor(x, shared_memory=True))
        request.set_output_tensor(ov.Tensor(y, shared_memory=True))
        used = used_by(meter, request.infer)
        np.testing.assert_array_equal(y, x * 2)
        assert (used.copies, used.graph_captures, used.pinned_allocations) == (chunks + 1, 0, 0)


def test_a_large_tensor_with_gaps():
    whole = ov.Tensor(random(ROWS, 2 * WIDTH))
    left, right = (ov.Tensor(whole, [0, start], [ROWS, start + WIDTH]) for start in (0, WIDTH))
    request = doubling().create_infer_request()
    request.set_input_tensor(left)
    request.set_output_tensor(right)
    request.start_async()
    request.wait()
    np.testing.assert_array_equal(whole.data[:, WIDTH:], whole.data[:, :WIDTH] * 2)


def test_shapes_on_both_sides_of_the_limit():
    request = doubling(-1).create_infer_request()
    for rows in (1, 200, 31, 32, 0, 500, 200):
        x = random(rows, WIDTH)
        np.testing.assert_array_equal(request.infer(x)[0], x * 2)


def test_an_output_that_is_also_the_input_survives_an_overflow():
    identity = np.eye(64, dtype=np.float32) * 2
    x = random(600, 64) * 1e5
    request = compile_on_gpu(
        build(lambda x: ops.matmul(x, identity, False, False), x), F16
    ).create_infer_request()
    both = request.get_output_tensor()
    both.data[:] = x
    request.set_input_tensor(both)
    request.infer()
    np.testing.assert_allclose(both.data, x * 2, rtol=1e-3)


def test_an_output_outlives_its_model(meter):
    with leaving_nothing(meter):
        request = doubling().create_infer_request()
        expected = fill(request)
        request.infer()
        output = request.get_output_tensor()
        del request
    np.testing.assert_array_equal(output.data, expected)
    output.shape = [2 * ROWS, WIDTH]
    output.data[:] = 1


def test_an_output_is_readable_in_a_forked_child_and_the_parent_goes_on():
    script = """
        x = ops.parameter([300, 1024], np.float32)
        request = compile_on_gpu(ov.Model([x * real(2)], [x])).create_infer_request()
        request.infer(random(300, 1024))
        output = request.get_output_tensor()
        if (child := os.fork()) == 0:
            same = np.array_equal(output.data, random(300, 1024) * 2)
            output.shape = [900, 1024]
            os._exit(0 if same else 1)
        assert os.waitpid(child, 0)[1] == 0
        later = random(300, 1024, seed=1)
        assert np.array_equal(request.infer(later)[0], later * 2)
    """
    run_script(script)


def test_where_nothing_can_be_pinned_the_tensors_are_staged(simulator):
    request = doubling().create_infer_request()
    expected = fill(request)
    simulator.fail("cuMemHostRegister")
    np.testing.assert_array_equal(request.infer()[0], expected)


def test_the_pool_is_capped():
    x = ops.parameter([100 << 20], np.uint8)
    compiled = compile_on_gpu(ov.Model([ops.slice(x, [0], [4], [1], [0])], [x]))
    staging = compiled.get_property("NVIDIA_PINNED_MEMORY_IN_USE")
    requests = [compiled.create_infer_request() for _ in range(6)]
    for number, request in enumerate(requests):
        request.get_input_tensor().data[:4] = number
        assert list(request.infer()[0]) == [number] * 4
    assert 400 << 20 <= compiled.get_property("NVIDIA_PINNED_MEMORY_IN_USE") - staging <= 512 << 20
