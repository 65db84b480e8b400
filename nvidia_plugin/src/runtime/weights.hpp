// The weights on the device, which all the programs of a model share.
#pragma once

#include "cuda/memory.hpp"
#include "ir/storage.hpp"
#include "schedule/fusion.hpp"

namespace ov::nvidia_gpu {

/// The weights that one program has loaded.
struct WeightBlock {
    cuda::Buffer memory = cuda::Buffer::lasting();
    /// Recipes name host data by its address, which must not be used again while the block lives.
    std::vector<std::shared_ptr<const void>> sources;
};

/// One thread uses it at a time.
class WeightIndex {
public:
    struct Entry {
        std::shared_ptr<const WeightBlock> block;
        CUdeviceptr address;
    };

    std::optional<Entry> find(size_t recipe) const;
    void add(size_t recipe, const Entry& entry);
    void forget_freed();

private:
    std::map<size_t, std::pair<std::weak_ptr<const WeightBlock>, CUdeviceptr>> entries_;
};

/// For each constant, a hash of how it is computed from host data, and in which types.
ValueMap<size_t> recipes_of(const Graph& graph, const Storage& storage);

/// The positions of the steps that lead to `wanted` from what is `present`. They finish one weight
/// before they start the next, so that few temporaries live at once.
std::vector<size_t> loading_order(const std::vector<const Step*>& steps, const Values& wanted,
                                  ValueSet present);

} // namespace ov::nvidia_gpu
