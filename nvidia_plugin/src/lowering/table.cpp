#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

Rows& table() {
    static Rows rows;
    return rows;
}

} // namespace

Lowering::Lowering(Map elementwise)
    : lower_([elementwise](const Op& op) {
          Values operands = op.inputs;
          // PaddlePaddle's rule aligns the smaller shapes at a given axis instead of at the end.
          if (const auto& rule = op.node.get_autob();
              rule.m_type == ov::op::AutoBroadcastType::PDPD && rule.m_axis >= 0) {
              size_t rank = 0;
              for (Value v : operands)
                  rank = std::max(rank, v.rank());
              for (Value& v : operands)
                  if (rule.m_axis + v.rank() < rank)
                      v = unsqueeze(v, axis_range(v.rank(), rank - rule.m_axis));
          }
          return Values{map(elementwise, operands, op.output_type())};
      }) {}

RowGroup::RowGroup(const Rows& rows) { table() = join(table(), rows); }

const Rows& all_rows() { return table(); }

const Row* find_row(const ov::NodeTypeInfo& operation) {
    for (const Row& row : table())
        if (std::strcmp(row.name, operation.name) == 0 &&
            contains(row.versions, opset_of(operation)))
            return &row;
    return nullptr;
}

} // namespace ov::nvidia_gpu
