// ROIPooling and its position-sensitive forms. Positions are values over [..., region, row, column,
// channel], with extent 1 where they do not vary.
#include "lowering/ops/detection/regions.hpp"
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

/// Sides are 0 for x and 1 for y.
class Regions {
public:
    Regions(const Op& op, const Expr& rows, const Expr& columns, const Expr& channels)
        : dims{op[1].dim(0), rows, columns, channels}, op_(op), table_(region_table(op, 1, 5)) {}

    Value start(int side) const { return number(1 + side); }
    Value end(int side) const { return number(3 + side); }
    const Expr& bins(int side) const { return dims[2 - side]; }
    Value bin(int side) const { return convert(iota(op_.graph, dims, 2 - side), table_.type()); }
    Value real(const Expr& e) const { return scalar(op_.graph, table_.type(), e); }
    Value last_pixel(int side) const { return real(op_[0].dim(3 - side) - 1); }

    /// The bins' points, evenly from one fraction of the image to another.
    Value spread(int side, Value from, Value to) const {
        if (bins(side) == 1)
            return (from + to) / 2 * last_pixel(side);
        return map("($0 == 1 ? $2 : $1 + ($2 - $1) * $0) * $3",
                   {map("$0 / $1", {bin(side), real(bins(side) - 1)}), from, to, last_pixel(side)});
    }

    /// `edge(side, k)` is where a bin starts for k = 0, and ends for k = 1.
    template <class Edge> Value pool(const char* function, Edge edge) const {
        Values edges;
        for (int k : {0, 1})
            for (int side : {0, 1})
                edges.push_back(
                    broadcast(convert(edge(side, k), element::i64), join(part(dims, 0, 3), {1})));
        return pool_with(function, op_[0], component(table_, 0), concat(edges, 3), dims);
    }

    /// Bilinear samples over `wide`, which ends in `dims`.
    Value read(const Dims& wide, const Expr& channel, Value x, Value y) const {
        const Value images = channels_last(op_[0]), owner = convert(number(0), element::i64);
        const Value values = sample(images, wide, {0, 0, 0, channel}, {0, 1, 2}, {owner, y, x},
                                    {Filter::Linear}, Border::Repeat);
        return map("u64($0) < u64($1) ? $2 : $T(0)",
                   {owner, formula(op_.graph, {}, images.dim(0)), values});
    }

    Value finish(Value v) const {
        return channels_first(convert(reshape(v, dims), op_.output_type()));
    }

    const Dims dims;

private:
    Value number(int k) const { return unsqueeze(component(table_, k), {1, 2, 3}); }

    const Op& op_;
    const Value table_;
};

Value rounded(Value x) { return map("round($0)", {x}); }
Value outward(Value x, bool up) { return map(up ? Scalar::Ceil : Scalar::Floor, {x}); }

Value roi_pooling(const Op& op) {
    const Regions regions(op, op.integer("pooled_h"), op.integer("pooled_w"), op[0].dim(1));
    if (op.choice("method") == "max")
        return regions.pool("pool_regions<true>", [&](int side, int k) {
            const double scale = op.real("spatial_scale");
            const Value start = rounded(regions.start(side) * scale);
            const Value size =
                maximum(rounded(regions.end(side) * scale) - start + 1, literal_like(start, 1));
            return start +
                   outward((regions.bin(side) + k) * (size / regions.real(regions.bins(side))), k);
        });
    const auto point = [&](int side) {
        return regions.spread(side, regions.start(side), regions.end(side));
    };
    return regions.finish(
        map("$0 >= 0 && $0 <= $1 && $2 >= 0 && $2 <= $3 ? $4 : $T(0)",
            {point(0), regions.last_pixel(0), point(1), regions.last_pixel(1),
             regions.read(regions.dims, indices(regions.dims)[3], point(0), point(1))}));
}

/// Regions whose every bin, or part, has channels of its own.
struct Sensitive : Regions {
    Sensitive(const Op& op, const Expr& channels_for_each)
        : Regions(op, op.integer("group_size"), op.integer("group_size"), op.integer("output_dim")),
          wide(join({op.integer("spatial_bins_y"), op.integer("spatial_bins_x")}, dims)),
          own(indices(wide)) {
        op.graph.require_equal(op[0].dim(1), dims[3] * channels_for_each,
                               "the data has {} channels and not {}");
    }

