// What users are told of the operations that could not be lowered.
#include "plugin/compile.hpp"

#include <openvino/runtime/core.hpp>

namespace ov::nvidia_gpu {
namespace {

std::string list_of(const std::vector<Refusal>& refusals, Refusal::Kind kind) {
    std::map<std::pair<std::string, std::string>, std::vector<std::string>> names_by_cause;
    for (const Refusal& refusal : refusals) {
        const auto& info = refusal.node->get_type_info();
        if (refusal.kind == kind)
            names_by_cause[{text(info.name, " (", info.get_version(), ")"), refusal.reason}]
                .push_back(refusal.node->get_friendly_name());
    }
    std::string list;
    for (const auto& [cause, names] : names_by_cause)
        list += text("\n  ", cause.first, " '", names[0], "'",
                     names.size() > 1 ? text(" and ", names.size() - 1, " more") : "",
                     cause.second.empty() ? "" : ": ", cause.second);
    return list;
}

} // namespace

bool hetero_helps(const ov::Model& model, const std::vector<Refusal>& refusals) {
    ov::SupportedOpsMap on_cpu;
    try {
        on_cpu = ov::Core().query_model(model.shared_from_this(), "CPU");
    } catch (const ov::Exception&) {
        return false;
    }
    return all_of(refusals, [&](const Refusal& refusal) {
        return refusal.kind != Refusal::Invalid && on_cpu.count(refusal.node->get_friendly_name());
    });
}

void check_refusals(const ov::Model& model, const std::vector<Refusal>& refusals) {
    if (refusals.empty())
        return;
    const std::pair<Refusal::Kind, const char*> headings[] = {
        {Refusal::Invalid, "These operations of the model are invalid:"},
        {Refusal::Unsupported, "NVIDIA cannot run these operations of the model:"},
        {Refusal::OwnFault, "NVIDIA should run these operations of the model, and failed to:"}};
    std::string message;
    for (const auto& [kind, heading] : headings)
        if (const std::string list = list_of(refusals, kind); !list.empty())
            message += text(heading, list, "\n");
    if (hetero_helps(model, refusals))
        message += "Compile for HETERO:NVIDIA,CPU to run them on the CPU.";
    OPENVINO_THROW(message);
}

} // namespace ov::nvidia_gpu
