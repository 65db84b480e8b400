// The table as text, for the tool that writes the list of supported operations.
#include <openvino/opsets/opset.hpp>

#include "codegen/source_text.hpp"
#include "lowering/table.hpp"

/// A line for each version of each of OpenVINO's operations, with tabs between its name and its
/// opset. If it has a row, the row's limits follow as a third field.
extern "C" __attribute__((visibility("default"))) const char* openvino_nvidia_operations() {
    using namespace ov::nvidia_gpu;
    static const std::string table = [] {
        std::set<ov::NodeTypeInfo> operations;
        for (const auto& [name, opset] : ov::get_available_opsets())
            operations.insert(opset().get_types_info().begin(), opset().get_types_info().end());
        for (const Row& row : all_rows())
            if (contains(row.versions, 0))
                operations.emplace(row.name, "opset0");
        std::string lines;
        for (const ov::NodeTypeInfo& operation : operations) {
            const Row* row = find_row(operation);
            lines += text(operation.name, '\t', operation.version_id,
                          row ? text('\t', row->limits) : "", '\n');
        }
        return lines;
    }();
    return table.c_str();
}
