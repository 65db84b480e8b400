#include "lowering/builders/sliding.hpp"

namespace ov::nvidia_gpu {

Window explicit_window(const Op& op, size_t axes) {
    const auto list = [&](const char* name, int64_t otherwise) {
        std::vector<int64_t> values;
        if (op.has_attribute(name))
            values = op.integers(name);
        values.resize(axes, otherwise);
        return values;
    };
    Window window{list("strides", 1), list("dilations", 1), Dims(axes), Dims(axes)};
    const std::string mode = op.has_attribute("auto_pad") ? op.choice("auto_pad") : "explicit";
    if (mode == "explicit" || mode == "notset") {
        window.pads_begin = to_dims(list("pads_begin", 0));
        window.pads_end = to_dims(list("pads_end", 0));
    }
    return window;
}

Sliding slide(const Op& op, const Dims& input, const Dims& kernel) {
    Sliding result{explicit_window(op, input.size()), {}};
    const std::string mode = op.choice("auto_pad");
    const std::string rounding =
        op.has_attribute("rounding_type") ? op.choice("rounding_type") : "floor";
    for (size_t k = 0; k < input.size(); ++k) {
        Expr &before = result.window.pads_begin[k], &after = result.window.pads_end[k];
        const int64_t stride = result.window.strides[k];
        const Expr span = (kernel.at(k) - 1) * result.window.dilations[k] + 1;
        if (mode == "same_upper" || mode == "same_lower") {
            result.output.push_back(ceil_div(input[k], stride));
            const Expr total = max((result.output[k] - 1) * stride + span - input[k], 0);
            before = mode == "same_upper" ? total / 2 : total - total / 2;
            after = total - before;
            continue;
        }
        const Expr room = input[k] + before + after - span;
        Expr last = rounding == "floor" ? room / stride : ceil_div(room, stride);
        op.graph.require(at_least(last, 0), "a window of {} does not fit a padded extent of {}",
                         {span, room + span});
        // PyTorch drops a last window that would start in the padding.
        if (rounding == "ceil_torch")
            last = min(last, (input[k] + before - 1) / stride);
        result.output.push_back(last + 1);
    }
    return result;
}

} // namespace ov::nvidia_gpu
