// An infinity that f16 gave a library's result stays non-finite through further products, until one
// of our kernels reads it and reports it. But a library's activation may turn it into 0.
#include "backends/backends.hpp"
#include "ir/strided.hpp"
#include "passes/epilogues.hpp"

namespace ov::nvidia_gpu {
namespace {

constexpr int threads = 256;

class Searched : public Candidate {
public:
    Searched(Program& program, Value result, Values readers, std::unique_ptr<Candidate> inner)
        : Candidate(inner->name), inner_(std::move(inner)), search_(program, result),
          readers_(std::move(readers)) {}

    bool prepare(Stream& stream, Log& log) override { return inner_->prepare(stream, log); }
    std::optional<Grid> grid() const override { return inner_->grid(); }

    std::optional<Work> bind(Binder& binder) const override {
        std::optional<Work> work = inner_->bind(binder);
        if (work && !all_of(readers_, [&](Value v) { return binder.replaced.count(v); }))
            work->launches.push_back(search_.launch(binder));
        return work;
    }

private:
    const std::unique_ptr<Candidate> inner_;
    const OverflowSearch search_;
    const Values readers_;
};

} // namespace

OverflowSearch::OverflowSearch(Program& program, Value tensor) : tensor_(tensor) {
    // The extents of a slice are multiples of 8.
    while (!divisible(count(tensor.dims()), width_))
        width_ /= 2;
    const auto place = slice_of(tensor->op);
    const auto packs = [&](const Expr& e) { return e.constant_term() / width_; };
    kernel_ = &program.kernels->add(
        {"ops/overflow.cuh", threads, "const f16* tensor, i64 packs, u32* flag",
         text("    find_overflow<", width_, ", ", place ? packs(tensor.dim(-1)) : 1, ", ",
              place ? packs(place->width) : 1, ">(tensor, packs, flag);\n")});
}

Launch OverflowSearch::launch(Binder& binder) const {
    const int64_t packs = binder.evaluate(count(tensor_.dims())) / width_;
    return {KernelLaunch{kernel_, (packs + threads - 1) / threads},
            {reads(tensor_, binder.evaluate(destination_of(tensor_).offset) * 2), number(packs),
             number(binder.stream.overflow_flag())}};
}

ValueMap<Values> read_by_activating_calls(const Graph& graph, const Storage& storage) {
    ValueMap<Values> found;
    for (Value v : graph.live()) {
        if (!v.as<Fusion>())
            continue;
        const LibraryPart call(v.input(0), part(v->inputs, 1), storage);
        for (Value operand : join(v.input(0)->inputs, {call.residual}))
            for (Value writer : operand&& call.activation ? writers_of(base_of(operand)) : Values())
                if (storage.may_overflow(writer))
                    found[writer].push_back(v);
    }
    return found;
}

std::unique_ptr<Candidate> searched_for_overflow(Program& program, Value result,
                                                 const Values& readers,
                                                 std::unique_ptr<Candidate> candidate) {
    return std::make_unique<Searched>(program, result, readers, std::move(candidate));
}

} // namespace ov::nvidia_gpu
