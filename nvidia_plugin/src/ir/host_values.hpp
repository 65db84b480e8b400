// Shape arithmetic: the elements of small tensors, worked out on the host in symbolic form.
#pragma once

#include "ir/graph.hpp"

namespace ov::nvidia_gpu {

/// Element `position` of host memory: an integer, or the bits of a double.
int64_t read_element(const void* data, Type type, size_t position);

/// A finite number stays finite.
void write_real(void* data, Type type, size_t position, double x);

/// A new symbol for element `position` of an `Input`.
Expr input_element(Value input, size_t position);

class HostValues {
public:
    /// With `reads_inputs`, the elements of small inputs become symbols.
    explicit HostValues(bool reads_inputs = false) : reads_inputs_(reads_inputs) {}

    /// Nothing where the element depends on tensor data. A real number is the bits of a double.
    std::optional<Expr> element(Value v, const Coordinates& at);
    std::optional<std::vector<Expr>> elements(Value v);
    /// The number that fills the whole tensor, if there is one and it is known now.
    std::optional<double> uniform(Value v);

private:
    std::optional<Expr> compute(Value v, const Coordinates& at);
    std::optional<Expr> reduction(Value v, const Reduce& op, Coordinates at);

    std::map<std::pair<size_t, Coordinates>, std::optional<Expr>> known_;
    bool reads_inputs_;
    int depth_ = 0;
};

} // namespace ov::nvidia_gpu
