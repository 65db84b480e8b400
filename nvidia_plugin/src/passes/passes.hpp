// The passes that turn a lowered graph into the one that is scheduled.
#pragma once

#include "ir/storage.hpp"

namespace ov::nvidia_gpu {

/// Whether a product picks elements, as a one-hot does, or multiplies large whole numbers.
bool is_lookup(Value product);
Expr terms_of_each_sum(Value product);
/// The condition on shapes under which a product in f32 may use TF32.
Expr suits_tf32(Value product);
/// Whether a real constant holds whole numbers that 11 bits cannot.
bool has_large_whole_numbers(Value constant);

/// Gives a spelled-out logsumexp or atan2 its value at the infinities and at the origin.
void recognise_functions(Graph& graph);
/// Turns a matmul of 8-bit integers that is converted to f32 into a matmul of reals.
void recognise_quantized_matmul(Graph& graph);
/// Turns matmul, scale, mask, softmax, matmul into one attention.
void recognise_attention(Graph& graph);
/// Moves constant scales into the weights of the matmul or convolution before them, and sums
/// biases.
void fold_into_products(Graph& graph, const Precision& precision);
/// Turns a GELU that is spelled out after a matmul into one map.
void recognise_gelu(Graph& graph);
/// Turns matmuls of one input with several weights, such as Q, K and V, into slices of one.
void merge_sibling_matmuls(Graph& graph, const Precision& precision);
/// Makes matmuls read compressed weights as they are, and gathers unpack only what they read.
void keep_compressed(Graph& graph, const Precision& precision);
/// Makes a `Fusion` of each product and the maps after it that a library can take. Further maps
/// that our own kernel could take end in a `Store`, so that they are a step.
void fuse_epilogues(Graph& graph, const Precision& precision);
/// Fills up the odd widths of large products with zeros.
void pad_for_libraries(Graph& graph, const Precision& precision);
/// Marks what must stay in f32.
void keep_precise(Graph& graph, const Precision& precision);
/// Has a model in 16 bits compare numbers of 16 bits, though kernels compute in f32.
void round_compared_values(Graph& graph, const Precision& precision);
/// Makes room in f16 for activations as large as ACTIVATIONS_SCALE_FACTOR says.
void scale_activations(Graph& graph, const Precision& precision);
/// Has the parts of a concatenation of channels written straight into their places.
void join_in_place(Graph& graph, const Precision& precision);
/// Adds a `Store` wherever a library, a kernel or the user needs another type or layout.
void insert_stores(Graph& graph, const Precision& precision);

inline void optimise(Graph& graph, const Precision& precision) {
    recognise_functions(graph);
    recognise_quantized_matmul(graph);
    recognise_attention(graph);
    fold_into_products(graph, precision);
    recognise_gelu(graph);
    merge_sibling_matmuls(graph, precision);
    scale_activations(graph, precision);
    keep_compressed(graph, precision);
    pad_for_libraries(graph, precision);
    keep_precise(graph, precision);
    round_compared_values(graph, precision);
    fuse_epilogues(graph, precision);
    join_in_place(graph, precision);
    insert_stores(graph, precision);
}

} // namespace ov::nvidia_gpu
