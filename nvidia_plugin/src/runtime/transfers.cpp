#include "runtime/transfers.hpp"

#include <cstring>

namespace ov::nvidia_gpu {

const ov::Shape& shape_of(const Argument& argument) {
    const auto* tensor = std::get_if<ov::Tensor>(&argument);
    return tensor ? tensor->get_shape() : std::get<DeviceTensor>(argument).shape;
}

void copy_densely(const ov::Tensor& tensor, char* to) {
    if (tensor.get_size() == 0)
        return;
    if (tensor.get_element_type().bitwidth() < 8 || tensor.is_continuous())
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
