"""Exits and forks."""

import pytest

from support.device import run_script

IN_FLIGHT = """
    compiled = compile_on_gpu(network(-1), {"NUM_STREAMS": 2})
    assert_computes(compiled)
    requests = [compiled.create_infer_request() for _ in range(8)]
    for request in requests:
        request.start_async(random(2000, WIDTH))
"""
FORK = """
    import signal

    def in_child(action):
        child = os.fork()
        if child == 0:
            signal.alarm(120)
            action()
            # The ordinary way out, which destroys all that the child has inherited.
            sys.exit()
        assert os.waitpid(child, 0)[1] == 0

    def advises_spawn(*actions):
        for action in actions:
            with pytest.raises(RuntimeError, match="`spawn`"):
                action()
"""


@pytest.mark.parametrize(
    "ending",
    [
        "",
        "import ctypes; ctypes.pythonapi.Py_IncRef(ctypes.py_object(requests))",
        "import ctypes; ctypes.CDLL(None).exit(0)",
    ],
    ids=["destroyed", "never destroyed", "exit from C"],
)
def test_exit_is_silent_with_requests_in_flight(ending):
    assert run_script(f"    os.dup2(1, 2){IN_FLIGHT}    {ending}") == ""


def test_a_fork_after_the_import_works():
    script = """
    core()
    in_child(lambda: assert_computes(compile_on_gpu(network())))
    assert_computes(compile_on_gpu(network()))
    """
    run_script(FORK + script)


@pytest.mark.parametrize(
    "start", ["core().available_devices", "__import__('ctypes').CDLL('libcuda.so.1').cuInit(0)"]
)
def test_a_fork_after_the_driver_has_started_advises_spawn(start):
    script = f"""
    {start}
    in_child(lambda: advises_spawn(lambda: compile_on_gpu(network())))
    assert_computes(compile_on_gpu(network()))
    """
    run_script(FORK + script)


def test_a_fork_with_requests_in_flight_advises_spawn_and_spares_the_parent():
    script = """
    in_child(
        lambda: advises_spawn(
            requests[-1].wait,
            lambda: requests[-1].wait_for(1000),
            compiled.create_infer_request,
            compiled.release_memory,
            lambda: compile_on_gpu(network()),
        )
    )
    for request in requests:
        request.wait()
        assert_close([output_of(request)], expected(random(2000, WIDTH)), 1e-3)
    in_child(lambda: advises_spawn(requests[0].infer, requests[0].start_async))
    """
    run_script(FORK + IN_FLIGHT + script)
