#include "backends/generated.hpp"

#include "ir/plain.hpp"

namespace ov::nvidia_gpu {
namespace {

bool exceeds_32_bits(const Expr& range) { return range.bounds().low > largest_32_bit_range; }

} // namespace

FusedOperation::FusedOperation(Program& program, const Step& step)
    : program_(program), step_(step), ranges_(index_ranges(step)),
      always_64_bits_(std::any_of(ranges_.begin(), ranges_.end(), exceeds_32_bits)),
      usual_(make_variant(always_64_bits_)) {}

FusedOperation::Variant FusedOperation::make_variant(bool index_in_64_bits) const {
    FusedKernel generated = generate(step_, program_.storage, program_.live, index_in_64_bits);
    std::vector<size_t> table_positions;
    for (const auto& [number, is_live] : generated.numbers)
        table_positions.push_back(is_live ? program_.live.add({number}) : 0);
    const Kernel& kernel = program_.kernels.add(generated.source);
    return {std::move(generated), &kernel, std::move(table_positions)};
}

const FusedOperation::Variant& FusedOperation::variant_for(Evaluator& evaluate) const {
    if (always_64_bits_ || std::none_of(ranges_.begin(), ranges_.end(), [&](const Expr& range) {
            return exceeds_32_bits(evaluate(range));
        }))
        return usual_;
    const std::lock_guard lock(program_.kernels.late_additions);
    if (!wide_)
        wide_ = make_variant(true);
    program_.kernels.build();
    return *wide_;
}

Launch FusedOperation::bind(Binder& binder) const {
    const Variant& variant = variant_for(binder.evaluate);
    std::vector<uint64_t> arguments;
    for (Value buffer : variant.generated.buffers)
        arguments.push_back(binder.address(buffer));
    for (size_t k = 0; k < variant.generated.numbers.size(); ++k) {
        const auto& [number, is_live] = variant.generated.numbers[k];
        arguments.push_back(is_live ? binder.live_address(variant.table_positions[k])
                                    : binder.evaluate(number));
    }
    return {
        [kernel = variant.kernel, blocks = binder.evaluate(variant.generated.blocks), arguments,
         stream = binder.stream.get()]() mutable { kernel->launch(blocks, arguments, stream); }};
}

Launch bind_plain_form(Program& program, const Step& step, Binder& binder) {
    const std::lock_guard lock(program.kernels.late_additions);
    const Value product = step.root;
    const Value result =
        program.graph->add(Store{program.storage.of(product), home_of(product->op)},
                           {plain_form(product)}, product.type(), product.dims());
    const FusedOperation operation(program, single_kernel(result, step.inputs));
    program.kernels.build();
    Binder redirected{binder.evaluate,
                      [&](Value v) { return binder.address(v == result ? product : v); },
                      binder.stream};
    return operation.bind(redirected);
}

} // namespace ov::nvidia_gpu
