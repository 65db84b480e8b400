// The properties that only the NVIDIA device has.
#pragma once

#include <openvino/runtime/properties.hpp>

namespace ov::nvidia_gpu {

/// Replays a repeated inference as one CUDA Graph. True by default.
inline constexpr Property<bool, PropertyMutability::RW> use_cuda_graph{"NVIDIA_USE_CUDA_GRAPH"};

/// Lets a kernel start before the one that it follows has ended, from compute capability 9.0 on.
/// True by default.
inline constexpr Property<bool, PropertyMutability::RW> dependent_launch{"NVIDIA_DEPENDENT_LAUNCH"};

/// Times the ways to run each matmul and convolution when a model loads, and keeps the fastest.
/// True by default.
inline constexpr Property<bool, PropertyMutability::RW> operation_benchmark{
    "NVIDIA_OPERATION_BENCHMARK"};

/// "AUTO", or "OWN" or "LIBRARY" to force the plugin's own kernels or NVIDIA's libraries wherever
/// both can run a matmul or a convolution.
inline constexpr Property<std::string, PropertyMutability::RW> kernels{"NVIDIA_KERNELS"};

/// How many CUDA Graphs a compiled model holds now.
inline constexpr Property<size_t, PropertyMutability::RO> number_of_cuda_graphs{
    "NVIDIA_NUMBER_OF_CUDA_GRAPHS"};

/// The most bytes of device memory that a compiled model and its states may hold. 0, the default,
/// is no limit.
inline constexpr Property<size_t, PropertyMutability::RW> memory_limit{"NVIDIA_MEMORY_LIMIT"};

/// The bytes of device memory that a compiled model holds, or that the plugin holds on one GPU.
inline constexpr Property<size_t, PropertyMutability::RO> device_memory_in_use{
    "NVIDIA_DEVICE_MEMORY_IN_USE"};

/// The same for pinned host memory.
inline constexpr Property<size_t, PropertyMutability::RO> pinned_memory_in_use{
    "NVIDIA_PINNED_MEMORY_IN_USE"};

/// Of a remote tensor: the address of its memory on the GPU. Given to `create_tensor`, it makes the
/// tensor borrow that memory, which must outlive its use.
inline constexpr Property<uint64_t> device_pointer{"NVIDIA_DEVICE_POINTER"};

/// Given to `create_tensor`: a CUDA stream. Each inference or copy that uses the tensor first waits
/// for the work queued there so far. Of a context: a stream of its own that can serve as that.
inline constexpr Property<uint64_t> cuda_stream{"NVIDIA_CUDA_STREAM"};

} // namespace ov::nvidia_gpu
