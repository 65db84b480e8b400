#include "codegen/fused_kernel.hpp"

#include "codegen/emitter.hpp"
#include "ir/strided.hpp"

namespace ov::nvidia_gpu {
namespace {

constexpr int pointwise_threads = 128;

struct Grid {
    int threads;
    Expr blocks;
};

/// As many as fill 16 bytes of the narrowest large tensor, if they divide the work.
int choose_lanes(const Step& step, const Storage& storage, const Expr& elements) {
    size_t narrowest = storage.of(step.root).size();
    for (Value input : step.inputs)
        if (typical_count(input.dims()) >= typical_count(step.root.dims()))
            narrowest = std::min(narrowest, storage.of(input).size());
    int lanes = std::min<int>(16 / narrowest, 8);
    while (!divisible(elements, lanes))
        lanes /= 2;
    return lanes;
}

void store_outputs(Emitter& emitter, const Step& step, const Coordinates& at,
                   const std::string& guard) {
    std::vector<Register> results;
    const Values outputs = join({step.root}, step.side_outputs);
    for (Value output : outputs)
        results.push_back(emitter.value(output, at));
    emitter.block(guard, [&] {
        for (size_t k = 0; k < results.size(); ++k)
            emitter.store(outputs[k], at, results[k]);
    });
}

/// Each thread computes the lanes of one pack.
Grid emit_pointwise(Emitter& emitter, const Step& step, int lanes) {
    constexpr int threads = pointwise_threads;
    const Expr packs = count(step.root.dims()) / lanes;
    emitter.line(text("const index_t pack = block * ", threads, " + threadIdx.x;"));
    emitter.line(text("if (pack >= ", emitter.index.print(packs), ") return;"));
    const Expr position = emitter.index.declare("pack", packs) * lanes + emitter.lane;
    store_outputs(emitter, step, unflatten(position, step.root.dims()), "");
    return {threads, ceil_div(packs, threads)};
}

/// A group of threads takes each row. A row of known length that fits a block is read once, a
/// pack to a thread, and stays in registers. Any other is walked once for each reduction.
class RowWriter {
public:
    RowWriter(Emitter& emitter, const Step& step, int lanes)
        : emitter_(emitter), step_(step), lanes_(lanes), packs_(count(step.row) / lanes) {
        const auto known = packs_.constant();
        resident_ = known && *known > 0 && *known <= 1024;
        if (!resident_)
            threads_ = known ? 1024 : 128;
        else if (*known > 32)
            threads_ = (*known + 31) / 32 * 32;
        else
            while (threads_ < *known)
                threads_ *= 2;
    }

    Grid emit() {
        Dims outer = step_.root.dims();
        for (size_t axis : step_.row_axes)
            outer[axis] = 1;
        const Expr rows = count(outer);
        const int rows_per_block = threads_ > 32 ? 1 : 128 / threads_;
        emitter_.line(
            text("if (block * ", rows_per_block, " >= ", emitter_.index.print(rows), ") return;"));
        // Spare threads repeat the last row or pack, since all must reach the shuffles.
        emitter_.line(text("const index_t thread = threadIdx.x % ", threads_, ";"));
        emitter_.line(text("const index_t own_row = block * ", rows_per_block, " + threadIdx.x / ",
                           threads_, ";"));
        emitter_.line(text("const index_t row = minimum<index_t>(own_row, ",
                           emitter_.index.print(rows - 1), ");"));
        if (resident_)
            emitter_.line(text("const index_t pack = minimum<index_t>(thread, ",
                               emitter_.index.print(packs_ - 1), ");"));
        const Coordinates row_at = unflatten(emitter_.index.declare("row", rows), outer);
        const Coordinates along =
            unflatten(emitter_.index.declare("pack", packs_) * lanes_ + emitter_.lane, step_.row);
        const auto within_row = [&](Coordinates at, const Axes& axes) {
            for (size_t k = 0; k < axes.size(); ++k)
                at[axes[k]] = along[k];
            return at;
        };

        const std::string own_pack = resident_ ? "pack == thread" : "true";
        for (const auto& reduction : step_.row_reductions) {
            const Value v = reduction.first;
            const Coordinates at =
                within_row(substitute(reduction.second, row_at), v.as<Reduce>()->axes);
            const Register total = emitter_.start_reduction(v, false);
            over_row([&] {
                const Register term = emitter_.value(v.input(0), at);
                emitter_.block("if (" + own_pack + ") ",
                               [&] { emitter_.accumulate(v, total, term, true); });
            });
            emitter_.share_reduction(v, total, threads_);
        }
        if (step_.row_axes.empty())
            store_outputs(emitter_, step_, row_at, "if (row == own_row && thread == 0) ");
        else
            over_row([&] {
                store_outputs(emitter_, step_, within_row(row_at, step_.row_axes),
                              "if (row == own_row && " + own_pack + ") ");
            });
        return {threads_ * rows_per_block, ceil_div(rows, rows_per_block)};
    }

private:
    void over_row(const std::function<void()>& body) {
        if (resident_)
            return body();
        emitter_.block(text("for (index_t pack = thread; signed_t(pack) < signed_t(",
                            emitter_.index.print(packs_), "); pack += ", threads_, ") "),
                       body);
    }

