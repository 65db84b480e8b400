// Our own product kernels, each for a range of rows.
#include "backends/backends.hpp"
#include "backends/contender.hpp"
#include "backends/generated.hpp"
#include "schedule/products.hpp"

namespace ov::nvidia_gpu {
namespace {

const char* name_of(const OwnProduct& product, const ProductSchedule& schedule) {
    if (schedule.kind == ProductSchedule::Vector)
        return product.packed ? "packed_matmul" : "vector_product";
    return schedule.kind == ProductSchedule::Tiles ? "tiled_product" : "narrow_product";
}

std::vector<Expr> conditions_for(const FusedProduct& fused, int64_t fewest_rows,
                                 int64_t most_rows) {
    const OwnProduct& product = fused.product;
    return join(fused.conditions,
                {at_least(product.rows, fewest_rows), at_least(most_rows, product.rows),
                 at_least(count(product.anchor.input(0).dims()), 1)});
}

class OwnCandidate : public Contender {
public:
    OwnCandidate(Program& program, const Step& step, const ProductSchedule& schedule,
                 int64_t fewest_rows)
        : Contender(name_of(step.fused->product, schedule)),
          conditions_(conditions_for(*step.fused, fewest_rows, schedule.most_rows)),
          kernel_(program, step, [&program, schedule](const Step& own, bool index_in_64_bits) {
              return generate(own, schedule, program.storage, program.scalars, index_in_64_bits);
          }) {
        constexpr double where_libraries_win = 1e9;
        const OwnProduct& product = step.fused->product;
        sample = schedule.sample;
        if (!product.rows.is_constant())
            range = text(" for up to ", schedule.most_rows, " rows");
        is_promising = schedule.kind != ProductSchedule::Tiles || step.fused->takes_in_others ||
                       product.operations(Evaluator(*sample)(product.rows)) <= where_libraries_win;
        // Without it, each token would unpack all the weights.
        is_needed = product.packed && schedule.kind == ProductSchedule::Vector;
    }

    bool prepare(Stream&, Log&) override { return kernel_.compiled().fits; }
    bool reports_overflow() const override { return true; }
    std::optional<Grid> grid() const override { return kernel_.grid(); }
    std::string problem() const override { return kernel_.compiled().name + range; }

    std::optional<Work> bind(Binder& binder) const override {
        if (contains(binder.evaluate(conditions_), 0))
            return std::nullopt;
        return kernel_.bind(binder);
    }

private:
    const std::vector<Expr> conditions_;
    const GeneratedKernel kernel_;
};

} // namespace

Candidates own_products(Program& program, const Step& step) {
    Candidates list;
    // Such a condition could cease to hold while the binding serves.
    if (any_of(step.fused->conditions, [&](const Expr& e) { return program.scalars.on_device(e); }))
        return list;
    int64_t fewest_rows = 1;
    for (const ProductSchedule& schedule : step.fused->schedules) {
        list.push_back(std::make_unique<OwnCandidate>(program, step, schedule, fewest_rows));
        fewest_rows = schedule.most_rows + 1;
    }
    return list;
}

} // namespace ov::nvidia_gpu
