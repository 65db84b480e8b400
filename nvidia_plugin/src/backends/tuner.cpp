// Times a library's plans against each other.
#include "backends/library.hpp"

namespace ov::nvidia_gpu {

/// Under a graph where possible, since at small sizes launching takes longer than the kernels.
static float time_plan(const LibraryPlan& plan, const std::vector<uint64_t>& addresses,
                       Stream& stream) {
    constexpr int repeats = 4;
    const auto enqueue = [&] {
        for (int k = 0; k < repeats; ++k)
            plan.run(addresses);
    };
    plan.run(addresses);
    const auto graph = cuda::capture(stream.get(), enqueue).graph;
    const auto start = cuda::make_event(), end = cuda::make_event();
    float best = INFINITY;
    for (int round = 0; round < 2; ++round) {
        CUDA_CALL(cuEventRecord, start.get(), stream.get());
        graph ? CUDA_CALL(cuGraphLaunch, graph.get(), stream.get()) : enqueue();
        CUDA_CALL(cuEventRecord, end.get(), stream.get());
        stream.wait();
        best = std::min(best, cuda::milliseconds_between(start.get(), end.get()));
    }
    return best;
}

size_t fastest(const std::vector<LibraryPlan>& plans, const std::vector<Operand>& operands,
               Type type, Binder& binder) {
    std::vector<size_t> sizes;
    for (const Operand& operand : operands)
        sizes.push_back(operand.tensor
                            ? binder.evaluate(count(destination_of(operand.tensor).dims)) *
                                  type.size()
                            : 0);
    // The library's workspace follows the step's temporaries.
    const size_t start = operands[LibraryPlan::Workspace].value;
    for (const LibraryPlan& plan : plans)
        sizes[LibraryPlan::Workspace] =
            std::max(sizes[LibraryPlan::Workspace], start + plan.workspace_bytes);
    const Placement places = place_in_sequence(sizes);
    cuda::Buffer scratch;
    scratch.reserve(places.bytes);
    std::vector<uint64_t> addresses;
    for (size_t k = 0; k < sizes.size(); ++k)
        addresses.push_back(sizes[k] ? scratch.address() + places.offsets[k] + operands[k].value
                                     : 0);

    std::vector<float> times;
    binder.stream.finish([&] {
        for (const LibraryPlan& plan : plans)
            try {
                times.push_back(time_plan(plan, addresses, binder.stream));
            } catch (const Declined&) {
                times.push_back(INFINITY);
            }
    });
    return std::min_element(times.begin(), times.end()) - times.begin();
}

} // namespace ov::nvidia_gpu
