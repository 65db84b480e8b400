#pragma once

#include "plugin/openvino_interface.hpp"
#include "runtime/stream.hpp"

namespace ov::nvidia_gpu {

/// One GPU, as the maker of tensors in its memory.
class RemoteContext : public ov::IRemoteContext {
public:
    RemoteContext(const std::string& plugin_name, int ordinal);

    const std::string& get_device_name() const override { return name_; }
    const ov::AnyMap& get_property() const override;
    ov::SoPtr<ov::IRemoteTensor> create_tensor(const element::Type& type, const ov::Shape& shape,
                                               const ov::AnyMap& properties) override;

    /// Copies tensors, and is what users make wait for their own streams. Made on first use.
    const Stream& stream() const;

    const std::shared_ptr<const cuda::Device> device;

private:
    const std::string name_;
    mutable std::mutex mutex_;
    mutable std::shared_ptr<const Stream> stream_;
    mutable ov::AnyMap properties_;
};

} // namespace ov::nvidia_gpu
