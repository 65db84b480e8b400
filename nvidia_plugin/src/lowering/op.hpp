// One OpenVINO operation, as its lowering sees it.
#pragma once

#include <openvino/core/node.hpp>

#include "ir/arithmetic.hpp"
#include "ir/host_values.hpp"

namespace ov::nvidia_gpu {

/// Why a particular use of an operation cannot run.
struct Unsupported : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// The model must be lowered again when this is known.
struct NeedsValue {
    Expr value;
};

/// Its own, or that of the operation which it stands for in an imported model.
ov::NodeTypeInfo type_of(const ov::Node& node);
/// 0 for an operation of no opset.
int opset_of(const ov::NodeTypeInfo& operation);

class Lowerer;

class Op {
public:
    Op(ov::Node& node, Values inputs, Lowerer& lowerer);

    Value operator[](size_t k) const { return inputs.at(k); }
    bool has(size_t k) const { return k < inputs.size(); }
    /// For the operations whose absent inputs are empty constants.
    Value optional(size_t k) const {
        return has(k) && count(inputs[k].dims()) != 0 ? inputs[k] : Value();
    }
    /// The opset that introduced this version of the operation.
    int version() const { return opset_of(node.get_type_info()); }
    Type output_type(size_t k = 0) const;

    // Attributes, by their names in an IR. Those of an enumeration are in lower case.
    bool has_attribute(const std::string& name) const { return attributes_.count(name); }
    int64_t integer(const std::string& name) const { return attribute<int64_t>(name); }
    double real(const std::string& name) const { return attribute<double>(name); }
    bool flag(const std::string& name) const { return attribute<bool>(name); }
    std::string text(const std::string& name) const { return attribute<std::string>(name); }
    std::string choice(const std::string& name) const;
    std::vector<int64_t> integers(const std::string& name) const {
        return attribute<std::vector<int64_t>>(name);
    }
    template <class T> const T& attribute(const std::string& name) const {
        return attributes_.at(name).as<T>();
    }

    /// The elements of a small tensor that feeds shapes. Reals are the bits of doubles. Where they
    /// depend on tensor data, the segment ends here and the host reads them.
    std::vector<Expr> symbolic(size_t k) const { return symbolic(inputs.at(k)); }
    std::vector<Expr> symbolic(Value v) const;
    /// The same, where they must be extents.
    Dims extents(size_t k) const;
    /// The elements of an input that decides the structure of the computation. Where they are not
    /// known yet, the model is compiled for each value of the inputs that they depend on.
    std::vector<int64_t> constants(size_t k) const;
    std::vector<double> constant_reals(size_t k) const;
    Axes axes(size_t k, size_t rank) const;
    int64_t fixed(const Expr& extent) const;
    /// A u64 scalar that counts the inferences of the compiled model, from 0.
    Value inference_count() const;

    ov::Node& node;
    const Values inputs;
    Graph& graph;
    HostValues& host;
    Lowerer& lowerer;

private:
    ov::AnyMap attributes_;
};

/// A negative axis counts from the end.
size_t normal_axis(int64_t axis, size_t rank);

template <class T> Dims to_dims(const std::vector<T>& numbers) {
    return Dims(numbers.begin(), numbers.end());
}

} // namespace ov::nvidia_gpu
