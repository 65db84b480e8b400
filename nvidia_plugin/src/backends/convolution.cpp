#include "backends/cudnn.hpp"
#include "backends/library.hpp"

namespace ov::nvidia_gpu {
namespace {

using cudnn::Descriptor;
using Numbers = std::vector<int64_t>;

/// The ids of the tensors in memory follow the order of `LibraryPlan`'s operands.
enum TensorId : int64_t { Data = 1, Filters, Bias, Residual, Result, FirstVirtual };

/// Shapes are channels-last, as the tensors lie in memory.
struct Problem {
    Type type;
    bool transposed;
    bool has_bias, has_residual, has_relu;
    Numbers data, filters, result;
    Numbers strides, dilations, pads_begin, pads_end;
    /// The strides between pixels, which exceed the channels in a slice of a wider tensor.
    int64_t data_pitch, result_pitch;

    ProblemKey key() const {
        return join(Numbers{1, int64_t(type.hash()), transposed, has_bias, has_residual, has_relu,
                            data_pitch, result_pitch},
                    data, filters, result, strides, dilations, pads_begin, pads_end);
    }

    /// cuDNN takes two or three spatial axes.
    void add_unit_axis() {
        for (Numbers* shape : {&data, &filters, &result})
            shape->insert(shape->begin() + 1, 1);
        for (Numbers* list : {&strides, &dilations})
            list->insert(list->begin(), 1);
        for (Numbers* list : {&pads_begin, &pads_end})
            list->insert(list->begin(), 0);
    }

    bool suits_cudnn() const {
        const Numbers &large = transposed ? result : data, &small = transposed ? data : result;
        for (size_t k = 0; k < strides.size(); ++k) {
            const int64_t room = large[k + 1] + pads_begin[k] + pads_end[k] -
                                 (filters[k + 1] - 1) * dilations[k] - 1;
            if (std::min({pads_begin[k], pads_end[k], room}) < 0 ||
                room / strides[k] + 1 != small[k + 1])
                return false;
        }
        return strides.size() <= 3;
    }

    static int64_t pixels(const Numbers& shape) {
        return std::accumulate(shape.begin() + 1, shape.end() - 1, int64_t{1}, std::multiplies<>());
    }

    size_t bytes(const Numbers& shape) const {
        return std::accumulate(shape.begin(), shape.end(), type.size(), std::multiplies<>());
    }
};

Descriptor tensor(int64_t id, Type type, const Numbers& shape, int64_t pitch = 0) {
    Numbers dims = shape, strides(shape.size(), 1);
    strides[shape.size() - 2] = pitch ? pitch : shape.back();
    for (size_t k = shape.size() - 2; k-- > 0;)
        strides[k] = strides[k + 1] * shape[k + 1];
    // cuDNN lists the channels second, whatever the layout.
    for (Numbers* list : {&dims, &strides})
        std::rotate(list->begin() + 1, list->end() - 1, list->end());
    return cudnn::tensor(id, type, dims, strides)
        .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, id >= FirstVirtual)
        .finalize();
}

Descriptor convolution(const Problem& p, const Descriptor& result) {
    const Descriptor window =
        Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
            .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
            .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
                 CUDNN_CROSS_CORRELATION)
            .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {int64_t(p.strides.size())})
            .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, p.strides)
            .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, p.dilations)
            .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, p.pads_begin)
            .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, p.pads_end)
            .finalize();
    const Descriptor data = tensor(Data, p.type, p.data, p.data_pitch);
    const Descriptor filters = tensor(Filters, p.type, p.filters);
    if (p.transposed)
        return Descriptor(CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR)
            .refer(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, {window})
            .refer(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, {data})
            .refer(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, {filters})
            .refer(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, {result})
            .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, CUDNN_TYPE_FLOAT, 1.f)
            .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA, CUDNN_TYPE_FLOAT, 0.f);
    return Descriptor(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
        .refer(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, {window})
        .refer(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, {data})
        .refer(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, {filters})
        .refer(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, {result})
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_TYPE_FLOAT, 1.f)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, CUDNN_TYPE_FLOAT, 0.f);
}

/// The sum with `addend`, or without one, the ReLU.
Descriptor pointwise(const Descriptor& x, const std::optional<Descriptor>& addend,
                     const Descriptor& y) {
    const Descriptor function =
        Descriptor(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
            .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE,
                 addend ? CUDNN_POINTWISE_ADD : CUDNN_POINTWISE_RELU_FWD)
            .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
            .finalize();
    Descriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    operation.refer(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, {function})
        .refer(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, {x})
        .refer(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, {y});
    return addend ? operation.refer(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, {*addend}) : operation;
}

