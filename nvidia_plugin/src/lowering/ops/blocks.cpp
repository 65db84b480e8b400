// Operations that move blocks of an image between its axes.
#include "lowering/builders/overlap_add.hpp"
#include "lowering/builders/sliding.hpp"
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

Expr exact_quotient(const Op& op, const Expr& extent, const Expr& block) {
    op.graph.require(at_least(block, 1) * equal(extent % block, 0),
                     "an extent of {} does not divide into blocks of {}", {extent, block});
    return extent / block;
}

Value depth_to_space(const Op& op) {
    const Value x = op[0];
    const int64_t block = op.integer("block_size");
    const Dims blocks(x.rank() - 2, block);
    Dims dims{x.dim(0), exact_quotient(op, x.dim(1), count(blocks))};
    for (const Expr& extent : part(x.dims(), 2))
        dims.push_back(extent * block);
    Coordinates at = indices(dims);
    Expr place = 0;
    for (size_t k = 2; k < x.rank(); ++k) {
        place = place * block + at[k] % block;
        at[k] = at[k] / block;
    }
    at[1] = op.choice("mode") == "blocks_first" ? place * dims[1] + at[1]
                                                : at[1] * count(blocks) + place;
    return view(x, dims, at);
}

Value space_to_depth(const Op& op) {
    const Value x = op[0];
    const int64_t block = op.integer("block_size");
    const Dims blocks(x.rank() - 2, block);
    Dims dims{x.dim(0), x.dim(1) * count(blocks)};
    for (const Expr& extent : part(x.dims(), 2))
        dims.push_back(exact_quotient(op, extent, block));
    Coordinates at = indices(dims);
    const bool first = op.choice("mode") == "blocks_first";
    const Coordinates place = unflatten(first ? at[1] / x.dim(1) : at[1] % count(blocks), blocks);
    at[1] = first ? at[1] % x.dim(1) : at[1] / count(blocks);
    for (size_t k = 2; k < x.rank(); ++k)
        at[k] = at[k] * block + place[k - 2];
    return view(x, dims, at);
}

/// An input with one number for each axis of the data.
Dims per_axis(const Op& op, size_t input) {
    const Dims numbers = op.extents(input);
    require_valid(numbers.size() == op[0].rank(), "input ", input, " has ", numbers.size(),
                  " numbers for data of rank ", op[0].rank());
    return numbers;
}

Value space_to_batch(const Op& op) {
    const Dims blocks = per_axis(op, 1);
    const Value x = pad(op[0], per_axis(op, 2), per_axis(op, 3), literal_like(op[0], 0));
    Dims dims{x.dim(0) * count(part(blocks, 1))};
    for (size_t k = 1; k < x.rank(); ++k)
        dims.push_back(exact_quotient(op, x.dim(k), blocks[k]));
    Coordinates at = indices(dims);
    const Coordinates place = unflatten(at[0], join(part(blocks, 1), {x.dim(0)}));
    at[0] = place.back();
    for (size_t k = 1; k < x.rank(); ++k)
        at[k] = at[k] * blocks[k] + place[k - 1];
    return view(x, dims, at);
}

Value batch_to_space(const Op& op) {
    const Value x = op[0];
    const Dims blocks = per_axis(op, 1), before = per_axis(op, 2), after = per_axis(op, 3);
    Dims dims{exact_quotient(op, x.dim(0), count(part(blocks, 1)))};
    Coordinates at{0};
    for (size_t k = 1; k < x.rank(); ++k) {
        dims.push_back(x.dim(k) * blocks[k] - before[k] - after[k]);
        op.graph.require(at_least(dims[k], 0), "the crops leave an extent of {}", {dims[k]});
        const Expr position = Expr::index(k, dims[k]) + before[k];
        at[0] = at[0] * blocks[k] + position % blocks[k];
        at.push_back(position / blocks[k]);
    }
    at[0] = at[0] * dims[0] + Expr::index(0, dims[0]);
    return view(x, dims, at);
}

Value shuffle_channels(const Op& op) {
    const Value x = op[0];
    const size_t axis = normal_axis(op.integer("axis"), x.rank());
    const int64_t groups = op.integer("group");
    Coordinates at = indices(x.dims());
    at[axis] = at[axis] % groups * exact_quotient(op, x.dim(axis), groups) + at[axis] / groups;
    return view(x, x.dims(), at);
}

Value extract_image_patches(const Op& op) {
    const Value x = channels_last(op[0]);
    const Dims kernel = to_dims(op.integers("sizes"));
    const std::vector<int64_t> rates = op.integers("rates");
    Dims spans, image = part(op[0].dims(), 2);
    for (size_t k = 0; k < kernel.size(); ++k) {
        spans.push_back((kernel[k] - 1) * rates.at(k) + 1);
        // An image smaller than a patch has none, where a convolution would be in error.
        if (op.choice("auto_pad") == "valid")
            image[k] = max(image[k], spans[k]);
    }
    Sliding sliding = slide(op, image, spans);
    sliding.window.dilations = rates;
    const Expr fits = at_least(x.dim(1), image[0]) * at_least(x.dim(2), image[1]);
    const Dims output{sliding.output[0] * fits, sliding.output[1] * fits};
    const Value patches = windows(x, sliding.window, kernel, output, literal_like(x, 0));
    return channels_first(
        reshape(patches, join({x.dim(0)}, output, Dims{count(kernel) * x.dim(-1)})));
}

Value col2im(const Op& op) {
    const Value x = op[0];
    const Dims output = op.extents(1), kernel = op.extents(2);
    const Window window = explicit_window(op, output.size());
    Dims blocks;
    std::vector<Overlap> axes;
    for (size_t k = 0; k < output.size(); ++k) {
        const Expr room = output[k] + window.pads_begin[k] + window.pads_end[k] -
                          (kernel.at(k) - 1) * window.dilations[k] - 1;
        blocks.push_back(max(room / window.strides[k] + 1, 0));
        axes.push_back({window.strides[k], window.dilations[k], window.pads_begin[k], output[k]});
    }
    op.graph.require_equal(x.dim(-1), count(blocks), "there are {} columns for {} blocks");
    const Dims leading =
        join(part(x.dims(), 0, x.rank() - 2), {exact_quotient(op, x.dim(-2), count(kernel))});
    const Dims dims = join(leading, blocks, kernel);
    const Coordinates own = indices(dims);
    const size_t channel = leading.size() - 1, taps = leading.size() + blocks.size();
    const Coordinates at{own[channel] * count(kernel) + flatten(part(own, taps), kernel),
                         flatten(part(own, leading.size(), taps), blocks)};
    return overlap_add(view(x, dims, join(part(own, 0, channel), at)), axes);
}

const RowGroup rows({
    {"BatchToSpace", {2}, batch_to_space},
    {"Col2Im", {15}, col2im},
    {"DepthToSpace", {1}, depth_to_space},
    {"ExtractImagePatches", {3}, extract_image_patches},
    {"ShuffleChannels", {1}, shuffle_channels},
    {"SpaceToBatch", {2}, space_to_batch},
    {"SpaceToDepth", {1}, space_to_depth},
});

} // namespace
} // namespace ov::nvidia_gpu
