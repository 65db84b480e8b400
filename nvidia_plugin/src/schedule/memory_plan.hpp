// Places tensors in one block of memory, so that those which are never alive together share it.
#pragma once

#include <cstddef>
#include <vector>

namespace ov::nvidia_gpu {

/// Every tensor starts at a multiple of this, which is the most that any library asks for.
constexpr size_t tensor_alignment = 256;

inline size_t aligned(size_t bytes) {
    return (bytes + tensor_alignment - 1) / tensor_alignment * tensor_alignment;
}

/// The first and the last step that touch a tensor.
struct Lifetime {
    size_t first;
    size_t last;
};

struct Placement {
    std::vector<size_t> offsets;
    size_t bytes = 0;
};

class MemoryPlanner {
public:
    MemoryPlanner() = default;
    /// The lifetimes are in order of their first step.
    explicit MemoryPlanner(std::vector<Lifetime> lifetimes);
    Placement place(const std::vector<size_t>& sizes) const;
    /// Finds room for what one step needs while it runs, without moving any tensor.
    size_t add_workspace(Placement& placement, const std::vector<size_t>& sizes, size_t step,
                         size_t bytes) const;

private:
    std::vector<Lifetime> lifetimes_;
    std::vector<std::vector<size_t>> alive_with_;
};

/// One after the other.
Placement place_in_sequence(const std::vector<size_t>& sizes);

} // namespace ov::nvidia_gpu
