#pragma once

#include "libraries/library_operation.hpp"

namespace ov::nvidia_gpu {

/// Whether the optional library can be loaded.
bool has_cutensor();

/// A `Contraction` through cuTENSOR.
class ContractionOperation : public LibraryOperation {
public:
    using LibraryOperation::LibraryOperation;

    Launch bind(Binder& binder) const override;
    std::string implementation() const override { return "cutensor"; }
};

} // namespace ov::nvidia_gpu
