"""Models past the limits, deep ones within them, and hostile names."""

import numpy as np

from support import assert_close, compile_on_gpu, random
from support.device import WIDTH, expected, network, run_script
from support.exports import exported, from_stream, split

# Once the driver has started: a gigabyte more of memory, and a minute of the CPU. The cap is not on
# address space, of which a real driver reserves far more than it uses.
CAPPED = """
    import resource
    from support.bodies import branch

    assert_computes(compile_on_gpu(network()))
    mapped = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (mapped + 2**30, resource.RLIM_INFINITY))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    def chain(step, length, shape):
        x = y = ops.parameter(shape, np.float32, name="x")
        for _ in range(length):
            y = step(y)
        return ov.Model([y], [x])

    def refused(model, reason):
        for action in (core().compile_model, core().query_model):
            with pytest.raises(RuntimeError, match=reason):
                action(model, "NVIDIA")
"""


def test_a_model_past_a_limit_is_refused_quickly():
    script = """
    def nested(depth):
        def inner(x):
            return [branch(ops.constant(True), x, nested(depth - 1), nested(0))]
        return inner if depth else lambda x: [ops.abs(x)]

    refused(chain(ops.abs, 1, [1] * 33), "'x' has a tensor of rank 33, and the limit is 32")
    for shape in ([2**24, 2**23], [2**40, 2**40, 0], [-1, 2**62]):
        refused(chain(ops.abs, 1, shape), r"'x' has a tensor of the shape .* limit is 2\\^48 bytes")
    refused(chain(lambda x: nested(9)(x)[0], 1, [2]), "If .* deeper than the limit of 8")
    refused(chain(ops.abs, 200_000, [2]), "limit is 200000")

    with pytest.raises(RuntimeError, match="rank 33"):
        lazy = compile_on_gpu(chain(ops.abs, 1, ov.PartialShape.dynamic()))
        lazy(ov.Tensor(ov.Type.f32, [1] * 33))
    for model, x in [
        (chain(ops.abs, 1, [1] * 31 + [2]), random(*[1] * 31, 2)),
        (chain(lambda x: nested(8)(x)[0], 1, [2]), random(2)),
    ]:
        assert_close(compile_on_gpu(model)(x).to_tuple(), abs(x))
    """
    run_script(CAPPED + script)


def test_a_deep_chain_runs_or_is_refused_without_using_up_the_stack():
    script = """
    def pool(x):
        return ops.max_pool(ops.concat([x, x], 2), [3], [1], [1], [1], [3]).output(0)

    x = random(4)
    assert_close(compile_on_gpu(chain(ops.abs, 5000, [4]))(x).to_tuple(), abs(x))
    refused(chain(pool, 1000, [1, 1, -1]), "more steps than the limit of 500")

    halving = chain(lambda x: ops.max_pool(x, [2], [1], [0], [0], [1]).output(0), 200, [1, 1, -1])
    assert_close(compile_on_gpu(halving)(x[None, None]).to_tuple(), x[None, None, :1])
    """
    run_script(CAPPED + script)


def test_names_never_become_code():
    hostile = '*/ "); asm("trap;"); //\n#error {} %s %n \\ <&> é'
    model = network(-1)
    model.set_friendly_name(hostile)
    for number, node in enumerate(model.get_ordered_ops()):
        node.set_friendly_name(f"{hostile}{number}")
    plain, compiled = compile_on_gpu(network(-1)), compile_on_gpu(model)
    x = random(3, WIDTH)
    assert_close(compiled(x).to_tuple(), expected(x))
    assert split(exported(compiled))["kernels"] == split(exported(plain))["kernels"]
    assert from_stream(exported(compiled)).get_property("NETWORK_NAME") == hostile


def test_a_read_only_array_is_an_input(tmp_path):
    random(3, WIDTH).tofile(tmp_path / "x")
    x = np.memmap(tmp_path / "x", np.float32, "r", shape=(3, WIDTH))
    for rows in (x, x[::-2]):
        assert_close(
            compile_on_gpu(network(-1))(rows, share_inputs=True).to_tuple(), expected(rows)
        )
