#include "codegen/fused_kernel.hpp"

#include "codegen/emitter.hpp"
#include "ir/strided.hpp"
#include "passes/epilogues.hpp"

namespace ov::nvidia_gpu {
namespace {

void store_outputs(Emitter& emitter, const Step& step, const Coordinates& at,
                   const std::string& guard) {
    const Values outputs = join({step.root}, step.side_outputs);
    const auto results = each(outputs, [&](Value output) { return emitter.value(output, at); });
    emitter.block(guard, [&] {
        for (size_t k = 0; k < results.size(); ++k)
            emitter.store(outputs[k], at, results[k]);
    });
}

void emit_pointwise(Emitter& emitter, const Step& step, const Schedule& schedule) {
    const Expr packs = count(step.root.dims()) / schedule.width;
    emitter.line(text("const index_t pack = block * ", schedule.threads, " + threadIdx.x;"));
    emitter.line(text("if (pack >= ", emitter.index.print(packs), ") return;"));
    const Expr position = emitter.index.declare("pack", packs) * schedule.width + emitter.element;
    store_outputs(emitter, step, unflatten(position, step.root.dims()), "");
}

/// A row with a thread for each pack is read once, and stays in registers. Any other is walked once
/// for each reduction.
void emit_rows(Emitter& emitter, const Step& step, const Schedule& schedule) {
    IndexPrinter& index = emitter.index;
    const Dims outer = row_positions(step);
    const Expr rows = count(outer), packs = count(step.row) / schedule.width;
    const bool resident = packs.is_constant() && within(packs - 1, schedule.team) == 1;
    const std::string first_row = text("block * ", schedule.threads / schedule.team);
    emitter.line(text("if (", first_row, " >= ", index.print(rows), ") return;"));
    // Spare threads repeat the last row or pack, since all must reach the shuffles.
    emitter.line(text("const index_t thread = threadIdx.x % ", schedule.team, ";"));
    emitter.line(
        text("const index_t own_row = ", first_row, " + threadIdx.x / ", schedule.team, ";"));
    emitter.line(
        text("const index_t row = minimum<index_t>(own_row, ", index.print(rows - 1), ");"));
    if (resident)
        emitter.line(
            text("const index_t pack = minimum<index_t>(thread, ", index.print(packs - 1), ");"));
    const Coordinates row_at = unflatten(index.declare("row", rows), outer);
    const Coordinates along =
        unflatten(index.declare("pack", packs) * schedule.width + emitter.element, step.row);
    const auto within_row = [&](Coordinates at, const Axes& axes) {
        for (size_t k = 0; k < axes.size(); ++k)
            at[axes[k]] = along[k];
        return at;
    };
    const auto over_row = [&](const std::function<void()>& body) {
        if (resident)
            return body();
        emitter.block(text("for (index_t pack = thread; signed_t(pack) < signed_t(",
                           index.print(packs), "); pack += ", schedule.team, ") "),
                      body);
    };

    const std::string own_pack = resident ? "pack == thread" : "true";
    for (const auto& reduction : step.row_reductions) {
        const Value v = reduction.first;
        const Coordinates at =
            within_row(substitute(reduction.second, row_at), v.as<Reduce>()->axes);
        const Register total = emitter.start_reduction(v, false);
        over_row([&] {
            const Register term = emitter.value(v.input(0), at);
            emitter.block("if (" + own_pack + ") ",
                          [&] { emitter.accumulate(v, total, term, true); });
        });
        emitter.share_reduction(v, total, schedule.team);
    }
    if (step.row_axes.empty())
        return store_outputs(emitter, step, row_at, "if (row == own_row && thread == 0) ");
    over_row([&] {
        store_outputs(emitter, step, within_row(row_at, step.row_axes),
                      "if (row == own_row && " + own_pack + ") ");
    });
}

/// Calls kernels/gemm/packed_matmul.cuh, with the epilogue and the store as its functor.
void emit_columns(Emitter& emitter, const Step& step, const Schedule& schedule) {
    const Value x = step.anchor.input(0), weights = step.anchor.input(1);
    const Matrices data = as_matrices(x, true).value();
    const auto& [packing, group] = *weights.as<Dequantize>();
    const bool has_table = weights->inputs.size() > Dequantize::Table;
    const auto address = [&](size_t k) { return emitter.pointer(base_of(weights.input(k))); };
    const auto by_group = [&](size_t k) {
        const Dims& dims = weights.input(k).dims();
        return text("by_group<", dims[0] == 1 ? 0 : dims[1].constant_term(), ", ", dims[1] != 1,
                    ">(", address(k), "), ");
    };
    const std::string call =
        text("packed_matmul<", packing.bits, ", ", packing.is_signed, ", ", has_table, ", ",
             weights.dim(1).constant_term(), ", ", group, ", ", schedule.width, ", ", schedule.team,
             ", ", data.rows.constant().value_or(most_rows_of_own_kernel), ", ", columns_per_team,
             ">(", emitter.pointer(base_of(x)), " + ", emitter.index.print_number(data.offset),
             ", ", emitter.index.print_number(data.leading), ", ",
             emitter.index.print_number(data.rows), ", ", weights.dim(0).constant_term(), ", ",
             address(Dequantize::Bytes), ", ", has_table ? address(Dequantize::Table) : "nullptr",
             ", ", by_group(Dequantize::Scales), by_group(Dequantize::ZeroPoints));
    emitter.block(
        call + "[&]([[maybe_unused]] index_t row, [[maybe_unused]] index_t column, f32 product) ",
        [&] {
            const Dims& dims = step.root.dims();
            emitter.give(step.anchor, {emitter.checked(step.anchor, "product")});
            store_outputs(emitter, step,
                          join(unflatten(emitter.index.declare("row", data.rows),
                                         part(dims, 0, dims.size() - 1)),
                               {emitter.index.declare("column", dims.back())}),
                          "");
        });
    emitter.line(");");
}

} // namespace

FusedKernel generate(const Step& step, const std::vector<Schedule>& schedules,
                     const Storage& storage, const DeviceScalars& scalars, bool index_in_64_bits) {
    const bool is_product = schedules[0].kind == Schedule::Columns;
    FusedKernel kernel{
        {is_product ? "gemm/packed_matmul.cuh" : "core/reduce.cuh", schedules[0].threads, "", ""},
        {},
        {},
        0};
    std::string& body = kernel.source.body;
    body = text("    using index_t = u", index_in_64_bits ? 64 : 32, ";\n",
                "    using signed_t [[maybe_unused]] = i", index_in_64_bits ? 64 : 32, ";\n",
                "    [[maybe_unused]] index_t block = blockIdx.x;\n");
    const auto argument = [&](const Expr& number, bool reads_table) {
        kernel.numbers.push_back({number, reads_table});
        return text(reads_table ? "*" : "", "number", kernel.numbers.size() - 1);
    };
    for (size_t position = 0; position < schedules.size(); ++position) {
        const Step& part = position == 0 ? step : step.companions[position - 1];
        const Schedule& schedule = schedules[position];
        // An empty tensor is never launched, and its coordinates would divide by zero.
        if (count(part.root.dims()) == 0)
            continue;
        Emitter emitter(part, storage, is_product ? 1 : schedule.width);
        (is_product                        ? emit_columns
         : schedule.kind == Schedule::Rows ? emit_rows
                                           : emit_pointwise)(emitter, part, schedule);
        kernel.blocks = kernel.blocks + schedule.blocks;

        // Each part takes the next stretch of blocks.
        const std::string blocks = position + 1 == schedules.size() ? ""
                                   : schedule.blocks.is_constant()
                                       ? text(schedule.blocks.constant_term())
                                       : argument(schedule.blocks, false);
        body += blocks.empty() ? "    {\n" : text("    if (block < index_t(", blocks, ")) {\n");
        for (size_t k = 0; k < emitter.buffers().size(); ++k)
            body += text("    const auto p", k, " = tensor",
                         intern(kernel.buffers, emitter.buffers()[k]), ";\n");
        for (size_t k = 0; k < emitter.index.arguments().size(); ++k) {
            const Expr& number = emitter.index.arguments()[k];
            body += text("    const i64 n", k, " = ", argument(number, scalars.on_device(number)),
                         ";\n");
        }
        kernel.checks_range |= emitter.checks_range();
        body += emitter.checks_range() ? "    bool overflowed = false;\n" + emitter.code() +
                                             "    report_overflow(overflowed, flag);\n"
                                       : emitter.code();
        body += blocks.empty() ? "    }\n"
                               : text("    return;\n    }\n    block -= index_t(", blocks, ");\n");
    }

    std::string& parameters = kernel.source.parameters;
    for (size_t k = 0; k < kernel.buffers.size(); ++k)
        parameters += text(k ? ", " : "", step.inputs.count(kernel.buffers[k]) ? "const " : "",
                           memory_type(storage.of(kernel.buffers[k])), "* __restrict__ tensor", k);
    for (size_t k = 0; k < kernel.numbers.size(); ++k)
        parameters += text(kernel.numbers[k].on_device ? ", const i64* number" : ", i64 number", k);
    parameters += kernel.checks_range ? ", u32* flag" : "";
    return kernel;
}

} // namespace ov::nvidia_gpu
