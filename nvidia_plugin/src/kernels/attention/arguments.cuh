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
    /// If not null, the address of numbers that replace `keys`, the row strides of the key and the
    /// value, and the four strides of the mask.
    unsigned long long scalars = 0;
};

constexpr int attention_threads = 128;
constexpr int decode_attention_threads = 256;
/// How many queries of one head a block takes.
constexpr int plain_attention_queries = 16;
constexpr int tensor_attention_queries = 64;
