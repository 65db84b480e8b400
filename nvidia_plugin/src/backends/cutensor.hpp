#pragma once

#include "backends/library.hpp"

namespace ov::nvidia_gpu {

/// Whether the optional library can be loaded.
bool has_cutensor();

/// A `Contraction` through cuTENSOR.
class ContractionOperation : public LibraryOperation {
public:
    using LibraryOperation::LibraryOperation;

private:
    const char* library() const override { return "cutensor"; }
    std::vector<Call> calls(Binder& binder) const override;
};

} // namespace ov::nvidia_gpu
