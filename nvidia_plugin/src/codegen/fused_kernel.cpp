#include "codegen/fused_kernel.hpp"

#include "codegen/kernel_writer.hpp"

namespace ov::nvidia_gpu {
namespace {

Values own_outputs(const Step& step) { return join({step.root}, step.side_outputs); }

void emit_pointwise(Emitter& emitter, const Step& step, const Schedule& schedule) {
    const Expr packs = count(step.root.dims()) / schedule.width;
    emitter.line(text("const index_t pack = block * ", schedule.threads, " + threadIdx.x;"));
    emitter.line(text("if (pack >= ", emitter.index.print(packs), ") return;"));
    const Expr position = emitter.index.declare("pack", packs) * schedule.width + emitter.element;
    store_all(emitter, own_outputs(step), unflatten(position, step.root.dims()));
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
    const auto over_row = [&](const std::function<void()>& body) {
        if (resident)
            return body();
        emitter.block(text("for (index_t pack = thread; signed_t(pack) < signed_t(",
                           index.print(packs), "); pack += ", schedule.team, ") "),
                      body);
    };

    const RowWalk walk{schedule.team, row_at, along, over_row,
                       resident ? "pack == thread" : "true"};
    walk.reduce(emitter, step);
    if (step.row_axes.empty())
        return store_all(emitter, own_outputs(step), row_at, "if (row == own_row && thread == 0) ");
    over_row([&] {
        store_all(emitter, own_outputs(step), walk.within(row_at, step.row_axes),
                  "if (row == own_row && " + walk.own_pack + ") ");
    });
}

} // namespace

FusedKernel generate(const Step& step, const std::vector<Schedule>& schedules,
                     const Storage& storage, const DeviceScalars& scalars, bool index_in_64_bits) {
    KernelWriter writer(step, storage, scalars, index_in_64_bits);
    std::string body = "    [[maybe_unused]] index_t block = blockIdx.x;\n";
    Expr all_blocks = 0;
    for (size_t position = 0; position < schedules.size(); ++position) {
        const Step& part = position == 0 ? step : step.companions[position - 1];
        const Schedule& schedule = schedules[position];
        // An empty tensor is never launched, and its coordinates would divide by zero.
        if (count(part.root.dims()) == 0)
            continue;
        const std::string code = writer.section(part, schedule.width, [&](Emitter& emitter) {
            (schedule.kind == Schedule::Rows ? emit_rows : emit_pointwise)(emitter, part, schedule);
        });
        all_blocks = all_blocks + schedule.blocks;
        if (position + 1 == schedules.size()) {
            body += "    " + code + "\n";
            break;
        }
        // Each part takes the next stretch of blocks.
        const std::string blocks = "index_t(" + writer.number(schedule.blocks) + ")";
        body += text("    if (block < ", blocks, ") {\n    ", code,
                     "\n    return;\n    }\n    block -= ", blocks, ";\n");
    }
    return writer.finish({"core/reduce.cuh", schedules[0].threads, "", body}, all_blocks);
}

} // namespace ov::nvidia_gpu
