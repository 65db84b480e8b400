"""Data that is on the GPU already: OpenVINO's remote tensors, and DLPack on top of them."""

import gc

import numpy as np
import openvino as ov
import openvino.opset16 as ops
import pytest

from openvino_nvidia import dlpack
from openvino_nvidia.properties import cuda_stream, device_pointer
from simulator.client import Cuda
from support import F16, STRICT, assert_close, build, compile_on_gpu, core, random
from support.device import WIDTH, axes_from_input, expected, network, used_by
from support.gpu_arrays import Consumed, GpuArray, to_host


@pytest.fixture
def cuda():
    with Cuda() as client:
        yield client
        client.wait()


@pytest.fixture(scope="module")
def dynamic():
    return compile_on_gpu(network(-1))


def remote(shape, element_type=ov.Type.f32, properties=None):
    context = core().get_default_context("NVIDIA")
    return context.create_tensor(element_type, ov.Shape(shape), properties or {})


def uploaded(array):
    tensor = remote(array.shape, ov.Type(array.dtype))
    tensor.copy_from(ov.Tensor(array))
    return tensor


def downloaded(tensor):
    host = ov.Tensor(ov.Type.f32, tensor.get_shape())
    tensor.copy_to(host)
    return host.data


def finish(request):
    request.start_async()
    request.wait()


def named(model, *names):
    for port, name in zip([*model.inputs, *model.outputs], names, strict=True):
        port.set_names({name})
    return model


def region(tensor, begin, end):
    return type(tensor)(tensor, ov.Coordinate(begin), ov.Coordinate(end))


def test_remote_tensors_go_in_and_a_dynamic_one_grows_to_its_result(dynamic):
    request, output = dynamic.create_infer_request(), remote([0])
    request.set_tensor("y", output)
    for rows in (2, 9, 0, 3):
        request.set_tensor("x", uploaded(random(rows, WIDTH)))
        request.start_async()
        request.wait()
        assert_close([downloaded(output)], expected(random(rows, WIDTH)))


def test_regions_are_copied_between_the_host_and_the_gpu():
    x, patch = random(3, 4, 5), random(2, 2, 5, seed=1)
    tensor, other = uploaded(x), uploaded(np.zeros_like(x))
    np.testing.assert_array_equal(downloaded(region(tensor, [1, 0, 2], [3, 4, 4])), x[1:, :, 2:4])
    region(tensor, [0, 1, 0], [2, 3, 5]).copy_from(ov.Tensor(patch))
    x[:2, 1:3] = patch
    np.testing.assert_array_equal(downloaded(tensor), x)
    region(tensor, [0, 1, 0], [2, 3, 5]).copy_to(region(other, [1, 2, 0], [3, 4, 5]))
    np.testing.assert_array_equal(downloaded(other), np.pad(patch, [(1, 0), (2, 0), (0, 0)]))
    other.copy_from(region(ov.Tensor(x), [0, 0, 1], [3, 2, 2]))
    np.testing.assert_array_equal(downloaded(other), x[:, :2, 1:2])


def test_a_copy_waits_for_the_tensors_stream(cuda):
    array = GpuArray(cuda, random(6))
    tensor = remote([6], properties={device_pointer: array.data, cuda_stream: cuda.stream.value})
    np.testing.assert_array_equal(downloaded(tensor), random(6))


