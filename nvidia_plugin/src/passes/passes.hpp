// The passes that turn a lowered graph into the one that is scheduled.
#pragma once

#include "ir/storage.hpp"

namespace ov::nvidia_gpu {

/// Turns a matmul of 8-bit integers that is converted to f32 into a matmul of reals.
void recognise_quantized_matmul(Graph& graph);
/// Turns matmul, scale, mask, softmax, matmul into one attention.
void recognise_attention(Graph& graph);
/// Moves scales, biases, residuals and activations into the matmul or convolution before them.
void fuse_epilogues(Graph& graph, const Precision& precision);
/// Turns a GELU that is spelled out after a matmul into one map.
void recognise_gelu(Graph& graph);
/// Turns matmuls of one input with several weights, such as Q, K and V, into slices of one.
void merge_sibling_matmuls(Graph& graph);
/// Has the parts of a concatenation of channels written straight into their places.
void join_in_place(Graph& graph, const Precision& precision);
/// Adds a `Store` wherever a library, a kernel or the user needs another type or layout.
void insert_stores(Graph& graph, const Precision& precision);
/// Makes gathers from a compressed table unpack only what they read.
void gather_from_compressed(Graph& graph);
/// Makes matmuls read compressed weights as they are, or unpack them in each inference. Their other
/// operands must be stored already.
void multiply_by_compressed(Graph& graph, const Precision& precision);

inline void optimise(Graph& graph, const Precision& precision) {
    recognise_quantized_matmul(graph);
    recognise_attention(graph);
    // The bias must join the matmul before the GELU shows, and the GELU can join it after that.
    fuse_epilogues(graph, precision);
    recognise_gelu(graph);
    fuse_epilogues(graph, precision);
    merge_sibling_matmuls(graph);
    gather_from_compressed(graph);
    join_in_place(graph, precision);
    insert_stores(graph, precision);
    multiply_by_compressed(graph, precision);
}

} // namespace ov::nvidia_gpu
