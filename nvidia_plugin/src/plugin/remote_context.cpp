#include "plugin/remote_context.hpp"

#include "plugin/config.hpp"
#include "plugin/errors.hpp"
#include "plugin/remote_tensor.hpp"

namespace ov::nvidia_gpu {

RemoteContext::RemoteContext(const std::string& plugin_name, int ordinal)
    : device(std::make_shared<cuda::Device>(ordinal)),
      name_(plugin_name + "." + std::to_string(ordinal)) {}

const ov::AnyMap& RemoteContext::get_property() const {
    guarded("Making a stream", [&] { stream(); });
    return properties_;
}

ov::SoPtr<ov::IRemoteTensor> RemoteContext::create_tensor(const element::Type& type,
                                                          const ov::Shape& shape,
                                                          const ov::AnyMap& properties) {
    return guarded("Making a tensor", [&] {
        std::optional<CUdeviceptr> address;
        std::optional<CUstream> user_stream;
        for (const auto& [name, value] : properties)
            if (name == device_pointer.name())
                address = read_address(name, value);
            else if (name == cuda_stream.name())
                user_stream = reinterpret_cast<CUstream>(read_address(name, value));
            else
                throw_unknown_property(name, {device_pointer.name(), cuda_stream.name()});
        return ov::SoPtr<ov::IRemoteTensor>(std::make_shared<RemoteTensor>(
            std::static_pointer_cast<RemoteContext>(shared_from_this()), type, shape, address,
            user_stream));
    });
}

const Stream& RemoteContext::stream() const {
    const std::lock_guard lock(mutex_);
    if (!stream_) {
        const cuda::ContextScope scope(*device);
        stream_ = cuda::owned_on(device, std::make_unique<Stream>());
        properties_ = {ov::device::id(std::to_string(device->ordinal)),
                       cuda_stream(reinterpret_cast<uint64_t>(stream_->get()))};
    }
    return *stream_;
}

} // namespace ov::nvidia_gpu
