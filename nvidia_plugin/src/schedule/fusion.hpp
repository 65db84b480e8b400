// Fusion: which values reach memory, and which step computes each of the others on the way.
#pragma once

#include "ir/graph.hpp"

namespace ov::nvidia_gpu {

/// A kernel's parameters must fit 4 kB, and each tensor brings a pointer and a few extents.
constexpr size_t most_kernel_inputs = 64;

/// A block holds whole groups of a norm's channels.
constexpr int64_t widest_group = 128;

struct FusedProduct;

/// What runs as one: an anchor with a prologue and an epilogue, or only maps and reductions.
struct Step {
    /// The result. A kernel has a thread for each few of its elements.
    Value root;
    /// The values in memory that the step reads.
    ValueSet inputs = {};
    /// Further results, of the root's shape, that the kernel computes anyway.
    Values side_outputs = {};
    /// Every node that the step computes.
    Values members = {};

    /// A product, an attention, a custom call or a `HostSync`. Null in a generated kernel.
    Value anchor = {};
    /// In order, the members that compute its operands, and those that lead on to the root.
    Values prologue = {};
    Values epilogue = {};

    /// The reductions that the threads of a row do together, each with its coordinates over the
    /// root's indices. Any other reduction is a loop in one thread.
    ValueMap<Coordinates> row_reductions = {};
    /// The extents that they reduce.
    Dims row = {};
    /// The root's axes that run along the row, or none where the root has one element for each row.
    /// If the row has one more extent, that is a group of neighbours on the root's last axis.
    Axes row_axes = {};

    /// Independent kernels that share this one's launch. Their inputs are among this step's.
    std::vector<Step> companions = {};

    /// Unless it is 0, the same for neighbouring steps whose last is `fused`, and can do the work
    /// of the others in their place.
    size_t group = 0;
    std::shared_ptr<const FusedProduct> fused = {};

    int64_t group_width() const {
        return row_axes.empty() || row.size() == row_axes.size() ? 1 : row.back().constant_term();
    }
    Values outputs() const {
        Values all = join({root}, side_outputs);
        for (const Step& companion : companions)
            all = join(all, companion.outputs());
        return all;
    }
    Values all_members() const {
        Values all = members;
        for (const Step& companion : companions)
            all = join(all, companion.members);
        return all;
    }
};

/// The steps, each after those whose outputs it reads. Those with a constant root run once, when
/// the model loads.
std::vector<Step> fuse(const Graph& graph);

/// Neighbouring pointwise kernels share a launch, unless one reads what another writes.
std::vector<Step> with_neighbours_joined(std::vector<Step> steps);

} // namespace ov::nvidia_gpu
