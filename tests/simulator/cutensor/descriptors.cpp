#include "cutensor/descriptors.h"

#include "driver/stream.h"

#include <algorithm>
#include <set>

using namespace sim;
using namespace sim::tensor;

struct cutensorComputeDescriptor {};

namespace {

cutensorComputeDescriptor single, tensor_float, twice;

Element element_of(cudaDataType_t type) {
    const std::map<cudaDataType_t, Element> elements{{CUDA_R_16F, Element::f16},
                                                     {CUDA_R_16BF, Element::bf16},
                                                     {CUDA_R_32F, Element::f32},
                                                     {CUDA_R_64F, Element::f64}};
    require(elements.count(type), CUTENSOR_STATUS_NOT_SUPPORTED, "type ", type,
            " is not simulated");
    return elements.at(type);
}

Tensor operand(cutensorTensorDescriptor_t descriptor, const int32_t* modes, cutensorOperator_t op) {
    require(op == CUTENSOR_OP_IDENTITY, CUTENSOR_STATUS_NOT_SUPPORTED, "operator ", op,
            " is not simulated");
    Tensor tensor = Tensors::get(descriptor);
    tensor.modes.assign(modes, modes + tensor.array.shape.size());
    require(std::set(tensor.modes.begin(), tensor.modes.end()).size() == tensor.modes.size(),
            invalid, "a mode appears twice in one tensor");
    return tensor;
}

void check_modes(Contraction& contraction) {
    std::map<int32_t, int> appearances;
    for (const Tensor& tensor : {contraction.a, contraction.b, contraction.d})
        for (size_t k = 0; k < tensor.modes.size(); ++k) {
            const int64_t extent = tensor.array.shape[k];
            ++appearances[tensor.modes[k]];
            require(contraction.extents.emplace(tensor.modes[k], extent).first->second == extent,
                    invalid, "mode ", tensor.modes[k], " has two extents");
        }
    for (const auto& [mode, count] : appearances)
        require(count > 1, CUTENSOR_STATUS_NOT_SUPPORTED, "mode ", mode, " is in only one tensor");
}

void check_types(Contraction& contraction, cutensorComputeDescriptor_t compute) {
    Element &a = contraction.a.array.element, &b = contraction.b.array.element;
    const bool listed = compute == &tensor_float ? a == Element::f32
                        : a == Element::f64      ? compute == &twice
                                                 : compute == &single;
    require(listed && a == b && a == contraction.d.array.element, CUTENSOR_STATUS_NOT_SUPPORTED,
            "this combination of types is not listed, or not simulated");
    if (compute == &tensor_float)
        a = b = Element::tf32;
}

} // namespace

const cutensorComputeDescriptor_t CUTENSOR_COMPUTE_DESC_32F = &single;
const cutensorComputeDescriptor_t CUTENSOR_COMPUTE_DESC_TF32 = &tensor_float;
const cutensorComputeDescriptor_t CUTENSOR_COMPUTE_DESC_64F = &twice;

void sim::tensor::check_library(cutensorHandle_t handle) {
    require(Libraries::get(handle).context == &current_context(), CUTENSOR_STATUS_ARCH_MISMATCH,
            "the handle was created for another device");
}

const char* cutensorGetErrorString(cutensorStatus_t status) {
    static const std::map<cutensorStatus_t, const char*> names{
        {CUTENSOR_STATUS_SUCCESS, "CUTENSOR_STATUS_SUCCESS"},
        {CUTENSOR_STATUS_INVALID_VALUE, "CUTENSOR_STATUS_INVALID_VALUE"},
        {CUTENSOR_STATUS_INTERNAL_ERROR, "CUTENSOR_STATUS_INTERNAL_ERROR"},
        {CUTENSOR_STATUS_NOT_SUPPORTED, "CUTENSOR_STATUS_NOT_SUPPORTED"},
        {CUTENSOR_STATUS_CUDA_ERROR, "CUTENSOR_STATUS_CUDA_ERROR"}};
    return names.count(status) ? names.at(status) : "<unknown>";
}

cutensorStatus_t cutensorCreate(cutensorHandle_t* handle) {
    return tensor::call("cutensorCreate", [&] {
        require_no_capture_forbids();
        Libraries::create(handle, {&current_context()});
    });
}

cutensorStatus_t cutensorDestroy(cutensorHandle_t handle) {
    return tensor::call("cutensorDestroy", [&] {
        synchronize_context();
        Libraries::destroy(handle);
    });
}

cutensorStatus_t cutensorCreateTensorDescriptor(cutensorHandle_t handle,
                                                cutensorTensorDescriptor_t* descriptor,
                                                uint32_t rank, const int64_t extents[],
                                                const int64_t strides[], cudaDataType_t type,
                                                uint32_t alignment) {
    return tensor::call("cutensorCreateTensorDescriptor", [&] {
        check_library(handle);
        StridedArray array{element_of(type), {extents, extents + rank}, {}};
        int64_t column_major = 1;
        for (uint32_t k = 0; k < rank; column_major *= extents[k++]) {
            array.strides.push_back(strides ? strides[k] : column_major);
            require(extents[k] > 0 && array.strides[k] > 0, invalid,
                    "extents and strides must be larger than zero");
        }
        require(alignment > 0 && alignment % size_of(array.element) == 0, invalid,
                "an alignment of ", alignment, " does not suit the type");
        Tensors::create(descriptor, {array, alignment});
    });
}

cutensorStatus_t cutensorDestroyTensorDescriptor(cutensorTensorDescriptor_t descriptor) {
    return tensor::call("cutensorDestroyTensorDescriptor", [&] { Tensors::destroy(descriptor); });
}

cutensorStatus_t cutensorCreateContraction(
    cutensorHandle_t handle, cutensorOperationDescriptor_t* operation, cutensorTensorDescriptor_t a,
    const int32_t a_modes[], cutensorOperator_t a_op, cutensorTensorDescriptor_t b,
    const int32_t b_modes[], cutensorOperator_t b_op, cutensorTensorDescriptor_t c,
    const int32_t c_modes[], cutensorOperator_t c_op, cutensorTensorDescriptor_t d,
    const int32_t d_modes[], cutensorComputeDescriptor_t compute) {
    return tensor::call("cutensorCreateContraction", [&] {
        check_library(handle);
        Contraction contraction{
            operand(a, a_modes, a_op), operand(b, b_modes, b_op), operand(d, d_modes, c_op), {}};
        require(c == d && operand(c, c_modes, c_op).modes == contraction.d.modes,
                CUTENSOR_STATUS_NOT_SUPPORTED, "C and D must have one descriptor and equal modes");
        check_modes(contraction);
        check_types(contraction, compute);
        Contractions::create(operation, contraction);
    });
}

cutensorStatus_t cutensorDestroyOperationDescriptor(cutensorOperationDescriptor_t operation) {
    return tensor::call("cutensorDestroyOperationDescriptor",
                        [&] { Contractions::destroy(operation); });
}
