// Times a library's plans against each other.
#include "backends/library.hpp"
#include "backends/trial.hpp"

namespace ov::nvidia_gpu {

std::optional<int> fastest(const std::vector<LibraryPlan>& plans,
                           const std::vector<Operand>& operands, Type type, Binder& binder) {
    if (plans.size() < 2)
        return std::nullopt;
    std::vector<size_t> sizes;
    for (const Operand& operand : operands)
        sizes.push_back(operand.tensor
                            ? binder.evaluate(count(destination_of(operand.tensor).dims)) *
                                  type.size()
                            : 0);
    // The library's workspace follows any unpacked weights.
    const size_t start = operands[LibraryPlan::Workspace].value;
    for (const LibraryPlan& plan : plans)
        sizes[LibraryPlan::Workspace] =
            std::max(sizes[LibraryPlan::Workspace], start + plan.workspace_bytes);
    const Placement places = place_in_sequence(sizes);
    cuda::Buffer scratch;
    if (!scratch.try_reserve(places.bytes))
        return std::nullopt;
    std::vector<uint64_t> addresses;
    for (size_t k = 0; k < sizes.size(); ++k)
        addresses.push_back(sizes[k] ? scratch.address() + places.offsets[k] + operands[k].value
                                     : 0);

    Stream& stream = binder.stream;
    const auto times = each(plans, [&](const LibraryPlan& plan) {
        constexpr int repeats = 2;
        try {
            // A library loads its kernels in the first run.
            stream.finish([&] { plan.run(addresses); });
            return time_on(stream, true, [&] {
                for (int k = 0; k < repeats; ++k)
                    plan.run(addresses);
            });
        } catch (const Declined&) {
            return INFINITY;
        }
    });
    return std::min_element(times.begin(), times.end()) - times.begin();
}

} // namespace ov::nvidia_gpu