    Emitter& emitter_;
    const Step& step_;
    const int lanes_;
    const Expr packs_;
    bool resident_;
    int threads_ = 1;
};

} // namespace

std::vector<Expr> index_ranges(const Step& step) {
    std::set<Expr> ranges;
    for (Value v : join(step.all_members(), Values(step.inputs.begin(), step.inputs.end())))
        ranges.insert(count(destination_of(v).dims));
    return {ranges.begin(), ranges.end()};
}

FusedKernel generate(const Step& step, const Storage& storage, const LiveNumbers& live,
                     bool index_in_64_bits) {
    FusedKernel kernel{{"core/reduce.cuh", pointwise_threads, "", ""}, {}, {}, 0};
    std::string& body = kernel.source.body;
    body = text("    using index_t = u", index_in_64_bits ? 64 : 32, ";\n",
                "    using signed_t [[maybe_unused]] = i", index_in_64_bits ? 64 : 32, ";\n",
                "    [[maybe_unused]] index_t block = blockIdx.x;\n");
    std::vector<const Step*> parts{&step};
    for (const Step& companion : step.companions)
        parts.push_back(&companion);

    const auto argument = [&](const Expr& number, bool reads_table) {
        kernel.numbers.push_back({number, reads_table});
        return text(reads_table ? "*" : "", "number", kernel.numbers.size() - 1);
    };
    for (const Step* part : parts) {
        // An empty tensor is never launched, and its coordinates would divide by zero.
        if (count(part->root.dims()) == 0)
            continue;
        const bool in_rows = !part->row_reductions.empty();
        const int lanes =
            choose_lanes(*part, storage, count(in_rows ? part->row : part->root.dims()));
        Emitter emitter(*part, storage, lanes);
        const Grid grid = in_rows ? RowWriter(emitter, *part, lanes).emit()
                                  : emit_pointwise(emitter, *part, lanes);
        kernel.source.threads = grid.threads;
        kernel.blocks = kernel.blocks + grid.blocks;

        // Each part takes the next stretch of blocks.
        const std::string blocks = part == parts.back()        ? ""
                                   : grid.blocks.is_constant() ? text(grid.blocks.constant_term())
                                                               : argument(grid.blocks, false);
        body += blocks.empty() ? "    {\n" : text("    if (block < index_t(", blocks, ")) {\n");
        for (size_t k = 0; k < emitter.buffers().size(); ++k) {
            const Value buffer = emitter.buffers()[k];
            if (!contains(kernel.buffers, buffer))
                kernel.buffers.push_back(buffer);
            body += text("    const auto p", k, " = tensor",
                         std::find(kernel.buffers.begin(), kernel.buffers.end(), buffer) -
                             kernel.buffers.begin(),
                         ";\n");
        }
        for (size_t k = 0; k < emitter.index.arguments().size(); ++k) {
            const Expr& number = emitter.index.arguments()[k];
            body +=
                text("    const i64 n", k, " = ", argument(number, live.is_live(number)), ";\n");
        }
        body += emitter.code();
        body += blocks.empty() ? "    }\n"
                               : text("    return;\n    }\n    block -= index_t(", blocks, ");\n");
    }

    std::string& parameters = kernel.source.parameters;
    for (size_t k = 0; k < kernel.buffers.size(); ++k)
        parameters += text(k ? ", " : "", step.inputs.count(kernel.buffers[k]) ? "const " : "",
                           memory_type(storage.of(kernel.buffers[k])), "* __restrict__ tensor", k);
    for (size_t k = 0; k < kernel.numbers.size(); ++k)
        parameters += text(kernel.numbers[k].is_live ? ", const i64* number" : ", i64 number", k);
    return kernel;
}

} // namespace ov::nvidia_gpu
