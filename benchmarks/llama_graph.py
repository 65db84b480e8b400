"""Writes a Llama as the stateful graph that Optimum exports, on a machine without Optimum."""

from typing import Any

import numpy as np
import openvino as ov
import openvino.opset15 as ops
from openvino.op.util import Variable, VariableInfo

LAST = np.iinfo(np.int64).max


def stateful_graph(llama: Any, last_logits_only: bool = False) -> ov.Model:
    """`llama` is transformers' LlamaForCausalLM, with tied embeddings. Weights are stored in f16.

    OpenVINO GenAI applies `last_logits_only` to an export before it compiles one.
    """
    return _Writer(llama).model(last_logits_only)


def _stored(values: Any) -> ov.Node:
    return ops.convert(ops.constant(np.asarray(values, np.float16)), np.float32)


def _weight(module: Any, *shape: int) -> ov.Node:
    return _stored(module.weight.detach().half().numpy().reshape(shape or module.weight.shape))


def _linear(x: ov.Node, module: Any) -> ov.Node:
    return ops.matmul(x, _weight(module), False, True)


def _extents(x: ov.Node, axes: int | list[int]) -> ov.Node:
    return ops.gather(ops.shape_of(x), np.array(axes), 0)


def _shape(*parts: ov.Node | int) -> ov.Node:
    return ops.concat([ops.constant(np.array([p])) if isinstance(p, int) else p for p in parts], 0)


def _range(start: ov.Node | int, stop: ov.Node, *new_axes: int) -> ov.Node:
    numbers = ops.range(np.int64(start) if isinstance(start, int) else start, stop, 1, "i64")
    for axis in new_axes:
        numbers = ops.unsqueeze(numbers, axis)
    return numbers


