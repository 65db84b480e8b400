#include "runtime/transfers.hpp"

#include <atomic>
#include <cstring>
#include <future>

namespace ov::nvidia_gpu {

const ov::Shape& shape_of(const Argument& argument) {
    const auto* tensor = std::get_if<ov::Tensor>(&argument);
    return tensor ? tensor->get_shape() : std::get<DeviceTensor>(argument).shape;
}

std::vector<int64_t> extents_of(const Graph& graph, const std::vector<Argument>& inputs) {
    std::vector<int64_t> symbols(graph.symbol_count);
    for (size_t k = 0; k < inputs.size(); ++k) {
        const Dims& dims = graph.segments[0].inputs[k].dims;
        for (size_t axis = 0; axis < std::min(dims.size(), shape_of(inputs[k]).size()); ++axis)
            if (const Atom* symbol = dims[axis].atom())
                symbols[symbol->id] = shape_of(inputs[k])[axis];
    }
    return symbols;
}

bool is_dense(const ov::Tensor& tensor) {
    return tensor.get_element_type().bitwidth() < 8 || tensor.is_continuous();
}

void copy_in_chunks(char* to, const char* from, size_t bytes,
                    const std::function<void(size_t, size_t)>& copied) {
    // A chunk takes much longer to copy than to enqueue, and a thread's share than to start it.
    const size_t chunk = std::clamp<size_t>(bytes / 16 >> 12 << 12, 256 << 10, 4 << 20);
    const size_t threads = std::min<size_t>({bytes >> 21, std::thread::hardware_concurrency(), 8});
    std::vector<std::promise<void>> done((bytes + chunk - 1) / chunk);
    const auto size_of = [&](size_t k) { return std::min(chunk, bytes - k * chunk); };
    std::atomic<size_t> next = 0;
    const auto copy_next = [&] {
        const size_t k = next++;
        if (k >= done.size())
            return false;
        std::memcpy(to + k * chunk, from + k * chunk, size_of(k));
        done[k].set_value();
        return true;
    };
    const auto ready =
        each(axis_range(0, done.size()), [&](size_t k) { return done[k].get_future(); });
    std::vector<std::future<void>> helpers;
    while (helpers.size() + 1 < threads)
        helpers.push_back(std::async(std::launch::async, [&] {
            while (copy_next()) {
            }
        }));
    for (size_t k = 0; k < done.size(); ++k) {
        while (ready[k].wait_for(std::chrono::seconds(0)) != std::future_status::ready &&
               copy_next()) {
        }
        ready[k].wait();
        if (copied)
            copied(k * chunk, size_of(k));
    }
}

void copy_densely(const ov::Tensor& tensor, char* to) {
    if (tensor.get_size() == 0)
        return;
    if (is_dense(tensor))
        std::memcpy(to, tensor.data(), tensor.get_byte_size());
    else
        tensor.copy_to(ov::Tensor(tensor.get_element_type(), tensor.get_shape(), to));
}

std::vector<char> bytes_of(const Argument& argument, Stream& stream) {
    const auto* tensor = std::get_if<ov::Tensor>(&argument);
    if (!tensor)
        return download(std::get<DeviceTensor>(argument), stream);
    std::vector<char> bytes(tensor->get_byte_size());
    copy_densely(*tensor, bytes.data());
    return bytes;
}

std::vector<char> download(const DeviceTensor& tensor, Stream& stream) {
    std::vector<char> bytes(tensor.bytes);
    stream.finish([&] {
        if (tensor.bytes != 0)
            CUDA_CALL(cuMemcpyDtoHAsync, bytes.data(), tensor.address, tensor.bytes, stream.get());
    });
    return bytes;
}

void copy_on_device(CUdeviceptr to, const DeviceTensor& from, Stream& stream) {
    if (from.bytes != 0)
        CUDA_CALL(cuMemcpyDtoDAsync, to, from.address, from.bytes, stream.get());
}

void upload(CUdeviceptr to, const void* from, size_t bytes, Stream& stream) {
    stream.finish([&] {
        if (bytes != 0)
            CUDA_CALL(cuMemcpyHtoDAsync, to, from, bytes, stream.get());
    });
}

} // namespace ov::nvidia_gpu
