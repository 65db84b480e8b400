// One of our own product kernels, for a range of rows.
#pragma once

#include "backends/generated.hpp"
#include "schedule/products.hpp"

namespace ov::nvidia_gpu {

class OwnCandidate : public Candidate {
public:
    OwnCandidate(Program& program, const Step& step, const ProductSchedule& schedule,
                 int64_t fewest_rows);

    bool prepare(Stream&, Log&) override { return kernel_.compiled().fits; }
    std::optional<Work> bind(Binder& binder) const override;
    bool reports_overflow() const override { return true; }

    /// The same for steps whose race would be.
    std::string problem() const;
    int64_t sample_rows() const { return Evaluator(*schedule.sample)(product.rows); }

    const OwnProduct product;
    const ProductSchedule schedule;

private:
    const std::vector<Expr> conditions_;
    const GeneratedKernel kernel_;
};

} // namespace ov::nvidia_gpu