/// Only this order, with f32 between the operations, has precompiled engines.
std::vector<Descriptor> operations(const Problem& p) {
    std::vector<std::optional<Descriptor>> stages;
    if (p.has_residual)
        stages.push_back(tensor(Residual, p.type, p.result));
    if (p.has_bias)
        stages.push_back(
            tensor(Bias, p.type, join(Numbers(p.result.size() - 1, 1), {p.result.back()})));
    if (p.has_relu)
        stages.emplace_back();
    const auto after = [&](size_t done) {
        return done == stages.size() ? tensor(Result, p.type, p.result, p.result_pitch)
                                     : tensor(FirstVirtual + done, element::f32, p.result);
    };
    Descriptor current = after(0);
    std::vector<Descriptor> list{convolution(p, current)};
    for (size_t k = 0; k < stages.size(); ++k) {
        const Descriptor next = after(k + 1);
        list.push_back(pointwise(current, stages[k], next));
        current = next;
    }
    for (Descriptor& operation : list)
        if (!operation.try_finalize())
            return {};
    return list;
}

std::vector<LibraryPlan> plans_for(const Problem& problem, bool tf32, size_t most, Stream& stream) {
    std::vector<LibraryPlan> plans;
    if (!problem.suits_cudnn())
        return plans;
    const cudnn::Context& context = stream.local<cudnn::Context>();
    const std::vector<Descriptor> graph = operations(problem);
    if (graph.empty())
        return plans;
    // Enough for engines that transpose every tensor, and no more.
    const size_t workspace =
        (size_t{64} << 20) + 2 * (problem.bytes(problem.data) + problem.bytes(problem.filters) +
                                  problem.bytes(problem.result));
    const bool strict = problem.type == element::f32 && !tf32;
    for (const auto& plan : cudnn::find_plans(context, graph, {strict, workspace, most}))
        plans.push_back({plan.workspace_bytes, [plan](const std::vector<uint64_t>& at) {
                             std::map<int64_t, CUdeviceptr> tensors;
                             for (int64_t id = Data; id <= Result; ++id)
                                 if (at[id - Data])
                                     tensors[id] = at[id - Data];
                             plan.execute(tensors, pointer(at[LibraryPlan::Workspace]));
                         }});
    return plans;
}

class ConvolutionCandidate : public LibraryCandidate {
public:
    using LibraryCandidate::LibraryCandidate;

private:
    std::vector<Call> calls(Binder& binder) const override {
        Evaluator& evaluate = binder.evaluate;
        const auto& [window, groups, transposed] = *anchor_.as<Convolution>();
        Problem p{type_,
                  transposed,
                  bool(part_.bias),
                  bool(part_.residual),
                  bool(part_.activation),
                  evaluate(anchor_.input(0).dims()),
                  evaluate(anchor_.input(1).dims()),
                  evaluate(anchor_.dims()),
                  window.strides,
                  window.dilations,
                  evaluate(window.pads_begin),
                  evaluate(window.pads_end),
                  evaluate(data_.leading),
                  evaluate(destination_.dims.back())};
        if (contains(p.data, 0) || contains(p.filters, 0))
            return {};
        if (p.strides.size() == 1)
            p.add_unit_axis();
        std::vector<Call> list;
        for (int64_t first = 0, batch = p.data[0]; first < batch; first += largest_batch) {
            p.data[0] = p.result[0] = std::min(batch - first, largest_batch);
            const int64_t read = first * p.pixels(p.data), written = first * p.pixels(p.result);
            list.push_back(
                {p.key(),
                 {evaluate(data_.offset) + read * p.data_pitch, 0, 0, written * p.result.back(),
                  evaluate(destination_.offset) + written * p.result_pitch},
                 [this, p, &binder](size_t most) {
                     return plans_for(p, binder.evaluate(tf32_), most, binder.stream);
                 }});
        }
        return list;
    }

    const Matrices data_ = as_channel_slice(anchor_.input(0)).value();
    const Destination destination_ = destination_of(result_);
};

} // namespace

std::unique_ptr<Candidate> cudnn_convolution(Program& program, const Step& step) {
    return std::make_unique<ConvolutionCandidate>("cudnn", program, step);
}

} // namespace ov::nvidia_gpu
