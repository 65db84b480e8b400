"""A Llama for PyTorch at its best: a static cache, merged projections, and no wait for the host."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


def _merged(*linears: Any) -> nn.Parameter:
    return nn.Parameter(torch.cat([linear.weight.detach() for linear in linears]))


class _Layer(nn.Module):
    def __init__(self, layer: Any, config: Any, capacity: int) -> None:
        super().__init__()
        attention, mlp = layer.self_attn, layer.mlp
        self.heads = [config.num_attention_heads, *2 * [config.num_key_value_heads]]
        self.size = config.head_dim
        self.before, self.after = (
            layer.input_layernorm.weight,
            layer.post_attention_layernorm.weight,
        )
        self.epsilon = config.rms_norm_eps
        self.qkv = _merged(attention.q_proj, attention.k_proj, attention.v_proj)
        self.gate_up = _merged(mlp.gate_proj, mlp.up_proj)
        self.out, self.down = attention.o_proj, mlp.down_proj
        self.keys, self.values = (
            nn.Buffer(torch.zeros(self.heads[1], capacity, self.size)) for _ in range(2)
        )

    def forward(self, x: Tensor, positions: Tensor, waves: Tensor, mask: Tensor) -> Any:
        def rotate(y: Tensor) -> Tensor:
            first, second = y.chunk(2, -1)
            return y * waves[0] + torch.cat([-second, first], -1) * waves[1]

        tokens, width = x.shape
        qkv = functional.linear(
            functional.rms_norm(x, [width], self.before, self.epsilon), self.qkv
        )
        query, key, value = qkv.view(tokens, -1, self.size).transpose(0, 1).split(self.heads)
        query, key = rotate(query), rotate(key)
        self.keys[:, positions] = key
        self.values[:, positions] = value
        attend = functional.scaled_dot_product_attention
        if tokens > 1:
            mixed = attend(query[None], key[None], value[None], is_causal=True, enable_gqa=True)
            mixed = mixed[0].transpose(0, 1)
        else:
            # Heads that share a cache act as its queries, since fused kernels then take a mask.
            grouped = query.reshape(1, self.heads[1], -1, self.size)
            mixed = attend(grouped, self.keys[None], self.values[None], mask)
        x = x + self.out(mixed.reshape(tokens, -1))
        normed = functional.rms_norm(x, [width], self.after, self.epsilon)
        gate, up = functional.linear(normed, self.gate_up).chunk(2, -1)
        return x + self.down(functional.silu(gate) * up)


class CachedLlama(nn.Module):
    """Takes a whole prompt or one further token of a single sequence, and gives the last logits."""

    def __init__(self, llama: Any, capacity: int) -> None:
        super().__init__()
        body = llama.model
        self.embeddings, self.norm = body.embed_tokens, body.norm
        self.layers = nn.ModuleList(_Layer(layer, llama.config, capacity) for layer in body.layers)
        self.slots = nn.Buffer(torch.arange(capacity))
        angles = torch.outer(self.slots.float(), body.rotary_emb.inv_freq).repeat(1, 2)
        self.waves = nn.Buffer(torch.stack([angles.cos(), angles.sin()]))

    def forward(self, ids: Tensor, positions: Tensor) -> Tensor:
        x, positions = self.embeddings(ids[0]), positions[0]
        waves = self.waves[:, positions]
        mask = torch.where(self.slots <= positions[:, None], 0.0, -torch.inf).to(x.dtype)
        for layer in self.layers:
            x = layer(x, positions, waves, mask)
        return functional.linear(self.norm(x[None, -1:]), self.embeddings.weight)
