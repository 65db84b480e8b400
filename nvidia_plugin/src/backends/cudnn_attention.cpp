// cuDNN's attention uses instructions of Hopper and later that ours does not. It compiles for each
// shape, so it is only for long static sequences.
#include "backends/backends.hpp"
#include "backends/contender.hpp"
#include "backends/cudnn.hpp"
#include "backends/library.hpp"

namespace ov::nvidia_gpu {

#if CUDNN_VERSION >= 91300
namespace {

using cudnn::Descriptor;

/// The ids follow the order of the launch's operands.
enum TensorId : int64_t { Query, Key, Entries, Output, Scale };

struct Layout {
    std::vector<int64_t> dims, strides;
    int64_t offset = 0;
};

/// Nothing if its elements repeat.
std::optional<Layout> layout_of(Value v) {
    const Strided found = strided(v).value();
    if (!is_static(join(v.dims(), found.strides, Dims{found.offset})))
        return std::nullopt;
    Evaluator evaluate;
    Layout layout{evaluate(v.dims()), evaluate(found.strides), evaluate(found.offset)};
    for (size_t k = 0; k < v.rank(); ++k)
        if (layout.dims[k] == 1)
            layout.strides[k] = evaluate(count(base_of(v).dims()));
    return all_of(layout.strides, [](int64_t stride) { return stride > 0; }) ? std::optional(layout)
                                                                             : std::nullopt;
}

struct Plans : std::map<std::string, std::shared_ptr<LibraryPlan>> {
    explicit Plans(Stream&) {}
};

class CudnnAttention : public Contender {
public:
    CudnnAttention(Program& program, Value node, std::vector<Layout> layouts)
        : Contender("cudnn"), node_(node), type_(program.storage.of(node)),
          layouts_(std::move(layouts)) {
        sample = Sample();
        is_promising = program.gpu.architecture >= 90;
        // An infinite key would only lose its weight.
        for (Value operand : {base_of(node.input(Query)), base_of(node.input(Key))})
            if (is_opaque(operand) && program.storage.may_overflow(operand))
                searches_.try_emplace(operand, program, operand);
    }

    std::string problem() const override {
        std::string words =
            text("attention ", type_, ' ', node_.as<Attention>()->scale, ' ', searches_.size());
        for (const Layout& layout : layouts_)
            for (int64_t number : join(layout.dims, layout.strides))
                words += text(' ', number);
        return words;
    }

    std::optional<Work> bind(Binder& binder) const override {
        const auto [entry, is_new] = binder.stream.local<Plans>().try_emplace(problem());
        if (is_new)
            entry->second = plan(binder.stream);
        if (!entry->second || !entry->second->refusal.empty())
            return std::nullopt;
        Work work{{{entry->second, {}}}, entry->second->workspace_bytes};
        for (size_t k : {Query, Key, Entries})
            work.launches[0].operands.push_back(
                reads(node_.input(k), layouts_[k].offset * type_.size()));
        work.launches[0].operands.insert(work.launches[0].operands.end(),
                                         {writes(node_), {Operand::Workspace}});
        for (const auto& [operand, search] : searches_)
            work.launches.push_back(search.launch(binder));
        return work;
    }

private:
    std::shared_ptr<LibraryPlan> plan(Stream& stream) const {
        const auto tensor = [&](TensorId id) {
            return cudnn::tensor(id, type_, layouts_[id].dims, layouts_[id].strides).finalize();
        };
        const std::vector<int64_t> ones(4, 1);
        Descriptor operation(CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR);
        operation.refer(CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC, {tensor(Query)})
            .refer(CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC, {tensor(Key)})
            .refer(CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC, {tensor(Entries)})
            .refer(CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC, {tensor(Output)})
            .refer(CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC,
                   {cudnn::tensor(Scale, element::f32, ones, ones)
                        .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, true)
                        .finalize()});
        if (!operation.try_finalize())
            return nullptr;
        const auto plans = cudnn::find_plans(stream.local<cudnn::Context>(), {operation},
                                             {false, size_t{64} << 20, 1, true});
        if (plans.empty())
            return nullptr;
        const auto run = [plan = plans[0], scale = float(node_.as<Attention>()->scale)](
                             const std::vector<uint64_t>& at) {
            plan.execute({{Query, at[Query]},
                          {Key, at[Key]},
                          {Entries, at[Entries]},
                          {Output, at[Output]},
                          {Scale, reinterpret_cast<CUdeviceptr>(&scale)}},
                         pointer(at.back()));
        };
        return std::make_shared<LibraryPlan>(LibraryPlan{plans[0].workspace_bytes, run});
    }

    const Value node_;
    const Type type_;
    const std::vector<Layout> layouts_;
    ValueMap<OverflowSearch> searches_;
};

} // namespace

std::unique_ptr<Candidate> cudnn_attention(Program& program, Value node) {
    constexpr int64_t long_sequence = 1024, widest_head = 128;
    if (node->inputs.size() > 3 || node.as<Attention>()->causal || node->constant ||
        program.storage.of(node).size() != 2 || !program.storage.precision().device_has_bf16)
        return nullptr;
    std::vector<Layout> layouts;
    for (Value operand : node->inputs) {
        const auto layout = layout_of(operand);
        if (!layout || layout->dims[2] < long_sequence || layout->dims[3] % 8 != 0 ||
            layout->dims[3] > widest_head || contains(layout->dims, 0))
            return nullptr;
        layouts.push_back(*layout);
    }
    const std::vector<int64_t> dims = Evaluator()(node.dims());
    layouts.push_back(
        {pick(dims, {0, 2, 1, 3}), {dims[1] * dims[2] * dims[3], dims[3], dims[2] * dims[3], 1}});
    return std::make_unique<CudnnAttention>(program, node, std::move(layouts));
}
#else
std::unique_ptr<Candidate> cudnn_attention(Program&, Value) { return nullptr; }
#endif

} // namespace ov::nvidia_gpu
