// The tensors that cross a segment's border, and copies of them outside any CUDA Graph.
#pragma once

#include <openvino/runtime/tensor.hpp>
#include <variant>

#include "ir/graph.hpp"
#include "runtime/stream.hpp"

namespace ov::nvidia_gpu {

/// A dense tensor in device memory.
struct DeviceTensor {
    ov::Shape shape;
    CUdeviceptr address;
    size_t bytes;
    /// It will come at this address again, so a binding may use it where it is.
    bool stays = false;
};

using Argument = std::variant<ov::Tensor, DeviceTensor>;

const ov::Shape& shape_of(const Argument& argument);
/// The graph's symbols, of which only the extents of these inputs are set.
std::vector<int64_t> extents_of(const Graph& graph, const std::vector<Argument>& inputs);
void copy_densely(const ov::Tensor& tensor, char* to);
/// Whether its bytes lie in order, with no gaps.
bool is_dense(const ov::Tensor& tensor);
/// Copies on several threads where that pays, and calls `copied(offset, bytes)` for each chunk in
/// order, on this one.
void copy_in_chunks(char* to, const char* from, size_t bytes,
                    const std::function<void(size_t, size_t)>& copied = {});
void copy_on_device(CUdeviceptr to, const DeviceTensor& from, Stream& stream);

/// These wait for the stream where they touch the device.
std::vector<char> bytes_of(const Argument& argument, Stream& stream);
std::vector<char> download(const DeviceTensor& tensor, Stream& stream);
void upload(CUdeviceptr to, const void* from, size_t bytes, Stream& stream);

} // namespace ov::nvidia_gpu
