#include "backends/cudnn.hpp"

#include "cuda/handle_pool.hpp"
#include "symbolic/shape.hpp"

#define CUDNN_FUNCTION(name) NVIDIA_FUNCTION(cuda::cudnn, name)
#define CUDNN_CALL(name, ...) check(CUDNN_FUNCTION(name)(__VA_ARGS__), #name)

namespace ov::nvidia_gpu::cudnn {
namespace {

bool is_unsupported(cudnnStatus_t status) {
    return CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED;
}

/// cuDNN made the engine's configuration, so a bad parameter is the engine's verdict on the
/// problem.
bool is_refusal(cudnnStatus_t status) {
    return is_unsupported(status) || CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_BAD_PARAM;
}

std::string describe(cudnnStatus_t status, const char* call) {
    char reason[512] = {};
    CUDNN_FUNCTION(cudnnGetLastErrorString)(reason, sizeof reason);
    return std::string(call) + " failed with " + CUDNN_FUNCTION(cudnnGetErrorString)(status) +
           ": " + reason;
}

void check(cudnnStatus_t status, const char* call) {
    if (status != CUDNN_STATUS_SUCCESS)
        OPENVINO_THROW(describe(status, call));
}

std::vector<cudnnBackendDescriptor_t> raw_list(const std::vector<Descriptor>& descriptors) {
    return each(descriptors, [&](const Descriptor& descriptor) { return descriptor.raw(); });
}

std::vector<Descriptor> engine_configs(const Descriptor& graph, cudnnBackendHeurMode_t mode,
                                       size_t most) {
    Descriptor heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    heuristics.refer(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, {graph})
        .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
    if (!heuristics.try_finalize())
        return {};
    std::vector<Descriptor> configs;
    while (configs.size() < most)
        configs.emplace_back(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    const auto filled = heuristics.get(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                       raw_list(configs));
    return part(configs, 0, filled.size());
}

bool is_acceptable(const Descriptor& config, const EngineLimits& limits) {
    const Descriptor engine(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    config.get(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, raw_list({engine}));
    // Room for the notes of releases newer than our headers.
    constexpr size_t most_notes = 32;
    const auto numerics = engine.get(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                                     std::vector<cudnnBackendNumericalNote_t>(most_notes));
    const auto behaviour = engine.get(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                                      std::vector<cudnnBackendBehaviorNote_t>(most_notes));
    // Like TF32, transforms of large tiles lose digits.
    const bool loses_digits = contains(numerics, CUDNN_NUMERICAL_NOTE_TENSOR_CORE) ||
                              contains(numerics, CUDNN_NUMERICAL_NOTE_FFT) ||
                              contains(numerics, CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_6x6) ||
                              contains(numerics, CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13);
    return (limits.may_compile || !contains(behaviour, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION)) &&
           !contains(numerics, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) &&
           !contains(numerics, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) &&
           !contains(numerics, CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION) &&
           !(limits.strict && loses_digits);
}

std::optional<ExecutionPlan> make_plan(const Context& context, const Descriptor& graph,
                                       const Descriptor& config) {
    Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    plan.keep_alive(graph)
        .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, context.handle.get())
        .refer(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, {config});
    const cudnnStatus_t status = CUDNN_FUNCTION(cudnnBackendFinalize)(plan.raw());
    if (is_refusal(status))
        return {};
    check(status, "cudnnBackendFinalize");
    const size_t workspace = plan.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64,
                                      std::vector<int64_t>(1))
                                 .at(0);
    return ExecutionPlan{context.handle, plan, workspace};
}

} // namespace

Context::Context(Stream& stream)
    : handle(cuda::pooled<cudnnContext>(
          [](cudnnHandle_t* created) { CUDNN_CALL(cudnnCreate, created); })) {
    CUDNN_CALL(cudnnSetStream, handle.get(), stream.get());
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) : shared_(std::make_shared<Shared>()) {
    cudnnBackendDescriptor_t created;
    CUDNN_CALL(cudnnBackendCreateDescriptor, type, &created);
    shared_->descriptor = {created, CUDNN_FUNCTION(cudnnBackendDestroyDescriptor)};
}

Descriptor& Descriptor::refer(cudnnBackendAttributeName_t name,
                              const std::vector<Descriptor>& others) {
    shared_->referred = join(shared_->referred, others);
    return set_bytes(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, others.size(), raw_list(others).data());
}

Descriptor& Descriptor::set_bytes(cudnnBackendAttributeName_t name,
                                  cudnnBackendAttributeType_t type, int64_t count,
                                  const void* values) {
    CUDNN_CALL(cudnnBackendSetAttribute, raw(), name, type, count, values);
    return *this;
}

size_t Descriptor::get_bytes(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                             size_t room, void* values) const {
    int64_t count = 0;
    CUDNN_CALL(cudnnBackendGetAttribute, raw(), name, type, room, &count, values);
    return std::min<size_t>(count, room);
}

Descriptor& Descriptor::finalize() {
    CUDNN_CALL(cudnnBackendFinalize, raw());
    return *this;
}

bool Descriptor::try_finalize() {
    const cudnnStatus_t status = CUDNN_FUNCTION(cudnnBackendFinalize)(raw());
    if (is_unsupported(status))
        return false;
    check(status, "cudnnBackendFinalize");
    return true;
}

Descriptor tensor(int64_t id, Type type, const std::vector<int64_t>& dims,
                  const std::vector<int64_t>& strides) {
    const cudnnDataType_t data_type = type == element::f32   ? CUDNN_DATA_FLOAT
                                      : type == element::f16 ? CUDNN_DATA_HALF
                                                             : CUDNN_DATA_BFLOAT16;
    return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, data_type)
        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, dims)
        .set(CUDNN_ATTR_TENSOR_STRIDES, strides)
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {16});
}

void ExecutionPlan::execute(const std::map<int64_t, CUdeviceptr>& addresses,
                            void* workspace) const {
    std::vector<int64_t> ids;
    std::vector<void*> pointers;
    for (const auto& [id, address] : addresses) {
        ids.push_back(id);
        pointers.push_back(reinterpret_cast<void*>(address));
    }
    Descriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
        .set_bytes(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, pointers.size(),
                   pointers.data())
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
        .finalize();
    const cudnnStatus_t status =
        CUDNN_FUNCTION(cudnnBackendExecute)(handle.get(), descriptor.raw(), pack.raw());
    if (is_refusal(status))
        throw Declined(describe(status, "cudnnBackendExecute"));
    check(status, "cudnnBackendExecute");
}

std::vector<ExecutionPlan> find_plans(const Context& context,
                                      const std::vector<Descriptor>& operations,
                                      const EngineLimits& limits) {
    Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    graph.refer(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations)
        .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, context.handle.get());
    std::vector<ExecutionPlan> plans;
    if (!graph.try_finalize())
        return plans;
    // For f32, mode A often offers only tensor cores, which strict precision rules out.
    for (const auto mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK})
        // Each configuration costs time to fetch, and one of the first usually serves.
        for (size_t seen = 0, most = 2 * limits.most + 4;; seen = most, most *= 4) {
            const std::vector<Descriptor> configs = engine_configs(graph, mode, most);
            for (size_t k = seen; k < configs.size(); ++k) {
                if (!is_acceptable(configs[k], limits))
                    continue;
                const auto plan = make_plan(context, graph, configs[k]);
                if (plan && plan->workspace_bytes <= limits.workspace_bytes)
                    plans.push_back(*plan);
                if (plans.size() == limits.most)
                    return plans;
            }
            if (configs.size() < most)
                break;
        }
    return plans;
}

} // namespace ov::nvidia_gpu::cudnn
