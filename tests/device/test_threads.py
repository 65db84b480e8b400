"""Many threads at once, and another user of CUDA in the process."""

import ctypes
import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import openvino as ov

from simulator.client import Cuda
from support import STRICT, assert_close, compile_on_gpu, core, random
from support.device import (
    WIDTH,
    assert_computes,
    axes_from_input,
    expected,
    leaving_nothing,
    network,
    output_of,
    run_script,
)


def in_threads(*jobs, rounds):
    """Calls each job with the numbers below `rounds`, all jobs at once."""
    start = threading.Barrier(len(jobs))

    def repeat(job):
        start.wait()
        for number in range(rounds):
            job(number)

    with ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(repeat, jobs))


def use_from_many_threads(*other_jobs):
    shared = compile_on_gpu(network(-1), {**STRICT, "NUM_STREAMS": 2})
    lazy, context = compile_on_gpu(axes_from_input()), core().get_default_context("NVIDIA")

    def infer(number):
        assert_computes(shared.create_infer_request().infer, 1 + number % 3, seed=number)

    def infer_lazily(number):
        x, axis = random(3, 4), number % 2
        assert_close(lazy.create_infer_request().infer([x, [axis]]).to_tuple(), x.sum(axis))

    def compile_and_drop(number):
        assert_computes(compile_on_gpu(network(-1)), seed=number)

    def cancel(number):
        request, x = shared.create_infer_request(), random(2, WIDTH, seed=number)
        request.start_async(x)
        request.cancel()
        try:
            request.wait()
        except RuntimeError as error:
            assert "cancel" in str(error).lower()
        else:
            assert_close([output_of(request)], expected(x))
        assert_computes(request.infer)

    def drop_in_flight(number):
        shared.create_infer_request().start_async(random(2, WIDTH))
        context.create_tensor(ov.Type.u8, ov.Shape([1 + number]), {})

    def release_and_export(_):
        for compiled in (shared, lazy):
            compiled.release_memory()
            compiled.export_model()

    jobs = [infer, infer, infer_lazily, compile_and_drop, cancel, drop_in_flight]
    in_threads(*jobs, *jobs, release_and_export, *other_jobs, rounds=25)


def test_compile_infer_cancel_and_drop_from_many_threads():
    use_from_many_threads()


def test_the_same_beside_a_thread_that_synchronizes_the_device(meter):
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    statuses = set()

    def synchronize(_):
        for _ in range(200):
            driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
            driver.cuCtxPushCurrent_v2(context)
            statuses.add(driver.cuCtxSynchronize())
            driver.cuCtxPopCurrent_v2(None)
            driver.cuDevicePrimaryCtxRelease_v2(0)

    assert_computes(compile_on_gpu(network(-1)))
    with leaving_nothing(meter):
        use_from_many_threads(synchronize)
    capture_unsupported = 900
    assert statuses <= {0, capture_unsupported}


def test_another_threads_capture_in_global_mode_is_left_intact():
    def compile_infer_and_drop():
        compiled = compile_on_gpu(network(-1))
        for _ in range(3):
            assert_computes(compiled)

    gc.collect()
    with Cuda() as cuda, cuda.capture("GLOBAL") as graph, ThreadPoolExecutor() as pool:
        pool.submit(compile_infer_and_drop).result()
    assert graph


def test_the_callers_context_stays_current(simulator):
    script = """
        import ctypes
        from simulator.client import Cuda

        def current():
            context = ctypes.c_void_p()
            ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(ctypes.byref(context))
            return context.value

        def use_the_first_gpu():
            before = current()
            compiled = compile_on_gpu(network(-1))
            assert current() == before
            assert_computes(compiled)
            assert current() == before
            simulator.fail("cuStreamSynchronize")
            with pytest.raises(RuntimeError):
                assert_computes(compiled)
            assert current() == before
            core().get_default_context("NVIDIA").create_tensor(ov.Type.u8, ov.Shape([4]), {})
            compiled.release_memory()
            del compiled
            gc.collect()
            assert current() == before

        core().available_devices
        use_the_first_gpu()
        assert current() is None
        for gpu in (0, 1):
            with Cuda(gpu):
                use_the_first_gpu()
    """
    run_script(script, SIMULATOR_GPUS="2")