    const Expr& parts(int side) const { return wide[1 - side]; }
    /// The share of the whole that lies before each part.
    Value before_part(int side) const {
        const Value whole = real(parts(side));
        return convert(iota(whole.graph(), wide, 1 - side), whole.type()) / whole;
    }

    /// [part in y, part in x, region, row, column, channel]
    const Dims wide;
    const Coordinates own;
};

Expr bin_count(const Op& op) { return Expr(op.integer("group_size")) * op.integer("group_size"); }

Value psroi_pooling(const Op& op) {
    const double scale = op.real("spatial_scale");
    if (op.choice("mode") == "average") {
        const Sensitive regions(op, bin_count(op));
        return regions.pool("pool_regions<false>", [&](int side, int k) {
            const Value start = rounded(regions.start(side)) * scale;
            const Value size = (rounded(regions.end(side)) + 1) * scale - start;
            return outward(
                start + (regions.bin(side) + k) * (size / regions.real(regions.bins(side))), k);
        });
    }
    const Expr parts = Expr(op.integer("spatial_bins_x")) * op.integer("spatial_bins_y");
    const Sensitive regions(op, parts);
    const auto point = [&](int side) {
        const Value size = (regions.end(side) - regions.start(side)) * scale;
        const Value from = regions.start(side) * scale + size * regions.before_part(side);
        return regions.spread(side, from, from + size / regions.real(regions.parts(side)));
    };
    const Expr channel = flatten(pick(regions.own, {0, 1, 5}), pick(regions.wide, {0, 1, 5}));
    const Value terms = map("$0 < $1 + 1 && $2 < $3 + 1 ? $4 : $T(0)",
                            {point(0), regions.last_pixel(0), point(1), regions.last_pixel(1),
                             regions.read(regions.wide, channel, point(0), point(1))});
    return regions.finish(mean(terms, {0, 1}));
}

/// How far each bin moves along one side, as a share of its region.
Value bin_offsets(const Op& op, const Dims& dims, int side) {
    const Value offsets = op[2];
    const Expr classes = offsets.dim(1) / 2, parts = op.integer("part_size");
    op.graph.require(equal(offsets.dim(0), dims[0]) * at_least(classes, 1) *
                         equal(dims[3] % classes, 0) * equal(offsets.dim(2), parts) *
                         equal(offsets.dim(3), parts),
                     "offsets of shape [{}, {}, {}, {}] do not fit the regions", offsets.dims());
    const Coordinates own = indices(dims);
    const Coordinates at{own[0], own[3] / (dims[3] / classes) * 2 + side, own[1] * parts / dims[1],
                         own[2] * parts / dims[2]};
    return view(widened(offsets), dims, at) * op.real("trans_std");
}

Value deformable_psroi_pooling(const Op& op) {
    const Sensitive regions(op, bin_count(op));
    const auto point = [&](int side) {
        const double scale = op.real("spatial_scale");
        const Value start = rounded(regions.start(side)) * scale - 0.5;
        const Value size = maximum((rounded(regions.end(side)) + 1) * scale - 0.5 - start,
                                   literal_like(start, 0.1));
        const Value moved = op.has(2) ? start + bin_offsets(op, regions.dims, side) * size : start;
        return moved + (regions.bin(side) + regions.before_part(side)) *
                           (size / regions.real(regions.bins(side)));
    };
    const Value counts =
        broadcast(map("$0 >= -0.5f && $0 <= $1 + 0.5f && $2 >= -0.5f && $2 <= $3 + 0.5f",
                      {point(0), regions.last_pixel(0), point(1), regions.last_pixel(1)}),
                  regions.wide);
    const Expr channel = flatten(pick(regions.own, {5, 3, 4}), pick(regions.wide, {5, 3, 4}));
    const Value total =
        weighted_sum(regions.read(regions.wide, channel, point(0), point(1)), {counts}, 2);
    return regions.finish(total / maximum(sum(counts, {0, 1}), literal_like(counts, 1)));
}

const RowGroup rows({
    {"DeformablePSROIPooling", {1}, deformable_psroi_pooling},
    {"PSROIPooling", {1}, psroi_pooling},
    {"ROIPooling", {2}, roi_pooling},
});

} // namespace
} // namespace ov::nvidia_gpu
