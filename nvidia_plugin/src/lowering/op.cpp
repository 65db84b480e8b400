#include "lowering/op.hpp"

#include <openvino/core/attribute_visitor.hpp>
#include <openvino/op/util/framework_node.hpp>

#include "lowering/lowerer.hpp"
#include "lowering/types.hpp"

namespace ov::nvidia_gpu {
namespace {

class AttributeReader : public ov::AttributeVisitor {
public:
    explicit AttributeReader(ov::AnyMap& into) : into_(into) {}

    using ov::AttributeVisitor::on_adapter;
    void on_adapter(const std::string&, ov::ValueAccessor<void>&) override {}
#define READ_AS(Stored, ...)                                                                       \
    void on_adapter(const std::string& name, ov::ValueAccessor<__VA_ARGS__>& value) override {     \
        into_[name] = Stored(value.get());                                                         \
    }
    READ_AS(std::string, std::string)
    READ_AS(bool, bool)
    READ_AS(int64_t, int64_t)
    READ_AS(double, double)
    READ_AS(std::vector<float>, std::vector<float>)
    READ_AS(std::vector<std::string>, std::vector<std::string>)
    READ_AS(integers, std::vector<int64_t>)
    READ_AS(integers, std::vector<int32_t>)
    READ_AS(integers, std::vector<uint64_t>)
#undef READ_AS

private:
    template <class T> static std::vector<int64_t> integers(const std::vector<T>& list) {
        return {list.begin(), list.end()};
    }

    ov::AnyMap& into_;
};

} // namespace

Op::Op(ov::Node& node, Values inputs, Lowerer& lowerer)
    : node(node), inputs(std::move(inputs)), graph(*lowerer.graph), host(lowerer.host),
      lowerer(lowerer) {
    AttributeReader reader(attributes_);
    node.visit_attributes(reader);
    if (const auto* placeholder = ov::as_type<ov::op::util::FrameworkNode>(&node))
        for (const auto& [name, value] : placeholder->get_attrs())
            attributes_[name] =
                value == "true" || value == "false" ? ov::Any(value == "true") : value;
}

ov::NodeTypeInfo type_of(const ov::Node& node) {
    // A front end's own placeholders, for what it could not convert, are of derived classes.
    if (node.get_type_info() != ov::op::util::FrameworkNode::get_type_info_static())
        return node.get_type_info();
    const auto& attributes = static_cast<const ov::op::util::FrameworkNode&>(node).get_attrs();
    return ov::NodeTypeInfo(attributes.get_type_name().c_str(), "extension");
}

int opset_of(const ov::NodeTypeInfo& operation) {
    int number = 0;
    std::sscanf(operation.get_version().c_str(), "opset%d", &number);
    return number;
}

Type Op::output_type(size_t k) const { return value_type(node.get_output_element_type(k)); }

std::string Op::choice(const std::string& name) const {
    std::string word = text(name);
    std::transform(word.begin(), word.end(), word.begin(),
                   [](char c) { return std::tolower(c, std::locale::classic()); });
    return word;
}

std::vector<Expr> Op::symbolic(Value v) const { return lowerer.symbolic(v); }

Value Op::inference_count() const { return lowerer.inference_count(); }

Dims Op::extents(size_t k) const {
    const Dims dims = symbolic(k);
    for (const Expr& extent : dims)
        graph.require(at_least(extent, 0), "{} is not an extent", {extent});
    return dims;
}

std::vector<int64_t> Op::constants(size_t k) const {
    return each(symbolic(k), [&](const Expr& e) { return fixed(e); });
}

std::vector<double> Op::constant_reals(size_t k) const {
    const bool real = inputs[k].type().is_real();
    return each(constants(k), [&](int64_t bits) { return real ? real_from_bits(bits) : bits; });
}

Axes Op::axes(size_t k, size_t rank) const {
    return each(constants(k), [&](int64_t axis) { return normal_axis(axis, rank); });
}

int64_t Op::fixed(const Expr& extent) const {
    if (const auto answer = lowerer.answers.find(extent); answer != lowerer.answers.end())
        return answer->second;
    if (!extent.is_constant())
        throw NeedsValue{extent};
    return extent.constant_term();
}

size_t normal_axis(int64_t axis, size_t rank) {
    if (axis < -int64_t(rank) || axis >= int64_t(rank))
        throw InvalidModel("axis ", axis, " is out of range for rank ", rank);
    return axis < 0 ? axis + rank : axis;
}

} // namespace ov::nvidia_gpu
