"""The operations that belong to no opset, and that front ends make all the same."""

from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import onnx.helper
import onnxruntime
import pytest

from support import STRICT, assert_close, compile_on_gpu, core, random
from support.exports import exported, from_stream, join

HEADS, SHARED, FEATURES = 4, 2, 32
NAMES = ["q", "k", "v", "past_k", "past_v", "last", "total", "cos", "sin", "positions", "bias"]
NAMES += ["sinks", "k_scale", "v_scale"]


def group_query(feed, static, **attributes):
    """The model for this feed, whose tokens are dynamic unless it is `static`."""

    def declare(name, array):
        shape = list(array.shape)
        for axis in {
            "q": [0, 1],
            "k": [0, 1],
            "v": [0, 1],
            "last": [0],
            "positions": [0, 1],
            "bias": [2, 3],
            "past_k": [0, 2],
            "past_v": [0, 2],
        }.get(name, []) * (not static):
            shape[axis] = None
        return onnx.helper.make_tensor_value_info(
            name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), shape
        )

    given = [name * (name in feed) for name in NAMES[: max(map(NAMES.index, feed)) + 1]]
    outputs = {"y": feed["q"], "keys": feed["past_k"], "values": feed["past_v"]}
    node = onnx.helper.make_node(
        "GroupQueryAttention",
        given,
        list(outputs),
        domain="com.microsoft",
        num_heads=HEADS,
        kv_num_heads=SHARED,
        **attributes,
    )
    results = [
        onnx.helper.make_tensor_value_info(
            name, onnx.helper.np_dtype_to_tensor_dtype(like.dtype), None
        )
        for name, like in outputs.items()
    ]
    graph = onnx.helper.make_graph([node], "g", [declare(*item) for item in feed.items()], results)
    opsets = [onnx.helper.make_opsetid("", 21), onnx.helper.make_opsetid("com.microsoft", 1)]
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def feed_for(tokens, past, room=None, batch=1):
    shape = batch, SHARED, past if room is None else room, FEATURES
    return {
        "q": random(batch, tokens, HEADS * FEATURES),
        "k": random(batch, tokens, SHARED * FEATURES),
        "v": random(batch, tokens, SHARED * FEATURES, seed=1),
        "past_k": random(*shape),
        "past_v": random(*shape, seed=1),
        "last": np.full(batch, past + tokens - 1, np.int32),
        "total": np.array(past + tokens, np.int32),
    }


def rotary(pairs):
    return {"cos": np.cos(random(64, pairs)), "sin": np.sin(random(64, pairs))}


def scales(*shape):
    return {name: np.abs(random(*shape, seed=k)) / 50 + 0.02 for k, name in enumerate(NAMES[-2:])}


def quantized(kind, bits):
    return {"k_quant_type": kind, "v_quant_type": kind, "kv_cache_bit_width": bits}


def codes(feed, dtype, features):
    shape = *feed["past_k"].shape[:3], features
    return {
        name: random(*shape, dtype=dtype, seed=k) * dtype(13) for k, name in enumerate(NAMES[3:5])
    }