class _Writer:
    def __init__(self, llama: Any) -> None:
        self._body = llama.model
        self._config = llama.config
        self._ids, self._padding, self._positions = (
            ops.parameter([-1, -1], np.int64, name=name)
            for name in ("input_ids", "attention_mask", "position_ids")
        )
        self._beams = ops.parameter([-1], np.int32, name="beam_idx")
        self._assigns: list[ov.Node] = []

        frequencies = _stored(self._body.rotary_emb.inv_freq.numpy().reshape(1, -1, 1))
        positions = ops.convert(ops.unsqueeze(self._positions, 1), np.float32)
        angles = ops.transpose(ops.matmul(frequencies, positions, False, False), [0, 2, 1])
        angles = ops.concat([angles, angles], -1)
        self._cos, self._sin = (ops.unsqueeze(wave(angles), 1) for wave in (ops.cos, ops.sin))

    def model(self, last_logits_only: bool) -> ov.Model:
        embeddings = _weight(self._body.embed_tokens)
        x = ops.gather(embeddings, ops.convert(self._ids, np.int32), 0)
        for index, layer in enumerate(self._body.layers):
            x = x + self._attention(self._norm(x, layer.input_layernorm), layer.self_attn, index)
            normed = self._norm(x, layer.post_attention_layernorm)
            gate = ops.swish(_linear(normed, layer.mlp.gate_proj))
            x = x + _linear(gate * _linear(normed, layer.mlp.up_proj), layer.mlp.down_proj)
        x = self._norm(x, self._body.norm)
        if last_logits_only:
            x = ops.slice(x, [-1], [-2], [-1], [1])
        logits = ops.result(ops.matmul(x, embeddings, False, True))
        inputs = [self._ids, self._padding, self._positions, self._beams]
        return ov.Model([logits], self._assigns, inputs, "llama")

    def _norm(self, x: ov.Node, module: Any) -> ov.Node:
        mean = ops.reduce_mean(ops.power(x, _stored([[[2]]])), [-1], True)
        root = ops.sqrt(mean + ops.constant([[[self._config.rms_norm_eps]]], np.float32))
        return _weight(module, 1, 1, -1) * (x * (_stored([[[1]]]) / root))

    def _attention(self, x: ov.Node, module: Any, index: int) -> ov.Node:
        heads, size = self._config.num_attention_heads, self._config.head_dim
        shared_heads = self._config.num_key_value_heads

        def project(projection: Any, count: int) -> ov.Node:
            split = ops.reshape(_linear(x, projection), [0, 0, count, size], True)
            return ops.transpose(split, [0, 2, 1, 3])

        query = self._rotate(project(module.q_proj, heads))
        key = self._rotate(project(module.k_proj, shared_heads))
        past, keys = self._append(key, f"{index}.key")
        _, values = self._append(project(module.v_proj, shared_heads), f"{index}.value")
        if index == 0:
            # An export derives these from its first layer, for all layers.
            batch, new, old = _extents(x, 0), _extents(x, 1), _extents(past, 2)
            self._mask = self._causal_mask(batch, new, old)
            total = ops.reshape(old, [1], False) + ops.reshape(new, [1], False)
            self._repeated = _shape(_extents(keys, [0, 1]), heads // shared_heads, total, size)

        def repeat(cache: ov.Node) -> ov.Node:
            copies = ops.broadcast(ops.unsqueeze(cache, 2), self._repeated, None, "BIDIRECTIONAL")
            return ops.reshape(copies, [0, heads, -1, size], True)

        mixed = ops.scaled_dot_product_attention(
            query, repeat(keys), repeat(values), self._mask, _stored(size**-0.5)
        )
        joined = ops.reshape(ops.transpose(mixed, [0, 2, 1, 3]), [0, 0, heads * size], True)
        return _linear(joined, module.o_proj)

    def _rotate(self, x: ov.Node) -> ov.Node:
        half = self._config.head_dim // 2
        first, second = (ops.slice(x, [a], [b], [1], [3]) for a, b in [(0, half), (half, LAST)])
        return x * self._cos + ops.concat([second * _stored(-1), first], -1) * self._sin

    def _append(self, new: ov.Node, name: str) -> tuple[ov.Node, ov.Node]:
        """Returns a cache before and after."""
        heads, size = self._config.num_key_value_heads, self._config.head_dim
        info = VariableInfo()
        info.variable_id = f"past_key_values.{name}present.{name}"
        info.data_type, info.data_shape = ov.Type.f32, ov.PartialShape([-1, heads, -1, size])
        variable = Variable(info)
        empty = ops.broadcast(_stored(0), _shape(_extents(self._ids, [0]), heads, 0, size))
        past = ops.gather(ops.read_value(empty, variable), self._beams, 0)
        present = ops.concat([past, new], -2)
        self._assigns.append(ops.assign(present, variable))
        return past, present

    def _causal_mask(self, batch: ov.Node, new: ov.Node, old: ov.Node) -> ov.Node:
        total = old + new
        columns = _range(0, total, 0, 1, 2)
        rows = _range(0, new) + ops.gather(_range(old, total), 0, 0)
        for axis in (0, 1, 3):
            rows = ops.unsqueeze(rows, axis)
        earlier = ops.bitwise_and(ops.constant(np.array(True)), ops.less_equal(columns, rows))

        # This is how `padding[sequence, column]` is converted.
        padding = ops.convert(self._padding, "boolean")
        extents = ops.shape_of(padding, "i32")
        count = ops.reduce_prod(extents, 0, True)
        flat = ops.reshape(padding, ops.concat([count, ops.constant([-1], np.int32)], 0), True)
        sequences = ops.convert(_range(0, batch, 1, 2, 3), np.int32)
        starts = ops.multiply(sequences, ops.split(extents, 0, 2).output(1))
        places = ops.convert(columns, np.int32) + starts
        real = ops.reshape(ops.gather(flat, places, 0), [-1], False)
        real = ops.reshape(real, ops.shape_of(places, "i32"), False)

        batch, new, total = (ops.unsqueeze(extent, 0) for extent in (batch, new, total))
        shape = _shape(batch, 1, new, total)
        seen = ops.broadcast(ops.bitwise_and(earlier, real), shape, None, "BIDIRECTIONAL")
        return ops.select(seen, _stored(0), _stored(-65504))
