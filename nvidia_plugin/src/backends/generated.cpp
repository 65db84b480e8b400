#include "backends/generated.hpp"

namespace ov::nvidia_gpu {

static bool exceeds_32_bits(const Expr& range) { return range.bounds().low > largest_32_bit_range; }

GeneratedKernel::GeneratedKernel(Program& program, Step step, Generator generator, bool ahead)
    : program_(program), step_(std::move(step)), generator_(std::move(generator)),
      ranges_(index_ranges(step_)), always_64_bits_(any_of(ranges_, exceeds_32_bits)),
      ahead_(ahead) {
    if (ahead)
        add_variant(always_64_bits_);
}

void GeneratedKernel::add_variant(bool index_in_64_bits) const {
    Variant variant{generator_(step_, index_in_64_bits), nullptr};
    for (const auto& [number, on_device] : variant.generated.numbers)
        variant.table_positions.push_back(on_device ? program_.scalars.add({number}) : 0);
    variant.kernel = &program_.kernels->add(variant.generated.source);
    variants_[index_in_64_bits] = std::move(variant);
}

Work GeneratedKernel::bind(Binder& binder) const {
    Evaluator& evaluate = binder.evaluate;
    const bool wide =
        any_of(ranges_, [&](const Expr& range) { return exceeds_32_bits(evaluate(range)); });
    if (!ahead_ || wide != always_64_bits_) {
        const std::lock_guard lock(program_.kernels->late_additions);
        if (!variants_[wide])
            add_variant(wide);
        program_.kernels->build();
    }
    const auto& [generated, kernel, table_positions] = *variants_[wide];
    Launch launch{KernelLaunch{kernel, evaluate(generated.blocks), evaluate(generated.passes)}, {}};
    for (Value buffer : generated.buffers)
        launch.operands.push_back(step_.inputs.count(buffer) ? reads(buffer) : writes(buffer));
    for (size_t k = 0; k < generated.numbers.size(); ++k) {
        const auto& [value, on_device] = generated.numbers[k];
        launch.operands.push_back(on_device ? device_scalar(table_positions[k])
                                            : number(evaluate(value)));
    }
    if (generated.checks_range)
        launch.operands.push_back(number(binder.stream.overflow_flag()));
    if (generated.passes != 1)
        launch.operands = join(launch.operands, {{Operand::Workspace}, number(0)});
    return {{launch}, size_t(evaluate(generated.workspace_bytes))};
}

namespace {

class Generated : public Candidate {
public:
    Generated(Program& program, const Step& step, GeneratedKernel::Generator generator,
              std::vector<Expr> conditions, bool ahead)
        : Candidate("generated"), kernel_(program, step, std::move(generator), ahead),
          conditions_(std::move(conditions)), ahead_(ahead) {}

    std::optional<Work> bind(Binder& binder) const override {
        if (contains(binder.evaluate(conditions_), 0))
            return std::nullopt;
        return kernel_.bind(binder);
    }
    bool reports_overflow() const override { return true; }
    std::optional<Grid> grid() const override {
        return ahead_ ? std::optional(kernel_.grid()) : std::nullopt;
    }

private:
    const GeneratedKernel kernel_;
    const std::vector<Expr> conditions_;
    const bool ahead_;
};

} // namespace

Candidates generated(Program& program, const Step& step, bool ahead) {
    std::vector<std::vector<Schedule>> of_parts;
    size_t most = 0;
    for (const Step& part : join({step}, step.companions)) {
        of_parts.push_back(generic_schedules(part, program.storage, program.gpu));
        most = std::max(most, of_parts.back().size());
    }
    Candidates list;
    for (size_t k = 0; k < most; ++k) {
        const auto schedules =
            each(of_parts, [&](const auto& own) { return own[std::min(k, own.size() - 1)]; });
        const auto generator = [&program, schedules](const Step& own, bool index_in_64_bits) {
            return generate(own, schedules, program.storage, program.scalars, index_in_64_bits);
        };
        std::vector<Expr> conditions;
        if (any_of(schedules, [](const Schedule& one) { return one.is_peeled; }))
            conditions = generator(step, false).assumptions;
        // Such a condition could cease to hold while the binding serves.
        if (any_of(conditions, [&](const Expr& e) { return program.scalars.on_device(e); }))
            continue;
        conditions.push_back(schedules[0].suits);
        list.push_back(std::make_unique<Generated>(program, step, generator, conditions, ahead));
        if (all_of(conditions, [](const Expr& e) { return e == 1; }))
            break;
    }
    return list;
}

} // namespace ov::nvidia_gpu
