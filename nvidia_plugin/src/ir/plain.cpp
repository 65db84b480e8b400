
#include "ir/arithmetic.hpp"
#include "ir/bits.hpp"

namespace ov::nvidia_gpu {
namespace {

Value plain_matmul(Value v) {
    const Value a = v.input(0), b = v.input(1);
    const Dims dims = join(v.dims(), {a.dim(-1)});
    const Coordinates own = indices(dims);
    const size_t rank = v.rank();
    const Value rows = view(a, dims, join(part(own, 0, rank - 1), {own[rank]}));
    const Value columns = view(b, dims, join(part(own, 0, b.rank() - 2), part(own, rank - 1)));
    return squeeze(sum(rows * columns, {rank}), {rank});
}

Value plain_convolution(Value v, const Convolution& op) {
    const Value x = v.input(0), filters = v.input(1);
    const size_t rank = v.rank(), spatial = rank - 2;
    const Expr filters_per_group = filters.dim(0) / op.groups;
    const Expr summed = op.transposed ? filters_per_group : filters.dim(-1);
    // [N, output..., kernel..., summed channel, output channel]
    const Dims dims = join(part(v.dims(), 0, rank - 1), part(filters.dims(), 1, rank - 1),
                           Dims{summed, v.dim(-1)});
    const Coordinates own = indices(dims);
    const Expr &channel = own[dims.size() - 2], &produced = own.back();
    const Expr produced_per_group = v.dim(-1) / op.groups;
    const Expr read = produced / produced_per_group * summed + channel;

    Coordinates at{own[0]}, tap;
    Expr inside = 1;
    for (size_t k = 0; k < spatial; ++k) {
        tap.push_back(own[rank - 1 + k]);
        const Expr offset = tap[k] * op.window.dilations[k] - op.window.pads_begin[k];
        const int64_t stride = op.window.strides[k];
        if (op.transposed) {
            const Expr spread = own[1 + k] - offset, clamped = max(spread, 0);
            at.push_back(clamped / stride);
            inside = inside * at_least(spread, 0) * less(clamped % stride, 1);
        } else {
            at.push_back(own[1 + k] * stride + offset);
        }
        inside = inside * within(at.back(), x.dim(1 + k));
    }
    at.push_back(read);
    const Coordinates filter_at = op.transposed
                                      ? join({read}, tap, Dims{produced % produced_per_group})
                                      : join({produced}, tap, Dims{channel});
    const Axes axes = axis_range(rank - 1, dims.size() - 1);
    const Value data = view_or(x, dims, at, inside, literal_like(x, 0));
    return squeeze(sum(data * view(filters, dims, filter_at), axes), axes);
}

Value plain_contraction(Value v, const Contraction& op) {
    std::vector<int32_t> modes = op.result_modes;
    Dims dims = v.dims();
    for (size_t k = 0; k < op.a_modes.size(); ++k)
        if (!contains(modes, op.a_modes[k])) {
            modes.push_back(op.a_modes[k]);
            dims.push_back(v.input(0).dim(k));
        }
    const auto spread = [&](Value x, const std::vector<int32_t>& own) {
        return view(x, dims, pick(indices(dims), mode_positions(own, modes)));
    };
    const Axes summed = axis_range(v.rank(), dims.size());
    return squeeze(sum(spread(v.input(0), op.a_modes) * spread(v.input(1), op.b_modes), summed),
                   summed);
}

} // namespace

Axes mode_positions(const std::vector<int32_t>& modes, const std::vector<int32_t>& within) {
    return each(modes, [&](int32_t mode) { return position_of(within, mode); });
}

Value unpacked(Value weights, const std::function<Value(Value)>& select) {
    const auto& [packing, group] = *weights.as<Dequantize>();
    const Dims& dims = weights.dims();
    const auto spread = [&, group = group](Dequantize::Operand k) {
        return select(
            reshape(broadcast(unsqueeze(weights.input(k), {2}), grouped(dims, group)), dims));
    };
    const Value stored = map(Scalar::Unpack, {weights.input(Dequantize::Bytes)});
    if (packing.is_real()) {
        const Value numbers = convert(select(reshape(stored, dims)), element::f32);
        return weights->inputs.size() > Dequantize::Scales
                   ? numbers * convert(spread(Dequantize::Scales), element::f32)
                   : numbers;
    }
    Value codes = select(unpack_bits(stored, dims, packing));
    if (weights->inputs.size() > Dequantize::Table)
        codes = look_up(weights.input(Dequantize::Table), codes);
    return map("(f32($0) - f32($1)) * f32($2)",
               {codes, spread(Dequantize::ZeroPoints), spread(Dequantize::Scales)}, element::f32);
}

Value plain_form(Value v) {
    if (v.as<Dequantize>())
        return unpacked(v, [](Value ingredient) { return ingredient; });
    if (const auto* contraction = v.as<Contraction>())
        return plain_contraction(v, *contraction);
    return v.as<Convolution>() ? plain_convolution(v, *v.as<Convolution>()) : plain_matmul(v);
}

} // namespace ov::nvidia_gpu
