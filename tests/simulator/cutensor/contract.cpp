// Plans, and the contraction itself.
#include "cutensor/descriptors.h"
#include "driver/buffers.h"
#include "driver/stream.h"

#include <algorithm>
#include <numeric>

using namespace sim;
using namespace sim::tensor;

namespace {

struct Plan {
    Contraction contraction;
    uint64_t workspace_bytes;
};

using Plans = Handles<Plan, invalid>;

// The tensor with these axes. It repeats along a mode that it lacks.
StridedArray spread(const Tensor& tensor, const Modes& modes, const Contraction& contraction) {
    StridedArray array{tensor.array.element, {1}, {0}};
    for (const int32_t mode : modes) {
        const auto own = std::find(tensor.modes.begin(), tensor.modes.end(), mode);
        array.shape.push_back(contraction.extents.at(mode));
        array.strides.push_back(
            own == tensor.modes.end() ? 0 : tensor.array.strides[own - tensor.modes.begin()]);
    }
    return array;
}

template <class Real>
void contract(const Contraction& contraction, Real alpha, const void* a, const void* b, Real beta,
              const void* c, void* d) {
    Modes modes = contraction.d.modes;
    const StridedArray result = spread(contraction.d, modes, contraction);
    for (const int32_t mode : contraction.a.modes)
        if (std::find(modes.begin(), modes.end(), mode) == modes.end())
            modes.push_back(mode);
    const auto left = spread(contraction.a, modes, contraction).read<Real>(a);
    const auto right = spread(contraction.b, modes, contraction).read<Real>(b);
    auto sums = beta == 0 ? std::vector<Real>(result.count()) : result.read<Real>(c);
    const size_t terms = left.size() / sums.size();
    for (size_t k = 0; k < sums.size(); ++k)
        sums[k] =
            beta * sums[k] + alpha * std::inner_product(&left[k * terms], &left[k * terms] + terms,
                                                        &right[k * terms], Real(0));
    result.write(d, sums);
}

} // namespace

cutensorStatus_t cutensorCreatePlan(cutensorHandle_t handle, cutensorPlan_t* plan,
                                    cutensorOperationDescriptor_t operation,
                                    cutensorPlanPreference_t preference, uint64_t workspace_limit) {
    return tensor::call("cutensorCreatePlan", [&] {
        check_library(handle);
        require(!preference, CUTENSOR_STATUS_NOT_SUPPORTED, "preferences are not simulated");
        if (switched_on("NO_ALGORITHMS"))
            throw Failure<cutensorStatus_t>{CUTENSOR_STATUS_NOT_SUPPORTED};
        Plans::create(
            plan, {Contractions::get(operation), std::min<uint64_t>(workspace_limit, 48 << 10)});
    });
}

cutensorStatus_t cutensorDestroyPlan(cutensorPlan_t plan) {
    return tensor::call("cutensorDestroyPlan", [&] { Plans::destroy(plan); });
}

cutensorStatus_t cutensorPlanGetAttribute(cutensorHandle_t handle, cutensorPlan_t plan,
                                          cutensorPlanAttribute_t attribute, void* value,
                                          size_t bytes) {
    return tensor::call("cutensorPlanGetAttribute", [&] {
        check_library(handle);
        require(attribute == CUTENSOR_PLAN_REQUIRED_WORKSPACE && value && bytes == sizeof(uint64_t),
                invalid, "the only attribute is the workspace, a uint64_t");
        std::memcpy(value, &Plans::get(plan).workspace_bytes, bytes);
    });
}

cutensorStatus_t cutensorContract(cutensorHandle_t handle, cutensorPlan_t plan_handle,
                                  const void* alpha, const void* a, const void* b, const void* beta,
                                  const void* c, void* d, void* workspace, uint64_t workspace_bytes,
                                  cudaStream_t stream) {
    return tensor::call("cutensorContract", [&] {
        check_library(handle);
        const Plan& plan = Plans::get(plan_handle);
        const Contraction& contraction = plan.contraction;
        require(workspace_bytes >= plan.workspace_bytes, CUTENSOR_STATUS_INSUFFICIENT_WORKSPACE,
                "the plan needs ", plan.workspace_bytes, " bytes of workspace");
        const auto buffer = [](const char* name, const void* data, const Tensor& tensor) {
            return Buffer{name, data, tensor.array.span_bytes(), tensor.alignment};
        };
        Buffers buffers{{buffer("A", a, contraction.a), buffer("B", b, contraction.b)},
                        buffer("D", d, contraction.d),
                        {"the workspace", workspace, plan.workspace_bytes, 256}};
        if (c != d)
            buffers.inputs.push_back(buffer("C", c, contraction.d));
        buffers.check(invalid, invalid);

        const auto submit = [&](auto real) {
            using Real = decltype(real);
            const auto run = [=, product_factor = *static_cast<const Real*>(alpha),
                              addend_factor = *static_cast<const Real*>(beta)] {
                buffers.touch_all();
                contract(contraction, product_factor, a, b, addend_factor, c, d);
            };
            usable_stream(stream).submit({"cutensorContract", run}, "library_calls");
        };
        contraction.d.array.element == Element::f64 ? submit(0.0) : submit(0.f);
    });
}
