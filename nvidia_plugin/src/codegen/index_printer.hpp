// Index expressions as CUDA. Whatever depends on shapes alone becomes an argument of the kernel.
#pragma once

#include "codegen/source_text.hpp"

namespace ov::nvidia_gpu {

/// Sums are computed in the unsigned `index_t`, where a term may wrap and the total is still right.
class IndexPrinter {
public:
    /// An index whose value is the CUDA expression `name`. It `varies` if it differs by element.
    Expr declare(const std::string& name, const Expr& extent, bool varies = false);
    bool varies(const Expr& e) const;

    std::string print(const Expr& e);
    /// For adding to a pointer. NVRTC moves a sum's constants into the address as if nothing had
    /// wrapped, which holds only for the signed sum.
    std::string print_offset(const Expr& e) { return "signed_t(" + print(e) + ")"; }
    /// As an i64, for a number that is tensor data rather than a position.
    std::string print_number(const Expr& e);

    /// An i64 that the kernel is given, even if it is a constant.
    std::string argument(const Expr& e) { return text("n", intern(arguments_, e)); }
    const std::vector<Expr>& arguments() const { return arguments_; }

private:
    std::string print_sum(const Expr& e, bool as_number);
    std::string print_atom(const Atom& atom);
    std::string print_shape(const Expr& e, bool as_number);

    std::vector<std::string> names_;
    std::vector<int> varying_;
    std::vector<Expr> arguments_;
};

} // namespace ov::nvidia_gpu
