#include "cudnn/descriptor.h"

#include <algorithm>
#include <iomanip>

namespace sim::dnn {
namespace {

enum Count { one, optional, many };

struct Rule {
    Kind owner;
    Name name;
    const char* spelled;
    Count count;
    Type type;
    Kind child;
};

#define KIND(kind) CUDNN_BACKEND_##kind##_DESCRIPTOR
#define VALUE(owner, name, count, type)                                                            \
    {                                                                                              \
        KIND(owner), CUDNN_ATTR_##name, "CUDNN_ATTR_" #name, count, CUDNN_TYPE_##type, {}          \
    }
#define CHILD(owner, name, count, kind)                                                            \
    {KIND(owner), CUDNN_ATTR_##name, "CUDNN_ATTR_" #name, count, CUDNN_TYPE_BACKEND_DESCRIPTOR,    \
     KIND(kind)}
#define CONVOLUTION_OPERATION(owner, prefix, x, y)                                                 \
    CHILD(owner, prefix##_CONV_DESC, one, CONVOLUTION), CHILD(owner, prefix##_W, one, TENSOR),     \
        CHILD(owner, prefix##_##x, one, TENSOR), CHILD(owner, prefix##_##y, one, TENSOR),          \
        VALUE(owner, prefix##_ALPHA, one, FLOAT), VALUE(owner, prefix##_BETA, one, FLOAT)

const Rule rules[] = {
    VALUE(TENSOR, TENSOR_UNIQUE_ID, one, INT64),
    VALUE(TENSOR, TENSOR_DATA_TYPE, one, DATA_TYPE),
    VALUE(TENSOR, TENSOR_BYTE_ALIGNMENT, one, INT64),
    VALUE(TENSOR, TENSOR_DIMENSIONS, many, INT64),
    VALUE(TENSOR, TENSOR_STRIDES, many, INT64),
    VALUE(TENSOR, TENSOR_IS_VIRTUAL, optional, BOOLEAN),
    VALUE(TENSOR, TENSOR_IS_BY_VALUE, optional, BOOLEAN),
    CHILD(OPERATION_SDPA_FWD, OPERATION_SDPA_FWD_QDESC, one, TENSOR),
    CHILD(OPERATION_SDPA_FWD, OPERATION_SDPA_FWD_KDESC, one, TENSOR),
    CHILD(OPERATION_SDPA_FWD, OPERATION_SDPA_FWD_VDESC, one, TENSOR),
    CHILD(OPERATION_SDPA_FWD, OPERATION_SDPA_FWD_ODESC, one, TENSOR),
    CHILD(OPERATION_SDPA_FWD, OPERATION_SDPA_FWD_SCALEDESC, one, TENSOR),
    VALUE(CONVOLUTION, CONVOLUTION_COMP_TYPE, one, DATA_TYPE),
    VALUE(CONVOLUTION, CONVOLUTION_CONV_MODE, one, CONVOLUTION_MODE),
    VALUE(CONVOLUTION, CONVOLUTION_SPATIAL_DIMS, one, INT64),
    VALUE(CONVOLUTION, CONVOLUTION_DILATIONS, many, INT64),
    VALUE(CONVOLUTION, CONVOLUTION_FILTER_STRIDES, many, INT64),
    VALUE(CONVOLUTION, CONVOLUTION_PRE_PADDINGS, many, INT64),
    VALUE(CONVOLUTION, CONVOLUTION_POST_PADDINGS, many, INT64),
    CONVOLUTION_OPERATION(OPERATION_CONVOLUTION_FORWARD, OPERATION_CONVOLUTION_FORWARD, X, Y),
    CONVOLUTION_OPERATION(OPERATION_CONVOLUTION_BACKWARD_DATA, OPERATION_CONVOLUTION_BWD_DATA, DX,
                          DY),
    VALUE(POINTWISE, POINTWISE_MODE, one, POINTWISE_MODE),
    VALUE(POINTWISE, POINTWISE_MATH_PREC, one, DATA_TYPE),
    CHILD(OPERATION_POINTWISE, OPERATION_POINTWISE_PW_DESCRIPTOR, one, POINTWISE),
    CHILD(OPERATION_POINTWISE, OPERATION_POINTWISE_XDESC, one, TENSOR),
    CHILD(OPERATION_POINTWISE, OPERATION_POINTWISE_BDESC, optional, TENSOR),
    CHILD(OPERATION_POINTWISE, OPERATION_POINTWISE_YDESC, one, TENSOR),
    VALUE(OPERATION_POINTWISE, OPERATION_POINTWISE_ALPHA1, optional, FLOAT),
    VALUE(OPERATION_POINTWISE, OPERATION_POINTWISE_ALPHA2, optional, FLOAT),
    VALUE(OPERATIONGRAPH, OPERATIONGRAPH_HANDLE, one, HANDLE),
    VALUE(OPERATIONGRAPH, OPERATIONGRAPH_OPS, many, BACKEND_DESCRIPTOR),
    CHILD(ENGINEHEUR, ENGINEHEUR_OPERATION_GRAPH, one, OPERATIONGRAPH),
    VALUE(ENGINEHEUR, ENGINEHEUR_MODE, one, HEUR_MODE),
    VALUE(EXECUTION_PLAN, EXECUTION_PLAN_HANDLE, one, HANDLE),
    CHILD(EXECUTION_PLAN, EXECUTION_PLAN_ENGINE_CONFIG, one, ENGINECFG),
    VALUE(VARIANT_PACK, VARIANT_PACK_UNIQUE_IDS, many, INT64),
    VALUE(VARIANT_PACK, VARIANT_PACK_DATA_POINTERS, many, VOID_PTR),
    VALUE(VARIANT_PACK, VARIANT_PACK_WORKSPACE, optional, VOID_PTR),
};

template <class T> T element(const void* elements, int64_t index) {
    return static_cast<const T*>(elements)[index];
}

void append(Attribute& attribute, const Rule& rule, const void* elements, int64_t index) {
    switch (attribute.type) {
    case CUDNN_TYPE_BACKEND_DESCRIPTOR: {
        const auto child = Descriptors::share(element<void*>(elements, index));
        require(child->finalized, CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED, rule.spelled,
                " takes a finalized descriptor");
        require(rule.name == CUDNN_ATTR_OPERATIONGRAPH_OPS || child->kind == rule.child,
                CUDNN_STATUS_BAD_PARAM_DESCRIPTOR_TYPE, rule.spelled, " takes another descriptor");
        return attribute.children.push_back(child);
    }
    case CUDNN_TYPE_FLOAT:
        return attribute.reals.push_back(element<float>(elements, index));
    case CUDNN_TYPE_DOUBLE:
        return attribute.reals.push_back(element<double>(elements, index));
    case CUDNN_TYPE_BOOLEAN:
        return attribute.integers.push_back(element<bool>(elements, index));
    case CUDNN_TYPE_INT64:
    case CUDNN_TYPE_HANDLE:
    case CUDNN_TYPE_VOID_PTR:
        return attribute.integers.push_back(element<int64_t>(elements, index));
    default:
        return attribute.integers.push_back(element<int32_t>(elements, index));
    }
}

} // namespace

void Descriptor::set(Name name, Type type, int64_t count, const void* elements) {
    require(!finalized, CUDNN_STATUS_NOT_INITIALIZED, "the descriptor is already finalized");
    const Rule* rule = std::find_if(std::begin(rules), std::end(rules), [&](const Rule& candidate) {
        return candidate.owner == kind && candidate.name == name;
    });
    require(rule != std::end(rules), bad_param, "attribute ", name, " is not simulated for ",
            "descriptors of type ", kind);
    require(type == rule->type || (type == CUDNN_TYPE_DOUBLE && rule->type == CUDNN_TYPE_FLOAT),
            CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE, rule->spelled, " has another type");
    require(elements && (count == 1 || (count > 1 && rule->count == many)), bad_param,
            rule->spelled, " cannot take ", count, " elements");
    Attribute attribute{type, {}, {}, {}};
    for (int64_t index = 0; index < count; ++index)
        append(attribute, *rule, elements, index);
    attributes[name] = std::move(attribute);
}

void Descriptor::require_complete() const {
    for (const Rule& rule : rules)
        require(rule.owner != kind || rule.count == optional || has(rule.name), bad_param,
                rule.spelled, " is not set");
}

std::string Descriptor::json() const {
    std::string list;
    for (const auto& [name, attribute] : attributes) {
        if (attribute.type == CUDNN_TYPE_HANDLE)
            continue;
        std::string values;
        for (const int64_t value : attribute.integers)
            values += text(',', value);
        for (const double value : attribute.reals)
            values += text(',', std::setprecision(17), value);
        for (const auto& value : attribute.children)
            values += ',' + value->json();
        list += text(list.empty() ? "[" : ",[", name, ',', attribute.type, ",[", &values[1], "]]");
    }
    return text(R"({"type":)", kind, R"(,"attributes":[)", list, "]}");
}

const Descriptor& finalized_descriptor(const void* handle, Kind kind) {
    const Descriptor& descriptor = Descriptors::get(handle);
    require(descriptor.kind == kind, CUDNN_STATUS_BAD_PARAM_DESCRIPTOR_TYPE,
            "a descriptor has type ", descriptor.kind, ", not ", kind);
    require(descriptor.finalized, CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED,
            "a descriptor is not finalized");
    return descriptor;
}

} // namespace sim::dnn
