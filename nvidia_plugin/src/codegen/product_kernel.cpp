// The functors that kernels/gemm/product.cuh describes, and the call of a kernel with them.
#include "codegen/reductions.hpp"
#include "schedule/products.hpp"

namespace ov::nvidia_gpu {
namespace {

/// The coordinates of a position, each under a name.
Coordinates spread(Emitter& emitter, const std::string& position, const Dims& dims) {
    Coordinates at = unflatten(emitter.index.declare(position, count(dims)), dims);
    for (size_t k = 0; k < at.size(); ++k)
        at[k] = emitter.named(text(position, "_", k), emitter.index.print(at[k]), dims[k]);
    return at;
}

template <class... Rest> std::string listed(const std::string& first, const Rest&... rest) {
    return (first + ... + text(", ", rest));
}

class ProductWriter {
public:
    ProductWriter(const Step& step, const ProductSchedule& schedule, const Storage& storage,
                  KernelWriter& writer)
        : step_(step), fused_(*step.fused), product_(fused_.product), schedule_(schedule),
          storage_(storage), writer_(writer), data_(product_.anchor.input(0)),
          type_(memory_type(product_.type)) {}

    KernelSource source() {
        const ProductSchedule& s = schedule_;
        const std::string shape = listed(type_, product_.columns, product_.taps);
        const std::string dense = listed(shape, product_.channels, fused_.distance, s.rows);
        const auto [header, function, arguments] =
            s.kind == s.Tiles ? std::tuple("tiles", "tiled_product",
                                           listed(dense, s.columns, s.parts, s.step_bytes, s.stages,
                                                  s.split, s.staged ? 0 : s.data_width,
                                                  s.weight_width, s.result_width, s.shared_bytes))
            : s.kind == s.Vector
                ? std::tuple("vector", "vector_product",
                             listed(dense, s.threads, s.team, s.weight_width, s.batch, s.staged))
                : std::tuple("narrow", "narrow_product",
                             listed(shape, product_.channels / product_.groups,
                                    product_.columns / product_.groups, s.result_width, s.rows));
        std::string body = text("    ", function, "<", arguments, ">(", weights(), ", ");
        body += writer_.number(product_.rows) + ",\n";
        body += s.staged ? stage() : data();
        body += ",\n" + finish() + ");\n";
        return {text("gemm/", header, ".cuh"), s.threads, "", body, s.shared_bytes, s.split, true};
    }

private:
    std::string weights() {
        const Value weights = product_.anchor.input(1);
        const auto operand = [&](size_t k) { return writer_.tensor(base_of(weights.input(k))); };
        if (schedule_.kind == ProductSchedule::Narrow)
            return writer_.tensor(base_of(weights));
        const std::string chunks = listed(text(product_.depth()), schedule_.weight_width);
        const auto* op = weights.as<Dequantize>();
        if (!op)
            return text("DenseWeights<", type_, ", ", chunks, ">{",
                        writer_.tensor(base_of(weights)), "}");
        const auto by_group = [&](size_t k) {
            const Dims& dims = weights.input(k).dims();
            return text("ByGroup<",
                        listed(memory_type(storage_.of(weights.input(k))),
                               dims[0] == 1 ? 0 : dims[1].constant_term(), dims[1] != 1),
                        ">");
        };
        if (op->packing.is_real()) {
            const bool has_scales = weights->inputs.size() > Dequantize::Scales;
            return text("WidenedWeights<",
                        listed(memory_type(op->packing.element_type()), op->group,
                               has_scales ? by_group(Dequantize::Scales) : "Unscaled", chunks),
                        ">{", operand(Dequantize::Bytes), ", {",
                        has_scales ? operand(Dequantize::Scales) : "", "}}");
        }
        const bool has_table = weights->inputs.size() > Dequantize::Table;
        std::string code =
            text("PackedWeights<",
                 listed(text(op->packing.bits), op->packing.is_signed, has_table, op->group,
                        by_group(Dequantize::Scales), by_group(Dequantize::ZeroPoints), chunks),
                 ">{", operand(Dequantize::Bytes));
        for (size_t k : {Dequantize::Scales, Dequantize::ZeroPoints})
            code += ", {" + operand(k) + "}";
        return code + (has_table ? ", " + operand(Dequantize::Table) : "") + "}";
    }

    /// The coordinates of the product's row that the kernel calls `row`.
    Coordinates own_row(Emitter& emitter) const {
        return substitute(fused_.row_order, spread(emitter, "row", fused_.row_dims));
    }

    /// Where the data of a row and of `tap` lies in memory. In padding, which `inside` tells, those
    /// are the coordinates of another pixel.
    Coordinates source_of(Emitter& emitter, Coordinates at, const Expr& channel) const {
        Expr inside = 1;
        const auto* op = product_.anchor.as<Convolution>();
        const Dims& filters = product_.anchor.input(1).dims();
        const Coordinates tap = spread(emitter, "tap", part(filters, 1, filters.size() - 1));
        for (size_t k = 0; op && k < tap.size(); ++k) {
            const Expr place = at[1 + k] * op->window.strides[k] +
                               tap[k] * op->window.dilations[k] - op->window.pads_begin[k];
            const Expr within_data = within(place, data_.dim(1 + k));
            inside = inside * within_data;
            at[1 + k] = emitter.named(
                text("pixel_", k),
                text(emitter.index.print(within_data), " ? ", emitter.index.print(place), " : 0"),
                data_.dim(1 + k));
        }
        emitter.line(
            text("[[maybe_unused]] const bool inside = ", emitter.index.print(inside), ";"));
        return in_memory(join(at, {channel}));
    }

