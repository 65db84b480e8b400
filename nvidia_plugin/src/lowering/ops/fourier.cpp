// Fourier transforms. A complex tensor has its real and imaginary parts on a last axis of 2.
#include "lowering/builders/overlap_add.hpp"
#include "lowering/builders/sample.hpp"
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

/// The radices of a transform's stages, in four bits each. Nothing if `size` has a large factor.
std::optional<int64_t> packed_radices(int64_t size) {
    int64_t packed = 0;
    for (int64_t radix : {8, 9, 7, 6, 5, 4, 3, 2, 11, 13})
        for (; size > 1 && size % radix == 0 && packed >> 56 == 0; size /= radix)
            packed = packed << 4 | radix;
    return size > 1 ? std::nullopt : std::optional(packed);
}

const HostFunction transform_size{"transform_size", [](int64_t length, int64_t) {
                                      int64_t padded = 1;
                                      while (padded / 2 < length && padded < largest_extent)
                                          padded *= 2;
                                      return packed_radices(length) ? length : padded;
                                  }};
const HostFunction radices_of{
    "radices_of", [](int64_t size, int64_t) { return packed_radices(size).value_or(0); }};
const HostFunction digit_count{"digit_count", [](int64_t packed, int64_t) {
                                   int64_t digits = 0;
                                   for (; packed != 0; packed >>= 4)
                                       ++digits;
                                   return digits;
                               }};

/// Cuts or pads one axis at its end.
Value resized(Value x, size_t axis, const Expr& length) {
    Dims after(x.rank());
    after[axis] = length - x.dim(axis);
    return pad(x, Dims(x.rank()), after, literal_like(x, 0));
}

Value transform(Value x, size_t axis, bool inverse) {
    x = move_axis(x, axis, x.rank() - 2);
    x.graph().require_equal(x.dim(-1), 2, "a complex number has 2 parts, not {}");
    const Expr length = x.dim(-2), rows = count(part(x.dims(), 0, x.rank() - 2));
    const Expr size = call(transform_size, length), radices = call(radices_of, size);
    const Expr factors = call(digit_count, radices), copies = 1 + less(length, size);
    const Expr width = size * copies, stages = (factors + 1) * copies + 1;
    // A block takes short rows whole, and so runs all their stages in one launch.
    constexpr int64_t longest_resident = 4096, usual_chunk = 512;
    const Expr resident = at_least(longest_resident, width);
    const Expr chunk =
        choose(resident, max(usual_chunk / width * width, max(width, 1)), usual_chunk);
    CustomCall kernel{"ops/fourier.cuh",
                      inverse ? "fourier<true>" : "fourier<false>",
                      {rows, length, size, radices, factors, chunk, choose(resident, stages, 1)},
                      ceil_div(rows * width, chunk)};
    kernel.passes = choose(resident, 1, stages);
    kernel.scratch_bytes = max(rows * width, 1) * 4 * x.type().size();
    Value result = x.graph().add(kernel, {x}, x.type(), x.dims());
    if (inverse)
        result = result / scalar(x.graph(), x.type(), length);
    return move_axis(result, x.rank() - 2, axis);
}

/// The half of the spectrum that determines the rest.
Value real_transform(Value x, size_t axis) {
    const Value complex = resized(unsqueeze(x, {x.rank()}), x.rank(), 2);
    return slice(transform(complex, axis, false), axis, 0, min(x.dim(axis) / 2 + 1, x.dim(axis)));
}

Value inverse_real_transform(Value half, size_t axis, const Expr& length) {
    half = resized(half, axis, length / 2 + 1);
    Dims dims = half.dims();
    dims[axis] = length;
    Coordinates at = indices(dims);
    const Expr mirrored = less(length, at[axis] * 2) * at.back();
    at[axis] = min(at[axis], length - at[axis]);
    const Value whole =
        map("$0 ? -$1 : $1", {formula(half.graph(), dims, mirrored), view(half, dims, at)});
    const size_t parts = half.rank() - 1;
    return squeeze(slice(transform(whole, axis, true), parts, 0, 1), {parts});
}

