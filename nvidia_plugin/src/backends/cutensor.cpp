#include <cutensor.h>

#include "backends/library.hpp"

#define CUTENSOR_SYMBOL(name) NVIDIA_FUNCTION(cuda::cutensor, name)
#define CUTENSOR_CALL(name, ...) check(CUTENSOR_SYMBOL(name)(__VA_ARGS__), #name)

namespace ov::nvidia_gpu {
namespace {

void check(cutensorStatus_t status, const char* call) {
    if (status != CUTENSOR_STATUS_SUCCESS)
        OPENVINO_THROW(call, " failed with ", CUTENSOR_SYMBOL(cutensorGetErrorString)(status));
}

struct Cutensor {
    explicit Cutensor(Stream&) {}

    const std::shared_ptr<cutensorHandle> handle = cuda::pooled<cutensorHandle>(
        [](cutensorHandle_t* created) { CUTENSOR_CALL(cutensorCreate, created); });
};

bool is_refusal(cutensorStatus_t status) {
    return status == CUTENSOR_STATUS_NOT_SUPPORTED || status == CUTENSOR_STATUS_ARCH_MISMATCH ||
           status == CUTENSOR_STATUS_INSUFFICIENT_WORKSPACE;
}

using Extents = std::vector<int64_t>;

cuda::Owned<cutensorTensorDescriptor_t> describe(cutensorHandle_t handle, const Extents& extents,
                                                 Type type) {
    Extents strides(extents.size());
    std::exclusive_scan(extents.rbegin(), extents.rend(), strides.rbegin(), int64_t{1},
                        std::multiplies<>());
    constexpr uint32_t alignment = 256;
    cutensorTensorDescriptor_t created;
    CUTENSOR_CALL(cutensorCreateTensorDescriptor, handle, &created, extents.size(), extents.data(),
                  strides.data(), data_type(type), alignment);
    return {created, CUTENSOR_SYMBOL(cutensorDestroyTensorDescriptor)};
}

cutensorComputeDescriptor_t arithmetic(Type type, bool tf32) {
    if (type == element::f64)
        return *CUTENSOR_SYMBOL(CUTENSOR_COMPUTE_DESC_64F);
    return tf32 ? *CUTENSOR_SYMBOL(CUTENSOR_COMPUTE_DESC_TF32)
                : *CUTENSOR_SYMBOL(CUTENSOR_COMPUTE_DESC_32F);
}

/// Null where the library has no kernel. `extents` are those of the operands and the result.
std::shared_ptr<cutensorPlan> make_plan(cutensorHandle_t handle, const Contraction& op,
                                        const std::vector<Extents>& extents, Type type, bool tf32) {
    const auto a = describe(handle, extents[0], type), b = describe(handle, extents[1], type),
               result = describe(handle, extents[2], type);
    cutensorOperationDescriptor_t operation;
    cutensorStatus_t status = CUTENSOR_SYMBOL(cutensorCreateContraction)(
        handle, &operation, a.get(), op.a_modes.data(), CUTENSOR_OP_IDENTITY, b.get(),
        op.b_modes.data(), CUTENSOR_OP_IDENTITY, result.get(), op.result_modes.data(),
        CUTENSOR_OP_IDENTITY, result.get(), op.result_modes.data(), arithmetic(type, tf32));
    if (is_refusal(status))
        return nullptr;
    check(status, "cutensorCreateContraction");
    const cuda::Owned<cutensorOperationDescriptor_t> owner(
        operation, CUTENSOR_SYMBOL(cutensorDestroyOperationDescriptor));

    // Without preferences, the heuristic chooses among the kernels that are compiled already.
    constexpr uint64_t workspace_limit = 128 << 20;
    cutensorPlan_t plan;
    status =
        CUTENSOR_SYMBOL(cutensorCreatePlan)(handle, &plan, operation, nullptr, workspace_limit);
    if (is_refusal(status))
        return nullptr;
    check(status, "cutensorCreatePlan");
    return {plan, CUTENSOR_SYMBOL(cutensorDestroyPlan)};
}

LibraryPlan runnable(std::shared_ptr<cutensorHandle> handle, std::shared_ptr<cutensorPlan> plan,
                     Type type, CUstream stream) {
    uint64_t bytes;
    CUTENSOR_CALL(cutensorPlanGetAttribute, handle.get(), plan.get(),
                  CUTENSOR_PLAN_REQUIRED_WORKSPACE, &bytes, sizeof bytes);
    const auto run = [=](const std::vector<uint64_t>& at) {
        void* const result = pointer(at[LibraryPlan::Result]);
        const cutensorStatus_t status = CUTENSOR_SYMBOL(cutensorContract)(
            handle.get(), plan.get(), factor(type, true), pointer(at[LibraryPlan::Data]),
            pointer(at[LibraryPlan::Weights]), factor(type, false), result, result,
            pointer(at[LibraryPlan::Workspace]), bytes, stream);
        if (is_refusal(status))
            throw Declined(text("cutensorContract failed with ",
                                CUTENSOR_SYMBOL(cutensorGetErrorString)(status)));
        check(status, "cutensorContract");
    };
    return {bytes, run};
}

class ContractionCandidate : public LibraryCandidate {
public:
    using LibraryCandidate::LibraryCandidate;

private:
    std::vector<Call> calls(Binder& binder) const override {
        const Contraction& op = *anchor_.as<Contraction>();
        std::vector<Extents> extents;
        // Matmuls and convolutions start their keys with other numbers.
        ProblemKey key{-1, int64_t(type_.hash())};
        for (const auto& [tensor, modes] : {std::pair(anchor_.input(0), op.a_modes),
                                            {anchor_.input(1), op.b_modes},
                                            {anchor_, op.result_modes}}) {
            extents.push_back(binder.evaluate(tensor.dims()));
            key = join(key, {int64_t(modes.size())}, Extents(modes.begin(), modes.end()),
                       extents.back());
        }
        const auto plans = [this, &op, extents, &binder](size_t) {
            Stream& stream = binder.stream;
            const auto handle = stream.local<Cutensor>().handle;
            const auto plan = make_plan(handle.get(), op, extents, type_, binder.evaluate(tf32_));
            return plan ? std::vector{runnable(handle, plan, type_, stream.get())}
                        : std::vector<LibraryPlan>();
        };
        return contains(extents[0], 0) ? std::vector<Call>() : std::vector<Call>{{key, {}, plans}};
    }
};

} // namespace

std::unique_ptr<Candidate> cutensor(Program& program, const Step& step) {
    return std::make_unique<ContractionCandidate>("cutensor", program, step);
}

} // namespace ov::nvidia_gpu
