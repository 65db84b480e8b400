// The length of a cache changes with every token. Kernels read what depends on it from a table on
// the device, so that one binding and one CUDA Graph serve until the cache must grow.
#pragma once

#include "ir/graph.hpp"

namespace ov::nvidia_gpu {

class DeviceScalars {
public:
    /// Finds the symbols that no library call and no result depends on. Without caches there are
    /// none.
    explicit DeviceScalars(const Graph& graph);

    bool on_device(int symbol) const { return symbols_.count(symbol); }
    bool on_device(const Expr& e) const;
    /// Gives the position of these numbers in the table.
    size_t add(const std::vector<Expr>& numbers);

    const std::set<int>& symbols() const { return symbols_; }
    const std::vector<Expr>& table() const { return table_; }

    /// The extents that a binding must have room for, and the requirements of each inference.
    std::vector<Expr> extents;
    std::vector<Requirement> requirements;

private:
    std::set<int> symbols_;
    std::vector<Expr> table_;
};

} // namespace ov::nvidia_gpu
