// The layers of Darknet's YOLO models.
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

Value region_yolo(const Op& op) {
    const Value x = op[0];
    const bool exclusive_classes = op.flag("do_softmax");
    const int64_t coordinates = op.integer("coords"), classes = op.integer("classes");
    const int64_t regions = exclusive_classes ? op.integer("num") : op.integers("mask").size();
    const Value fields =
        reshape(x, {x.dim(0), regions, coordinates + 1 + classes, x.dim(2), x.dim(3)});
    const auto logistic = [](Value v) { return map("sigmoid($0)", {v}); };
    const Value scores = slice(fields, 2, coordinates + 1, classes);
    const Value result =
        concat({logistic(slice(fields, 2, 0, 2)), slice(fields, 2, 2, coordinates - 2),
                logistic(slice(fields, 2, coordinates, 1)),
                exclusive_classes ? softmax(scores, {2}) : logistic(scores)},
               2);
    if (!exclusive_classes)
        return reshape(result, x.dims());
    const size_t first = normal_axis(op.integer("axis"), 4);
    const size_t end = normal_axis(op.integer("end_axis"), 4) + 1;
    return reshape(result, join(part(x.dims(), 0, first), {count(part(x.dims(), first, end))},
                                part(x.dims(), end)));
}

/// Darknet reads the input as if it had fewer channels and more pixels than it does.
Value reorg_yolo(const Op& op) {
    const Value x = op[0];
    const int64_t stride = op.integers("stride").at(0), area = stride * stride;
    const Value cells = reshape(x, {x.dim(0), x.dim(1) / area, x.dim(2), stride, x.dim(3), stride});
    return reshape(transpose(cells, {0, 3, 5, 1, 2, 4}),
                   {x.dim(0), x.dim(1) * area, x.dim(2) / stride, x.dim(3) / stride});
}

const RowGroup rows({
    {"RegionYolo", {1}, region_yolo},
    {"ReorgYolo", {2}, reorg_yolo, "channels that are a multiple of the stride squared"},
});

} // namespace
} // namespace ov::nvidia_gpu
