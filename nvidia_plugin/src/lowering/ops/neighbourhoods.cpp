// Adaptive pooling, and the normalisations over an element's neighbours.
#include <cmath>

#include "lowering/builders/sample.hpp"
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

/// The bins of adaptive pooling as [N, output..., tap..., C]. They may differ in size by one.
class Bins {
public:
    explicit Bins(const Op& op) : x_(channels_last(op[0])) {
        const Dims output = op.extents(1), input = part(op[0].dims(), 2);
        require_valid(output.size() == input.size(), "it has ", output.size(), " sizes for ",
                      input.size(), " axes");
        Dims widths;
        for (size_t k = 0; k < input.size(); ++k) {
            const Expr width = input[k] / output[k];
            const bool even = width * output[k] == input[k];
            widths.push_back(even ? width : min(ceil_div(input[k], output[k]) + 1, input[k]));
            if (!even)
                uneven_.push_back(1 + k);
        }
        dims_ = join({x_.dim(0)}, output, widths, Dims{x_.dim(-1)});
        taps_ = axis_range(1 + input.size(), 1 + 2 * input.size());
    }

    Value average() const {
        Value total = sum(widened(read(x_, "$3")), taps_);
        for (size_t axis = 1; axis <= taps_.size(); ++axis)
            total = total / convert(edge(axis, 1) - edge(axis, 0), total.type());
        return finish(rounded_to(total, x_.type()));
    }

    /// With the place of the first maximum in its image.
    Values maximum(Type index_type) const {
        const Dims image = part(x_.dims(), 1, x_.rank() - 1);
        const Value places = formula(x_.graph(), x_.dims(), flatten(indices(image, 1), image));
        const Value candidates = read(x_, "$1 - 1"),
                    largest = reduce(Reduce::Max, candidates, taps_);
        const Value matching =
            map("$0 || $1 != $1 ? $2 : highest<i64>()",
                {test(Scalar::Equal, {candidates, largest}), candidates, read(places, "$1 - 1")});
        return {finish(largest), convert(finish(reduce(Reduce::Min, matching, taps_)), index_type)};
    }

private:
    Value number(const Expr& e) const { return formula(x_.graph(), {}, e); }

    /// Where each bin starts, or ends. In a map, as the product may not fit a kernel's index type.
    Value edge(size_t axis, bool end) const {
        return map(
            end ? "(($0 + 1) * $1 + $2 - 1) / $2" : "$0 * $1 / $2",
            {iota(x_.graph(), dims_, axis), number(x_.dim(axis)), number(max(dims_[axis], 1))});
    }

    /// `spare` is the position for a tap that its bin lacks, over the end $1 and the extent $3.
    Value read(Value data, const std::string& spare) const {
        const Coordinates own = indices(dims_);
        Coordinates at{own[0]};
        for (size_t tap : taps_)
            at.push_back(own[at.size()] * dims_[tap] + own[tap]);
        at.push_back(own.back());
        Values positions;
        for (size_t axis : uneven_)
            positions.push_back(
                map("$0 + $2 < $1 ? $0 + $2 : minimum($3, " + spare + ")",
                    {edge(axis, 0), edge(axis, 1), iota(x_.graph(), dims_, taps_[axis - 1]),
                     number(x_.dim(axis))}));
        return gather(data, dims_, at, uneven_, positions);
    }

    Value finish(Value reduced) const { return channels_first(squeeze(reduced, taps_)); }

    Value x_;
    Dims dims_;
    Axes taps_;
    Axes uneven_;
};

Value local_response_norm(const Op& op) {
    const int64_t size = op.integer("size");
    return in_memory_order(op[0], [&](Value x, const Axes& position) {
        const Axes axes = pick(position, op.axes(1, x.rank())), taps = axis_range(0, axes.size());
        const Dims dims = join(Dims(axes.size(), size), x.dims());
        Coordinates at = indices(x.dims(), axes.size());
        Expr inside = 1;
        for (size_t k : taps) {
            at[axes[k]] = at[axes[k]] + Expr::index(k, size) - (size - 1) / 2;
            inside = inside * within(at[axes[k]], x.dim(axes[k]));
        }
        const Value near = widened(view_or(x, dims, at, inside, literal_like(x, 0)));
        const Value energy = squeeze(sum(near * near, taps), taps);
        const Value base =
            energy * (op.real("alpha") / std::pow(size, axes.size())) + op.real("bias");
        return convert(widened(x) / map(Scalar::Power, {base, literal_like(base, op.real("beta"))}),
                       x.type());
    });
}

Value global_response_norm(const Op& op) {
    const Value x = widened(op[0]);
    return convert(x / sqrt(sum(x * x, {1}) + op.real("bias")), op.output_type());
}

const RowGroup rows({
    {"AdaptiveAvgPool", {8}, [](const Op& op) { return Bins(op).average(); }},
    {"AdaptiveMaxPool", {8}, [](const Op& op) { return Bins(op).maximum(op.output_type(1)); }},
    {"GRN", {1}, global_response_norm},
    {"LRN", {1}, local_response_norm},
});

} // namespace
} // namespace ov::nvidia_gpu