def test_wrong_remote_tensors_are_refused(cuda, dynamic):
    small, host = GpuArray(cuda, random(4)), np.zeros(8, np.float32)
    for address in (0, host.ctypes.data, cuda.pinned(32).ctypes.data, small.data):
        with pytest.raises(RuntimeError, match="does not point at 32 bytes"):
            remote([8], properties={device_pointer: address})
    with pytest.raises(RuntimeError, match=r"needs 32 bytes, and the memory .* has 16"):
        remote([4], properties={device_pointer: small.data}).copy_from(ov.Tensor(host))
    with pytest.raises(RuntimeError, match="does not take the property MEM_HANDLE"):
        remote([4], properties={"MEM_HANDLE": 1})
    with pytest.raises(RuntimeError, match="No GPU can hold"):
        remote([2**40, 2**40])
    with pytest.raises(RuntimeError, match="cannot have the type string"):
        remote([1], ov.Type.string)
    with pytest.raises(RuntimeError, match="f32 cannot be copied to one of i32"):
        remote([8], ov.Type.i32).copy_from(ov.Tensor(host))
    with pytest.raises(RuntimeError, match="a region of a remote tensor"):
        dynamic.create_infer_request().set_tensor("x", region(remote([4, 16]), [0, 0], [2, 16]))


def test_dlpack_arrays_go_in_and_out_in_stream_order(cuda, dynamic):
    request = dlpack.Request(dynamic)
    inputs = [random(rows, WIDTH, seed=seed) for seed, rows in enumerate((3, 3, 3, 5, 0))]
    results = [request.infer({"x": GpuArray(cuda, x)})[0] for x in inputs]
    assert_close([to_host(cuda, result) for result in results], [expected(x) for x in inputs])


def test_given_outputs_cost_no_allocation_and_nothing_visits_the_host(meter, cuda, dynamic):
    request, x = dlpack.Request(dynamic), random(4, WIDTH)
    source = GpuArray(cuda, x)
    for _ in range(2):
        # The zeros are still queued, and would overwrite a result that did not wait for them.
        target = GpuArray(cuda, np.zeros_like(x))
        assert request.infer([source], [target]) == [target]
        assert_close([target.numpy()], expected(x))
    used = used_by(meter, lambda: request.infer([source], [target]))
    assert (used.graph_launches, used.device_allocations, used.stream_waits) == (1, 0, 1)
    assert used.copies == 2


@pytest.mark.parametrize("config", [STRICT, F16], ids=["f32", "f16"])
def test_tensors_that_come_again_are_used_in_place(meter, config):
    request = compile_on_gpu(network(-1), config).create_infer_request()
    source, target = remote([5, WIDTH]), remote([5, WIDTH])
    request.set_tensor("x", source)
    request.set_tensor("y", target)
    copies = []
    for seed in range(5):
        source.copy_from(ov.Tensor(x := random(5, WIDTH, seed=seed)))
        used = used_by(meter, lambda: finish(request))
        copies.append(used.copies)
        assert_close([downloaded(target)], expected(x), 2e-3)
    assert copies == [2, 2, 0, 0, 0] and used.graph_launches == 1


@pytest.mark.parametrize("offset", [0, 4], ids=["the same", "unaligned"])
def test_tensors_that_overlap_or_are_unaligned_are_copied(meter, offset):
    x = random(64, 64)
    model = named(build(lambda x: ops.transpose(x, np.int64([1, 0])), x), "x", "y")
    request, memory = compile_on_gpu(model).create_infer_request(), remote([3, 64, 64])
    start = memory.get_params()[device_pointer].astype(int) + offset
    source, target = (
        remote(x.shape, properties={device_pointer: start + shift})
        for shift in (0, x.nbytes if offset else 0)
    )
    request.set_tensor("x", source)
    request.set_tensor("y", target)
    for _ in range(5):
        source.copy_from(ov.Tensor(x))
        assert used_by(meter, lambda: finish(request)).copies == 2
        assert_close([downloaded(target)], x.T)


def test_results_that_are_an_input_or_each_other_are_still_written():
    x = random(300)
    model = build(lambda x: [ops.reshape(x, [-1], False), ops.abs(x), ops.abs(x)], x)
    request = compile_on_gpu(named(model, "x", "a", "b", "c")).create_infer_request()
    source, targets = remote(x.shape), [remote(x.shape) for _ in range(3)]
    for name, tensor in zip("xabc", [source, *targets], strict=True):
        request.set_tensor(name, tensor)
    for seed in range(5):
        source.copy_from(ov.Tensor(x := random(300, seed=seed)))
        finish(request)
        assert_close([downloaded(target) for target in targets], [x, abs(x), abs(x)])


