// Einsum, as contractions of two operands at a time.
#include <openvino/op/einsum.hpp>

#include "lowering/builders/contraction.hpp"
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

using Einsum = ov::op::v7::Einsum;
using Extents = std::map<int32_t, Expr>;

/// A letter is its code. The axes of an ellipsis count from its end, as they broadcast.
Labels labels_of(const std::string& subscript, size_t rank) {
    constexpr int32_t after_the_letters = 128;
    const std::vector<std::string> names = Einsum::extract_labels(subscript);
    Labels labels;
    for (const std::string& name : names)
        if (name != "...")
            labels.push_back(name[0]);
        else
            for (int32_t k = int32_t(rank + 1 - names.size()); k > 0; --k)
                labels.push_back(after_the_letters + k);
    require_valid(labels.size() == rank, "'", subscript, "' does not fit rank ", rank);
    return labels;
}

Labels distinct(const Labels& labels) {
    Labels found;
    for (int32_t label : labels)
        intern(found, label);
    return found;
}

Dims extents_of(const Labels& labels, const Extents& extents) {
    return each(labels, [&](int32_t label) { return extents.at(label); });
}

/// Drops the axes that only broadcast, and takes the diagonal where a label repeats.
Labelled operand(Value x, const Labels& labels, const Extents& extents) {
    Labels own;
    for (size_t k = 0; k < labels.size(); ++k)
        if (!contains(own, labels[k]) && (x.dim(k) != 1 || extents.at(labels[k]) == 1))
            own.push_back(labels[k]);
    const Dims dims = extents_of(own, extents);
    Extents index;
    for (size_t k = 0; k < own.size(); ++k)
        index[own[k]] = Expr::index(k, dims[k]);
    const Coordinates at = each(labels, [&](int32_t label) { return index[label]; });
    return {view(broadcast(x, extents_of(labels, extents)), dims, at), own};
}

/// Contracts the pair that takes the fewest multiplications.
void contract_cheapest(std::vector<Labelled>& operands, Labels kept, const Extents& extents) {
    std::tuple<double, size_t, size_t> best{INFINITY, 0, 1};
    for (size_t j = 1; j < operands.size(); ++j)
        for (size_t i = 0; i < j; ++i) {
            const Labels both = distinct(join(operands[i].labels, operands[j].labels));
            best = std::min(best, {typical_count(extents_of(both, extents)), i, j});
        }
    const auto [cost, i, j] = best;
    for (size_t k = 0; k < operands.size(); ++k)
        if (k != i && k != j)
            kept = distinct(join(kept, operands[k].labels));
    operands[i] = contract(operands[i], operands[j], kept);
    operands.erase(operands.begin() + j);
}

Value einsum(const Op& op) {
    std::vector<std::string> subscripts;
    std::string result_subscript;
    Einsum::parse_equation(op.text("equation"), subscripts, result_subscript);
    std::vector<Labels> labels;
    Extents extents;
    for (Value x : op.inputs) {
        labels.push_back(labels_of(subscripts.at(labels.size()), x.rank()));
        for (size_t k = 0; k < x.rank(); ++k) {
            Expr& extent = extents.emplace(labels.back()[k], 1).first->second;
            extent = broadcast_extent(extent, x.dim(k));
        }
    }
    std::vector<Labelled> operands;
    for (Value x : op.inputs)
        operands.push_back(operand(x, labels[operands.size()], extents));

    const auto is_letter = [](char c) { return c != '.'; };
    size_t rank = std::count_if(result_subscript.begin(), result_subscript.end(), is_letter);
    if (contains(result_subscript, '.'))
        rank += std::distance(extents.upper_bound('z'), extents.end());
    const Labels result = labels_of(result_subscript, rank);
    while (operands.size() > 1)
        contract_cheapest(operands, result, extents);
    return operands[0].keeping(result).arranged(result);
}

const RowGroup rows({{"Einsum", {7}, einsum}});

} // namespace
} // namespace ov::nvidia_gpu
