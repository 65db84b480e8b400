#include "schedule/shared_launches.hpp"

namespace ov::nvidia_gpu {
namespace {

bool is_pointwise(const Step& step) {
    return !step.root->constant && !is_opaque(step.root) && step.row_reductions.empty();
}

} // namespace

std::vector<Step> with_neighbours_joined(std::vector<Step> steps) {
    constexpr size_t most_parts = 4;
    std::vector<Step> joined;
    std::optional<size_t> open;
    for (Step& step : steps) {
        const auto depends = [&](Value input) {
            const Values made = joined[*open].outputs();
            const Values sources = input.as<Shared>() ? input->inputs : Values{input};
            return input.as<Cache>() ||
                   std::find_first_of(sources.begin(), sources.end(), made.begin(), made.end()) !=
                       sources.end();
        };
        if (step.root->constant) {
            joined.push_back(std::move(step));
        } else if (open && is_pointwise(step) && joined[*open].companions.size() + 1 < most_parts &&
                   joined[*open].inputs.size() + step.inputs.size() <= most_kernel_inputs &&
                   std::none_of(step.inputs.begin(), step.inputs.end(), depends)) {
            Step& host = joined[*open];
            host.inputs.insert(step.inputs.begin(), step.inputs.end());
            host.companions.push_back(std::move(step));
        } else {
            open = is_pointwise(step) ? std::optional(joined.size()) : std::nullopt;
            joined.push_back(std::move(step));
        }
    }
    return joined;
}

} // namespace ov::nvidia_gpu
