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

Launch GeneratedKernel::launch(Binder& binder) const {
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
    Launch launch{KernelLaunch{kernel, evaluate(generated.blocks)}, {}};
    for (Value buffer : generated.buffers)
        launch.operands.push_back(step_.inputs.count(buffer) ? reads(buffer) : writes(buffer));
    for (size_t k = 0; k < generated.numbers.size(); ++k) {
        const auto& [value, on_device] = generated.numbers[k];
        launch.operands.push_back(on_device ? device_scalar(table_positions[k])
                                            : number(evaluate(value)));
    }
    if (generated.checks_range)
        launch.operands.push_back(number(binder.stream.overflow_flag()));
    return launch;
}

std::unique_ptr<GeneratedKernel> generic_kernel(Program& program, const Step& step, bool ahead) {
    std::vector<Schedule> schedules{generic_schedule(step, program.storage)};
    for (const Step& companion : step.companions)
        schedules.push_back(generic_schedule(companion, program.storage));
    const auto generator = [&program, schedules](const Step& own, bool index_in_64_bits) {
        return generate(own, schedules, program.storage, program.scalars, index_in_64_bits);
    };
    return std::make_unique<GeneratedKernel>(program, step, generator, ahead);
}

} // namespace ov::nvidia_gpu