auto dft(bool inverse, bool real) {
    return [=](const Op& op) {
        Value x = widened(op[0]);
        const Axes axes = op.axes(1, x.rank() - (inverse || !real));
        const std::vector<Expr> sizes = op.has(2) ? op.symbolic(2) : Dims(axes.size(), -1);
        require_valid(sizes.size() == axes.size() && !(real && axes.empty()), "it has ",
                      axes.size(), " axes and ", sizes.size(), " signal sizes");
        const auto length = [&](size_t k, const Expr& usual) {
            op.graph.require(at_least(sizes[k], -1), "{} is not a signal size", {sizes[k]});
            return max(choose(less(sizes[k], 0), usual, sizes[k]), 0);
        };
        const size_t last = axes.size() - 1;
        if (real && !inverse)
            x = real_transform(resized(x, axes[last], length(last, x.dim(axes[last]))), axes[last]);
        for (size_t k = 0; k < axes.size() - real; ++k)
            x = transform(resized(x, axes[k], length(k, x.dim(axes[k]))), axes[k], inverse);
        if (real && inverse)
            x = inverse_real_transform(x, axes[last], length(last, (x.dim(axes[last]) - 1) * 2));
        return convert(x, op.output_type());
    };
}

struct Frames {
    explicit Frames(const Op& op) : size(op.extents(2).at(0)), step(op.extents(3).at(0)) {
        op.graph.require(at_least(size, 1) * at_least(step, 1),
                         "the frame size {} and the step {} must be positive", {size, step});
        const Expr spare = size - op[1].dim(0);
        op.graph.require(at_least(spare, 0), "a window of {} does not fit a frame of {}",
                         {op[1].dim(0), size});
        window = pad(widened(op[1]), {spare / 2}, {spare - spare / 2},
                     literal(op.graph, working_type(op[1]), 0));
        window = view(window, {size}, indices({size}));
    }

    Expr size;
    Expr step;
    /// Centred in a frame.
    Value window;
};

Value stft(const Op& op) {
    const Frames frames(op);
    const Value x = widened(op[0]);
    const size_t time = x.rank() - 1;
    op.graph.require(at_least(x.dim(time), frames.size),
                     "a signal of {} is shorter than a frame of {}", {x.dim(time), frames.size});
    const Dims dims =
        join(part(x.dims(), 0, time), {(x.dim(time) - frames.size) / frames.step + 1, frames.size});
    const Coordinates own = indices(dims);
    const Value cut =
        view(x, dims, join(part(own, 0, time), {own[time] * frames.step + own[time + 1]}));
    const Value spectra = convert(real_transform(cut * frames.window, time + 1), op.output_type());
    return op.flag("transpose_frames") ? move_axis(spectra, time, time + 1) : spectra;
}

Value istft(const Op& op) {
    const Frames frames(op);
    const size_t time = op[0].rank() - 3;
    const Value spectra = move_axis(widened(op[0]), time, time + 1);
    op.graph.require(equal(spectra.dim(-2), frames.size / 2 + 1),
                     "{} frequencies do not fit a frame of {}", {spectra.dim(-2), frames.size});
    Value pieces = inverse_real_transform(spectra, time + 1, frames.size) * frames.window;
    if (op.flag("normalized"))
        pieces = pieces * sqrt(scalar(op.graph, pieces.type(), frames.size));
    const Expr margin = op.flag("center") ? frames.size / 2 : 0;
    const Expr covered = (spectra.dim(time) - 1) * frames.step + frames.size;
    const Overlap overlap{frames.step, 1, margin,
                          op.has(4) ? op.extents(4).at(0) : max(covered - margin * 2, 0)};
    const Value envelope = overlap_add(
        broadcast(frames.window * frames.window, {spectra.dim(time), frames.size}), {overlap});
    return convert(map("$1 == 0 ? $T(0) : $0 / $1", {overlap_add(pieces, {overlap}), envelope}),
                   op.output_type());
}

const RowGroup rows({
    {"DFT", {7}, dft(false, false)},
    {"IDFT", {7}, dft(true, false)},
    {"IRDFT", {9}, dft(true, true)},
    {"ISTFT", {16}, istft},
    {"RDFT", {9}, dft(false, true)},
    {"STFT", {15}, stft},
});

} // namespace
} // namespace ov::nvidia_gpu
