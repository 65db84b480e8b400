// The items of a batch that `set_tensors` gives one by one.
#pragma once

#include "plugin/remote.hpp"

namespace ov::nvidia_gpu {

class Batch {
public:
    /// Throws unless the items are alike, with an extent of 1 on the port's batch axis.
    Batch(const ov::Output<const ov::Node>& port, std::vector<ov::SoPtr<ov::ITensor>> items,
          const std::shared_ptr<const RemoteContext>& context);

    const std::vector<ov::SoPtr<ov::ITensor>>& items() const { return items_; }
    /// On the GPU if any item is. It holds the items once `gather` has run.
    const ov::Tensor& whole() const { return whole_; }
    void gather();

private:
    void check_items() const;

    std::vector<ov::SoPtr<ov::ITensor>> items_;
    size_t axis_;
    ov::Shape item_shape_;
    ov::Tensor whole_;
};

} // namespace ov::nvidia_gpu
