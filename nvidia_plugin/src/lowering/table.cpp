#include "lowering/table.hpp"

namespace ov::nvidia_gpu {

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

const Row* find_row(const ov::Node& node) {
    using Table = std::map<std::pair<std::string, std::string>, Row>;
    static const Table table = [] {
        Table all;
        for (const auto& group : {elementwise_rows, movement_rows, indexing_rows, reduction_rows,
                                  product_rows, window_rows})
            for (const Row& row : group())
                for (int version : row.versions)
                    all.emplace(std::pair(row.name, "opset" + std::to_string(version)), row);
        return all;
    }();
    const auto& info = node.get_type_info();
    const auto found = table.find({info.name, info.version_id ? info.version_id : ""});
    return found == table.end() ? nullptr : &found->second;
}

} // namespace ov::nvidia_gpu
