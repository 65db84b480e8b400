#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

Rows& table() {
    static Rows rows;
    return rows;
}

} // namespace

Lowering::Lowering(const char* expression)
    : lower_([expression](const Op& op) {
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
          return Values{map(expression, operands, op.output_type())};
      }) {}

RowGroup::RowGroup(const Rows& rows) {
    const auto by_name = [](const Row& a, const Row& b) { return std::strcmp(a.name, b.name) < 0; };
    for (const Row& row : rows)
        table().insert(std::upper_bound(table().begin(), table().end(), row, by_name), row);
}

const Rows& all_rows() { return table(); }

const Row* find_row(const ov::Node& node) {
    const auto& info = node.get_type_info();
    for (const Row& row : all_rows())
        if (std::strcmp(row.name, info.name) == 0)
            for (int version : row.versions)
                if (info.get_version() == "opset" + std::to_string(version))
                    return &row;
    return nullptr;
}

} // namespace ov::nvidia_gpu
