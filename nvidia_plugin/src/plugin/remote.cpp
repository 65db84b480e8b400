#include "plugin/remote.hpp"

#include "plugin/config.hpp"
#include "plugin/errors.hpp"

namespace ov::nvidia_gpu {
namespace {

/// Memory whose address users know.
struct SharedBuffer : cuda::Buffer {
    // Their streams may still be reading it.
    ~SharedBuffer() { cuda::synchronize_device(); }
};

size_t byte_size(element::Type type, const ov::Shape& shape) {
    if (type.is_dynamic() || type == element::string)
        OPENVINO_THROW("A tensor on NVIDIA cannot have the type ", type, ".");
    size_t bits = type.bitwidth();
    for (const size_t extent : shape)
        if (__builtin_mul_overflow(bits, extent, &bits))
            OPENVINO_THROW("No GPU can hold a tensor of the shape ", shape, ".");
    return bits / 8 + (bits % 8 != 0);
}

/// Where one end of a copy starts.
struct Side {
    Side(const ov::ITensor& tensor, size_t offset, const RemoteTensor* remote)
        : on_device(remote),
          start((remote ? remote->address() : reinterpret_cast<uintptr_t>(tensor.data())) +
                offset) {}

    bool on_device;
    uintptr_t start;
};

void copy_run(const Side& source, size_t from, const Side& target, size_t to, size_t bytes,
              CUstream stream) {
    from += source.start;
    to += target.start;
    if (!source.on_device)
        CUDA_CALL(cuMemcpyHtoDAsync, to, reinterpret_cast<const void*>(from), bytes, stream);
    else if (!target.on_device)
        CUDA_CALL(cuMemcpyDtoHAsync, reinterpret_cast<void*>(to), from, bytes, stream);
    else if (from != to)
        CUDA_CALL(cuMemcpyDtoDAsync, to, from, bytes, stream);
}

/// Calls `visit(source offset, target offset, bytes)` for each run that is dense on both sides.
template <class Visit>
void for_each_run(const ov::ITensor& source, const ov::ITensor& target, const ov::Shape& region,
                  const Visit& visit) {
    const element::Type type = source.get_element_type();
    // Packed types have no strides, and no parts.
    if (type.bitwidth() < 8)
        return visit(0, 0, source.get_byte_size());
    const ov::Strides &from = source.get_strides(), &to = target.get_strides();
    size_t outer = region.size(), bytes = type.size();
    while (outer > 0 &&
           (region[outer - 1] == 1 || (from[outer - 1] == bytes && to[outer - 1] == bytes)))
        bytes *= region[--outer];
    for (size_t run = 0, runs = ov::shape_size(region) * type.size() / bytes; run < runs; ++run) {
        size_t source_offset = 0, target_offset = 0;
        for (size_t axis = outer, rest = run; axis-- > 0; rest /= region[axis]) {
            source_offset += rest % region[axis] * from[axis];
            target_offset += rest % region[axis] * to[axis];
        }
        visit(source_offset, target_offset, bytes);
    }
}

} // namespace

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

RemoteTensor::RemoteTensor(std::shared_ptr<const RemoteContext> context, element::Type type,
                           const ov::Shape& shape, std::optional<CUdeviceptr> borrowed,
                           std::optional<CUstream> user_stream)
    : user_stream(user_stream), context_(std::move(context)), type_(type), borrowed_(borrowed),
      address_(borrowed.value_or(0)) {
    capacity_ = borrowed ? byte_size(type, shape) : 0;
    if (capacity_ != 0 &&
        !(context_->device->holds(address_) && context_->device->holds(address_ + capacity_ - 1)))
        OPENVINO_THROW(device_pointer.name(), " does not point at ", capacity_,
                       " bytes of the memory of ", context_->get_device_name(), ".");
    if (user_stream)
        properties_.insert(cuda_stream(reinterpret_cast<uint64_t>(*user_stream)));
    RemoteTensor::set_shape(shape);
}

RemoteTensor* RemoteTensor::from(ov::ITensor& tensor, const RemoteContext& context) {
    const auto* remote = dynamic_cast<ov::IRemoteTensor*>(&tensor);
    if (!remote)
        return nullptr;
    if (remote->get_device_name() != context.get_device_name())
        OPENVINO_THROW(context.get_device_name(), " cannot use a tensor that is on ",
                       remote->get_device_name(), ".");
    auto* whole = dynamic_cast<RemoteTensor*>(&tensor);
    if (!whole)
        OPENVINO_THROW("NVIDIA cannot use a region of a remote tensor here. Copy it to a tensor of "
                       "its own.");
    return whole;
}

void RemoteTensor::set_shape(ov::Shape shape) {
    if (const size_t bytes = byte_size(type_, shape); bytes > capacity_) {
        if (borrowed_)
            OPENVINO_THROW("The shape ", shape, " needs ", bytes, " bytes, and the memory at ",
                           device_pointer.name(), " has ", capacity_, ".");
        const cuda::ContextScope scope(*context_->device);
        auto buffer = std::make_unique<SharedBuffer>();
        buffer->reserve(bytes);
        address_ = buffer->address();
        capacity_ = bytes;
        memory_ = cuda::owned_on(context_->device, std::move(buffer));
    }
    shape_ = std::move(shape);
    strides_ = ov::row_major_strides(shape_);
    for (size_t& stride : strides_)
        stride *= type_.size();
    properties_[device_pointer.name()] = uint64_t(address_);
}

void RemoteTensor::copy_to(const std::shared_ptr<ov::ITensor>& target, size_t source_offset,
                           size_t target_offset, const ov::Shape& region) const {
    guarded("A copy", [&] { copy(*this, *target, source_offset, target_offset, region); });
}

void RemoteTensor::copy_from(const std::shared_ptr<const ov::ITensor>& source, size_t source_offset,
                             size_t target_offset, const ov::Shape& region) {
    guarded("A copy", [&] { copy(*source, *this, source_offset, target_offset, region); });
}

void RemoteTensor::copy(const ov::ITensor& source, ov::ITensor& target, size_t source_offset,
                        size_t target_offset, const ov::Shape& region) const {
    if (source.get_element_type() != target.get_element_type())
        OPENVINO_THROW("A tensor of ", source.get_element_type(), " cannot be copied to one of ",
                       target.get_element_type(), ".");
    const RemoteTensor* remotes[] = {from(const_cast<ov::ITensor&>(source), *context_),
                                     from(target, *context_)};
    if (region.empty() && target.get_shape() != source.get_shape())
        target.set_shape(source.get_shape());
    const ov::Shape& shape = region.empty() ? source.get_shape() : region;
    for (const ov::Shape& whole : {source.get_shape(), target.get_shape()})
        if (!std::equal(shape.begin(), shape.end(), whole.begin(), whole.end(), std::less_equal()))
            OPENVINO_THROW("A region of ", shape, " does not fit in a tensor of ", whole, ".");
    if (ov::shape_size(shape) == 0)
        return;

    const Side reader(source, source_offset, remotes[0]), writer(target, target_offset, remotes[1]);
    const Stream& stream = context_->stream();
    const cuda::ContextScope scope(*context_->device);
    stream.finish([&] {
        for (const RemoteTensor* remote : remotes)
            if (remote && remote->user_stream)
                cuda::order_after(*remote->user_stream, stream.get());
        for_each_run(source, target, shape, [&](size_t from, size_t to, size_t bytes) {
            copy_run(reader, from, writer, to, bytes, stream.get());
        });
    });
}

} // namespace ov::nvidia_gpu