    Coordinates in_memory(const Coordinates& at) const {
        return data_.as<View>() ? substitute(data_.as<View>()->at, at) : at;
    }

    std::string data() {
        return "    [&]([[maybe_unused]] index_t row, [[maybe_unused]] index_t tap, "
               "[[maybe_unused]] index_t channel) " +
               writer_.section(step_, 1, [&](Emitter& emitter) {
                   const Coordinates at =
                       source_of(emitter, own_row(emitter),
                                 emitter.index.declare("channel", product_.channels));
                   emitter.line(
                       text("return Located<", type_, ">{",
                            emitter.address(base_of(data_), flatten(at, base_of(data_).dims())),
                            ", inside};"));
               });
    }

    std::string stage() {
        const int width = schedule_.data_width, team = schedule_.threads / schedule_.rows;
        const int64_t per_tap = product_.channels / width, packs = per_tap * product_.taps;
        const int64_t turns = (packs + team - 1) / team;
        const Value base = base_of(data_);
        const Step step = fused_.prologue.value_or(Step{base, {base}});
        const auto emit = [&](Emitter& emitter) {
            const Coordinates row = own_row(emitter);
            const Expr channel =
                emitter.index.declare("channel_pack", per_tap) * width + emitter.element;
            // Spare threads repeat the last pack, so that no load waits for a branch. Once the
            // loops are unrolled, the compiler keeps the row in registers between them.
            const RowWalk walk = [&](const std::function<void(const RowPlace&)>& body) {
                emitter.line(text("#pragma unroll ", turns <= 12 ? turns : 8));
                emitter.block(text("for (u32 turn = 0; turn < ", turns, "; ++turn) "), [&] {
                    emitter.line(text("const u32 own = turn * ", team,
                                      " + member, pack = minimum(own, ", packs - 1, "u);"));
                    emitter.line(text("[[maybe_unused]] const index_t tap = pack / ", per_tap,
                                      ", channel_pack = pack % ", per_tap, ";"));
                    body({{channel}, "own == pack", true});
                });
            };
            if (!step.row_reductions.empty()) {
                emitter.line("[[maybe_unused]] const index_t tap = 0;");
                const Coordinates row_at = source_of(emitter, row, 0);
                for (const auto& [v, site] : step.row_reductions) {
                    const Register total = emitter.start_reduction(v, false);
                    add_terms(emitter, v, substitute(site, row_at), total, walk);
                    share_in_row(emitter, v, total, team);
                    emitter.give(v, total);
                }
            }
            walk([&](const RowPlace&) {
                const Coordinates at = source_of(emitter, row, channel);
                const std::string pack = emitter.pack(base, emitter.value(base, at));
                store_all(emitter, fused_.prologue_outputs, at, "if (keeps && own == pack) ");
                emitter.line(text("if (own == pack) store(target.at(pack * ", width, "), inside ? ",
                                  pack, " : decltype(", pack, "){});"));
            });
        };
        return "    [&]([[maybe_unused]] index_t row, u32 member, [[maybe_unused]] bool keeps, "
               "auto target) " +
               writer_.section(step, width, emit);
    }

    void emit_part(Emitter& emitter, const EpiloguePart& own) const {
        const int width = schedule_.result_width;
        const Dims& dims = own.step.root.dims();
        const Dims column_dims = pick(dims, own.column_axes);
        Dims pack_dims = column_dims;
        if (!pack_dims.empty())
            pack_dims.back() = pack_dims.back() / width;
        emitter.named("pack", text("(column - ", own.first_column, ") / ", width), 1);
        Coordinates columns = spread(emitter, "pack", pack_dims), at(dims.size());
        if (!columns.empty())
            columns.back() = columns.back() * width + emitter.element;
        const Coordinates rows = spread(emitter, "row", pick(dims, own.row_axes));
        const Axes axes = join(own.row_axes, own.column_axes);
        at = pick(join(rows, columns), inverse(axes));

        const Expr column = flatten(columns, column_dims) + own.first_column;
        emitter.give_by_position(product_.anchor, [&](const Coordinates& site) {
            const Expr shift = site.back() - column;
            OPENVINO_ASSERT(shift == 0 || shift == fused_.distance || shift == -fused_.distance);
            return Register{shift == 0 ? "products.at" : "partners.at", true};
        });
        store_all(emitter, own.outputs, at);
    }

    std::string finish() {
        std::string code = text("    [&]([[maybe_unused]] index_t row, index_t column, Pack<f32, ",
                                schedule_.result_width,
                                "> products, [[maybe_unused]] decltype(products) partners) {\n");
        for (const EpiloguePart& own : fused_.epilogue)
            code += text("    if (column - ", own.first_column, " < ", own.columns, ") ",
                         writer_.section(own.step, schedule_.result_width,
                                         [&](Emitter& emitter) { emit_part(emitter, own); }),
                         "\n");
        return code + "    }";
    }

    const Step& step_;
    const FusedProduct& fused_;
    const OwnProduct& product_;
    const ProductSchedule& schedule_;
    const Storage& storage_;
    KernelWriter& writer_;
    const Value data_;
    const std::string type_;
};

} // namespace

FusedKernel generate(const Step& step, const ProductSchedule& schedule, const Storage& storage,
                     const DeviceScalars& scalars, bool index_in_64_bits) {
    KernelWriter writer(step, storage, scalars, index_in_64_bits);
    return writer.finish(ProductWriter(step, schedule, storage, writer).source(), schedule.blocks);
}

} // namespace ov::nvidia_gpu
