// The operations that the device runs. Compiling and `query_model` both read this table.
#pragma once

#include "lowering/op.hpp"

namespace ov::nvidia_gpu {

/// Gives an operation's results as primitives.
class Lowering {
public:
    template <class Function> Lowering(Function function) {
        lower_ = [function](const Op& op) { return Values{function(op)}; };
    }
    /// An elementwise operation is just its map.
    Lowering(Map elementwise);
    Lowering(Scalar op) : Lowering(Map(op)) {}
    Lowering(const char* text) : Lowering(Map(text)) {}

    Values operator()(const Op& op) const { return lower_(op); }

private:
    std::function<Values(const Op&)> lower_;
};

struct Row {
    const char* name;
    /// The opsets that introduced the versions which the lowering follows. 0 is no opset.
    std::vector<int> versions;
    Lowering lowering;
    /// What the list of supported operations says that it cannot do.
    const char* limits = "";
};

using Rows = std::vector<Row>;

/// Adds rows to the table when the library loads. Each file of lowerings ends with one.
struct RowGroup {
    explicit RowGroup(const Rows& rows);
};

const Rows& all_rows();
/// Null for an operation that has no row.
const Row* find_row(const ov::NodeTypeInfo& operation);

} // namespace ov::nvidia_gpu
