#include "plugin/batch.hpp"

namespace ov::nvidia_gpu {

Batch::Batch(const ov::Output<const ov::Node>& port, std::vector<ov::SoPtr<ov::ITensor>> items,
             const std::shared_ptr<const RemoteContext>& context)
    : items_(std::move(items)) {
    const ov::Layout layout = ov::layout::get_layout(port);
    if (items_.empty() || !ov::layout::has_batch(layout))
        OPENVINO_THROW("set_tensors needs at least one tensor, and an input whose layout has the "
                       "batch axis N.");
    item_shape_ = items_[0].object->get_shape();
    const int64_t axis = ov::layout::batch_idx(layout);
    axis_ = axis < 0 ? axis + item_shape_.size() : axis;
    if (axis_ >= item_shape_.size() || item_shape_[axis_] != 1)
        OPENVINO_THROW("set_tensors needs tensors with a batch of 1 in the layout ",
                       layout.to_string(), ", and the first has the shape ", item_shape_, ".");
    ov::Shape shape = item_shape_;
    shape[axis_] = items_.size();
    bool remote = false;
    for (const auto& item : items_)
        remote |= RemoteTensor::from(*item.object, *context) != nullptr;
    const element::Type type = items_[0].object->get_element_type();
    if (type.bitwidth() < 8)
        OPENVINO_THROW("set_tensors cannot join tensors of ", type, ".");
    whole_ = remote ? ov::make_tensor({std::make_shared<RemoteTensor>(context, type, shape)})
                    : ov::Tensor(type, shape);
    check_items();
}

void Batch::gather() {
    check_items();
    if (whole_.get_size() == 0)
        return;
    const auto remote = std::dynamic_pointer_cast<RemoteTensor>(ov::get_tensor_impl(whole_).object);
    ov::Coordinate begin(item_shape_.size()), end(item_shape_);
    for (size_t k = 0; k < items_.size(); ++k) {
        begin[axis_] = k;
        end[axis_] = k + 1;
        if (remote)
            remote->copy_from(items_[k].object, 0, k * remote->get_strides()[axis_], item_shape_);
        else
            ov::make_tensor(items_[k]).copy_to(ov::Tensor(whole_, begin, end));
    }
}

void Batch::check_items() const {
    for (const auto& [item, library] : items_)
        if (item->get_shape() != item_shape_ ||
            item->get_element_type() != whole_.get_element_type())
            OPENVINO_THROW("set_tensors needs tensors that are alike, and got ",
                           whole_.get_element_type(), item_shape_, " and ",
                           item->get_element_type(), item->get_shape(), ".");
}

} // namespace ov::nvidia_gpu
