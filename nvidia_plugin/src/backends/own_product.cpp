#include "backends/own_product.hpp"

#include "backends/backends.hpp"

namespace ov::nvidia_gpu {

static const char* name_of(const OwnProduct& product, const ProductSchedule& schedule) {
    if (schedule.kind == ProductSchedule::Vector)
        return product.packed ? "packed_matmul" : "vector_product";
    return schedule.kind == ProductSchedule::Tiles ? "tiled_product" : "grouped_convolution";
}

OwnCandidate::OwnCandidate(Program& program, const Step& step, const ProductSchedule& schedule,
                           int64_t fewest_rows)
    : Candidate(name_of(step.fused->product, schedule)), product(step.fused->product),
      schedule(schedule), conditions_(join(step.fused->conditions,
                                           {at_least(product.rows, fewest_rows),
                                            at_least(schedule.most_rows, product.rows),
                                            at_least(count(product.anchor.input(0).dims()), 1)})),
      kernel_(program, step, [&program, schedule](const Step& own, bool index_in_64_bits) {
          return generate(own, schedule, program.storage, program.scalars, index_in_64_bits);
      }) {}

std::optional<Work> OwnCandidate::bind(Binder& binder) const {
    if (contains(binder.evaluate(conditions_), 0))
        return std::nullopt;
    return Work{{kernel_.launch(binder)}};
}

std::string OwnCandidate::problem() const {
    return text(kernel_.compiled().name, ' ', schedule.most_rows);
}

Candidates own_products(Program& program, const Step& step) {
    Candidates list;
    int64_t fewest_rows = 1;
    for (const ProductSchedule& schedule : step.fused->schedules) {
        list.push_back(std::make_unique<OwnCandidate>(program, step, schedule, fewest_rows));
        fewest_rows = schedule.most_rows + 1;
    }
    return list;
}

} // namespace ov::nvidia_gpu
