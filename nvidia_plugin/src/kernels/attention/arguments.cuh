// What the host passes to the attention kernels. Plain C++, since both sides include it.
#pragma once

/// A [batch, head, row, column] tensor, with strides in elements.
struct AttentionOperand {
    unsigned long long address;
    long long batch_stride;
    long long head_stride;
    long long row_stride;
    long long column_stride;
    /// How many heads of the query share each of this tensor's.
    int head_run = 1;
};

struct AttentionArguments {
    AttentionOperand query;
    AttentionOperand key;
    AttentionOperand value;
    AttentionOperand mask;
    AttentionOperand output;
    int heads;
    int queries;
    int keys;
    float scale;
    /// How many heads share a block, and with it their keys and values. Its rows take them in turn.
    int group = 1;
    /// Over how many blocks the keys are split. Those write `partials`, and not the output.
    int splits = 1;
    /// [batch, query, head, split, value feature + 4] of f32: the sums, the peak and the total.
    unsigned long long partials = 0;
    /// If not null, the address of numbers that replace `keys`, the row strides of the key and the
    /// value, and the four strides of the mask.
    unsigned long long scalars = 0;
};

constexpr int attention_threads = 128;
constexpr int decode_attention_threads = 256;
