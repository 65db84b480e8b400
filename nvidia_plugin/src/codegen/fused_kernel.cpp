#include "codegen/fused_kernel.hpp"

#include "codegen/reductions.hpp"
#include "codegen/tiles.hpp"

namespace ov::nvidia_gpu {
namespace {

Values own_outputs(const Step& step) { return join({step.root}, step.side_outputs); }

void emit_pointwise(Emitter& emitter, const Step& step, const Schedule& schedule) {
    const Dims& dims = step.root.dims();
    const Expr packs = count(dims) / schedule.width;
    const Expr pack =
        emitter.named("pack", text("block * ", schedule.threads, " + threadIdx.x"), packs);
    emitter.block(text("if (pack < ", emitter.index.print(packs), ") "), [&] {
        store_all(emitter, own_outputs(step),
                  unflatten(pack * schedule.width + emitter.element, dims));
    });
    if (!schedule.is_peeled)
        return;
    const std::string lone = text("pack + ", emitter.index.print(packs * (schedule.width - 1)));
    emitter.block(text("else if (", lone, " < ", emitter.index.print(count(dims)), ") "), [&] {
        store_all(emitter, own_outputs(step),
                  unflatten(emitter.named("lone", lone, count(dims)), dims));
    });
}

std::string code_for(KernelWriter& writer, const Step& step, const Schedule& schedule) {
    if (schedule.kind == Schedule::Tiles)
        return tiles(writer, step, schedule);
    return writer.section(step, schedule.width, [&](Emitter& emitter) {
        if (schedule.is_peeled)
            emitter.assume_no_broadcast();
        if (schedule.kind == Schedule::Pointwise)
            emit_pointwise(emitter, step, schedule);
        else
            emit_reductions(writer, emitter, step, schedule);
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
        const std::string code = code_for(writer, part, schedule);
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