def test_a_result_lives_until_its_consumer_has_finished_with_it(meter, cuda, dynamic):
    request, x = dlpack.Request(dynamic), random(4, WIDTH)
    consumed = Consumed(cuda, request.infer([x])[0])
    del request
    gc.collect()
    pinned = cuda.pinned(x.nbytes)
    cuda.copy("DtoH", pinned.ctypes, consumed.address, x.nbytes)
    assert used_by(meter, consumed.delete).live_device_bytes == -x.nbytes
    cuda.wait()
    assert_close([pinned.view(np.float32).reshape(x.shape)], expected(x))


@pytest.mark.parametrize(
    "array",
    [random(2, 3, dtype=dtype) for dtype in (np.float16, np.int64, np.uint8, bool)] + [random()],
)
def test_types_and_scalars_pass_through_ports_without_names_of_their_own(cuda, array):
    request = dlpack.Request(compile_on_gpu(build(lambda x: [x, ops.equal(x, x), x], array), {}))
    results = [to_host(cuda, result) for result in request.infer([GpuArray(cuda, array)])]
    assert [result.dtype for result in results] == [array.dtype, bool, array.dtype]
    assert_close(results, [array, array == array, array])


def test_one_models_result_is_the_next_ones_input(cuda, dynamic):
    request, x = dlpack.Request(dynamic), random(2, WIDTH)
    (result,) = request.infer(request.infer([x]))
    assert_close([to_host(cuda, result)], expected(expected(x)))


def test_wrong_dlpack_arrays_are_refused(cuda, dynamic):
    request, x = dlpack.Request(dynamic), random(2, WIDTH)
    for arguments, error, message in [
        ([[GpuArray(cuda, random(WIDTH, 2).T)]], ValueError, "contiguous"),
        ([[GpuArray(cuda, x.astype(np.complex64))]], TypeError, "type code 5"),
        ([[GpuArray(cuda, x.astype(np.float64))]], TypeError, "has the type f32"),
        ([[]], ValueError, "No array is given for the input 'x'"),
        ([{"z": x}], ValueError, "no input 'z'"),
        ([x], TypeError, "a list or a dict"),
        ([[x], [x]], ValueError, "not on the model's GPU"),
        ([[x], [GpuArray(cuda, random(1, WIDTH))]], RuntimeError, "needs 128 bytes"),
        ([[x], [GpuArray(cuda, random(3, WIDTH))]], ValueError, r"has the shape \(2, 16\)"),
    ]:
        with pytest.raises(error, match=message):
            request.infer(*arguments)
    with pytest.raises(BufferError):
        request.infer([x])[0].__dlpack__(dl_device=(1, 0))
    with pytest.raises(RuntimeError, match="must be in host memory"):
        axes = GpuArray(cuda, np.array([0]))
        dlpack.Request(compile_on_gpu(axes_from_input())).infer([random(3, 4), axes])


def test_pytorch_tensors_from_a_side_stream(dynamic):
    torch = pytest.importorskip("torch")
    if "simulated" in core().get_property("NVIDIA", "FULL_DEVICE_NAME").lower():
        pytest.skip("PyTorch needs a real GPU")
    request, x = dlpack.Request(dynamic), random(4, WIDTH)
    with torch.cuda.stream(torch.cuda.Stream()):
        source = torch.from_numpy(x).cuda()
        torch.cuda._sleep(100_000_000)
        source *= 2
        result = torch.from_dlpack(request.infer([source])[0])
        (given,) = request.infer([source], [torch.zeros_like(source)])
        assert_close([result.cpu().numpy(), given.cpu().numpy()], [expected(2 * x)] * 2)