# Further inputs for a feed, and attributes.
OPTIONS = {
    "plain": (lambda feed: {}, {}),
    "scale": (lambda feed: {}, {"scale": 0.4}),
    "rotary": (lambda feed: rotary(16), {"do_rotary": 1}),
    "partly interleaved": (lambda feed: rotary(8), {"do_rotary": 1, "rotary_interleaved": 1}),
    "positions": (
        lambda feed: rotary(16) | {"positions": np.arange(feed["q"].shape[1])[None] + 20},
        {"do_rotary": 1},
    ),
    "window": (lambda feed: {}, {"local_window_size": 3}),
    "both ways": (lambda feed: {}, {"causal": 0}),
    "bias": (lambda feed: {"bias": random(1, HEADS, feed["q"].shape[1], int(feed["total"]))}, {}),
    "sinks": (lambda feed: {"sinks": random(HEADS)}, {}),
    "smooth": (lambda feed: {}, {"smooth_softmax": 1}),
    "8 bits": (lambda feed: codes(feed, np.int8, FEATURES) | scales(1), quantized("PER_TENSOR", 8)),
    "4 bits": (
        lambda feed: codes(feed, np.uint8, FEATURES // 2) | scales(1, SHARED, 1, FEATURES),
        quantized("PER_CHANNEL", 4),
    ),
}


def assert_as_on_cpu(feed, static, **attributes):
    model = core().read_model(group_query(feed, static, **attributes))
    expected = core().compile_model(model, "CPU", STRICT)(feed).to_tuple()
    assert_close(compile_on_gpu(model)(feed).to_tuple(), expected)


@pytest.mark.parametrize("name", OPTIONS)
@pytest.mark.parametrize(("tokens", "past", "room"), [(1, 6, None), (5, 0, None), (3, 4, 12)])
def test_group_query_attention(tokens, past, room, name):
    more, attributes = OPTIONS[name]
    feed = feed_for(tokens, past, room)
    assert_as_on_cpu(feed | more(feed), room is not None, **attributes)


@pytest.mark.parametrize(("tokens", "past"), [(1, 2), (1, 8), (1, 13), (1, 30), (4, 7), (11, 0)])
def test_a_cache_that_rolls(tokens, past):
    assert_as_on_cpu(feed_for(tokens, past, 8), False, local_window_size=4, sliding_window_cache=1)


def test_a_batch_whose_sequences_differ_in_length():
    feed = feed_for(1, 9, batch=3) | rotary(16) | {"last": np.int32([9, 4, 6])}
    model = group_query(feed, False, do_rotary=1)
    got = compile_on_gpu(core().read_model(model))(feed).to_tuple()
    want = onnxruntime.InferenceSession(model).run(None, feed)
    assert_close(got[:1], want[0])
    for item, last in enumerate(feed["last"]):
        assert_close(
            [x[item, :, : last + 1] for x in got[1:]], [x[item, :, : last + 1] for x in want[1:]]
        )


def test_an_export_opens_and_can_be_exported_again():
    feed = feed_for(2, 5) | rotary(16)
    compiled = compile_on_gpu(core().read_model(group_query(feed, False, do_rotary=1, scale=0.3)))
    expected, shapes = compiled(feed).to_tuple(), [y.partial_shape for y in compiled.outputs]
    for _ in range(2):
        compiled = from_stream(exported(compiled))
        assert_close(compiled(feed).to_tuple(), expected, 0)
        assert [y.partial_shape for y in compiled.outputs] == shapes


def assert_computes(operation, arrays, expected, **attributes):
    """Python cannot make these nodes, so the model comes as an export. None is an absent input."""
    net = Element("net", name="one", version="11")
    layers, edges = SubElement(net, "layers"), SubElement(net, "edges")

    def layer(kind, version, inputs, outputs, **data):
        number = str(len(layers))
        node = SubElement(layers, "layer", id=number, name=number, type=kind, version=version)
        SubElement(node, "data", {name: str(value).lower() for name, value in data.items()})
        sides, made = [SubElement(node, side) for side in ["input", "output"]], []
        for k, (source, port, _) in enumerate(inputs):
            ends = {"from-layer": source, "from-port": port, "to-layer": number, "to-port": str(k)}
            SubElement(edges, "edge", ends)
        for k, array in enumerate([*(entry[2] for entry in inputs), *outputs]):
            precision = (
                "UNSPECIFIED" if array is None else "I32" if array.dtype.kind == "i" else "FP32"
            )
            port = SubElement(sides[k >= len(inputs)], "port", id=str(k), precision=precision)
            for extent in [0] if array is None else array.shape:
                SubElement(port, "dim").text = str(extent)
            made.append((number, str(k), array))
        return made[len(inputs) :]

    def source(x):
        if x is None:
            return layer(
                "Const", "opset1", [], [x], element_type="dynamic", shape=0, offset=0, size=0
            )
        kind, shape = f"{x.dtype.kind}32", ",".join(map(str, x.shape))
        return layer("Parameter", "opset1", [], [x], element_type=kind, shape=shape)

    for result in layer(
        operation, "extension", [source(x)[0] for x in arrays], expected, **attributes
    ):
        layer("Result", "opset1", [result], [])
    settings = b"EXECUTION_MODE_HINT=ACCURACY\nINFERENCE_PRECISION_HINT=f32\n"
    sections = {"settings": settings, "xml": tostring(net), "kernels": b"", "weights": b"0"}
    assert_close(
        from_stream(join(sections))([x for x in arrays if x is not None]).to_tuple(), expected
    )


@pytest.mark.parametrize("normalises", [False, True])
def test_gated_delta_net(normalises):
    (q, k), v, first = random(2, 2, 5, 2, 40) / 6, random(2, 5, 4, 3), random(2, 4, 40, 3)
    gate, rate = -np.abs(random(2, 5, 4)), random(2, 5, 4, seed=1) / 2
    queries, keys = (
        (x / np.sqrt((x * x).sum(3, keepdims=True) + 0.25) if normalises else x).repeat(2, 2)
        for x in [q, k]
    )
    state, outputs = first, []
    for t in range(5):
        state = state * np.exp(gate[:, t, :, None, None])
        change = (v[:, t] - np.einsum("bhkv,bhk->bhv", state, keys[:, t])) * rate[:, t, :, None]
        state = state + keys[:, t, :, :, None] * change[:, :, None]
        outputs.append(np.einsum("bhkv,bhk->bhv", state, queries[:, t]) / 40**0.5)
    attributes = {"fuse_qk_l2norm": normalises, "q_l2_norm_eps": 0.25, "k_l2_norm_eps": 0.25}
    assert_computes(
        "GatedDeltaNet", [q, k, v, first, gate, rate], [np.stack(outputs, 1), state], **attributes
    )


@pytest.mark.parametrize("bias", [None, random(5, 1, 6)])
@pytest.mark.parametrize("rows", [1, 2])
def test_gather_matmul(rows, bias):
    x, weights, chosen = random(rows, 3, 40), random(5, 6, 40), np.int32([[4, 0], [1, 2], [2, 4]])
    expected = (weights[chosen.T] @ x[..., None])[..., 0] + (
        0 if bias is None else bias[chosen.T, 0]
    )
    assert_computes("GatherMatmul", [x, weights, chosen, bias], [expected])
