#include "schedule/samples.hpp"

namespace ov::nvidia_gpu {
namespace {

/// The first axis of each input has the batch, and any other the length. Caches are empty.
Sample sample_with(const Graph& graph, int64_t batch, int64_t length) {
    Sample sample(graph.symbol_count, length);
    for (const Terminal& input : graph.segments[0].inputs)
        if (!input.dims.empty() && !input.dims[0].is_constant())
            sample[input.dims[0].atom()->id] = batch;
    if (!graph.caches.list.empty()) {
        sample[graph.caches.past.atom()->id] = 0;
        sample[graph.caches.capacity.atom()->id] = Evaluator(sample)(graph.caches.added);
    }
    return sample;
}

bool is_accepted(const Graph& graph, const Sample& sample) {
    constexpr double most_elements = 1 << 26;
    Evaluator evaluate(sample);
    return all_of(graph.segments[0].requirements,
                  [&](const Requirement& requirement) { return evaluate(requirement.holds); }) &&
           all_of(graph.segments[0].inputs, [&](const Terminal& input) {
               return is_static(input.dims) ||
                      typical_count(each(evaluate(input.dims),
                                         [](int64_t n) { return Expr(n); })) <= most_elements;
           });
}

} // namespace

std::vector<Sample> samples_of(const Graph& graph, int64_t image_side) {
    size_t rank = 0, lengths = 0;
    for (const Terminal& input : graph.segments[0].inputs) {
        const auto is_dynamic = [](const Expr& extent) { return !extent.is_constant(); };
        rank = std::max(rank, input.dims.size());
        if (!input.dims.empty())
            lengths = std::max(lengths, those(part(input.dims, 1), is_dynamic).size());
    }
    // One image or volume, or else one token, a few sequences of one, and a sentence.
    using Sizes = std::vector<std::pair<int64_t, int64_t>>;
    const Sizes sizes = rank >= 4 && graph.caches.list.empty()
                            ? Sizes{{1, lengths <= 2   ? image_side
                                        : lengths == 3 ? image_side / 7
                                                       : 4}}
                            : Sizes{{1, 1}, {8, 1}, {lengths != 0 || rank > 2 ? 1 : 128, 128}};
    std::vector<Sample> samples;
    for (const auto& [batch, length] : sizes)
        if (const Sample sample = sample_with(graph, batch, length); is_accepted(graph, sample))
            intern(samples, sample);
    return samples;
}

} // namespace ov::nvidia_gpu
