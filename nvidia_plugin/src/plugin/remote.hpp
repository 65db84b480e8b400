// Device memory as users see it.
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

/// A dense tensor in a GPU's memory.
class RemoteTensor : public ov::IRemoteTensor {
public:
    /// Without `borrowed` it allocates. Whoever touches it first waits for `user_stream`.
    RemoteTensor(std::shared_ptr<const RemoteContext> context, element::Type type,
                 const ov::Shape& shape, std::optional<CUdeviceptr> borrowed = {},
                 std::optional<CUstream> user_stream = {});

    /// Null for a host tensor. Throws for any other that is not a whole tensor on this GPU.
    static RemoteTensor* from(ov::ITensor& tensor, const RemoteContext& context);

    /// Keeps no contents if the memory must grow, and borrowed memory cannot.
    void set_shape(ov::Shape shape) override;
    const element::Type& get_element_type() const override { return type_; }
    const ov::Shape& get_shape() const override { return shape_; }
    const ov::Strides& get_strides() const override { return strides_; }
    const ov::AnyMap& get_properties() const override { return properties_; }
    const std::string& get_device_name() const override { return context_->get_device_name(); }

    using ov::IRemoteTensor::copy_from;
    using ov::IRemoteTensor::copy_to;
    void copy_to(const std::shared_ptr<ov::ITensor>& target, size_t source_offset,
                 size_t target_offset, const ov::Shape& region) const override;
    void copy_from(const std::shared_ptr<const ov::ITensor>& source, size_t source_offset,
                   size_t target_offset, const ov::Shape& region) override;

    CUdeviceptr address() const { return address_; }
    const std::optional<CUstream> user_stream;

private:
    void copy(const ov::ITensor& source, ov::ITensor& target, size_t source_offset,
              size_t target_offset, const ov::Shape& region) const;

    const std::shared_ptr<const RemoteContext> context_;
    const element::Type type_;
    const bool borrowed_;
    ov::Shape shape_;
    ov::Strides strides_;
    std::shared_ptr<void> memory_;
    CUdeviceptr address_;
    size_t capacity_ = 0;
    ov::AnyMap properties_;
};

} // namespace ov::nvidia_gpu
