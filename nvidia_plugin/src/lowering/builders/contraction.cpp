#include "lowering/builders/contraction.hpp"

#include "cuda/library.hpp"
#include "ir/arithmetic.hpp"
#include "ir/strided.hpp"

namespace ov::nvidia_gpu {
namespace {

Labels filter(const Labels& labels, const Labels& others, bool wanted) {
    return those(labels, [&](int32_t label) { return contains(others, label) == wanted; });
}

Labelled in_memory_order(const Labelled& x) {
    const Axes order = memory_order({x.value}).value_or(axis_range(0, x.labels.size()));
    return {transpose(x.value, order), pick(x.labels, order)};
}

/// [batch..., rows, columns]
Value matrices(const Labelled& x, const Labels& batch, const Labels& rows, const Labels& columns) {
    return reshape(x.arranged(join(batch, rows, columns)),
                   join(x.extents(batch), {count(x.extents(rows)), count(x.extents(columns))}));
}

} // namespace

Labels among(const Labels& labels, const Labels& others) { return filter(labels, others, true); }
Labels except(const Labels& labels, const Labels& others) { return filter(labels, others, false); }

Dims Labelled::extents(const Labels& of) const {
    return pick(value.dims(), mode_positions(of, labels));
}

Value Labelled::arranged(const Labels& order) const {
    return transpose(value, mode_positions(order, labels));
}

Labelled Labelled::keeping(const Labels& kept) const {
    const Axes summed = mode_positions(except(labels, kept), labels);
    return {squeeze(sum(value, summed), summed), among(labels, kept)};
}

Labelled contract(Labelled a, Labelled b, const Labels& kept) {
    // A matmul's weights are its second operand.
    if (a.value->constant)
        std::swap(a, b);
    a = a.keeping(join(kept, b.labels));
    b = b.keeping(join(kept, a.labels));
    const Labels batch = among(kept, among(a.labels, b.labels));
    a = in_memory_order(a);
    b = in_memory_order(b);
    const Labels summed = except(a.labels, kept);
    const Labels rows = except(a.labels, b.labels), columns = except(b.labels, a.labels);
    const Value left = matrices(a, batch, rows, summed);
    const Value right = matrices(b, batch, columns, summed);
    const Labels labels = join(batch, rows, columns);
    const Dims dims = join(a.extents(batch), a.extents(rows), b.extents(columns));

    // Weights are laid out once, and a batch of plain matrices may be a part of an attention.
    const bool suits_matmul =
        !a.value.type().is_real() || summed.empty() || b.value->constant ||
        std::max({rows.size(), columns.size(), summed.size()}) == 1 ||
        (as_matrices(left, batch.empty()) && as_matrices(right, batch.empty()));
    if (suits_matmul || !cuda::has_cutensor())
        return {reshape(matmul(left, right), dims), labels};
    const Labels order = among(kept, labels);
    return {a.value.graph().add(Contraction{a.labels, b.labels, order}, {a.value, b.value},
                                a.value.type(), pick(dims, mode_positions(order, labels))),
            order};
}

} // namespace ov::nvidia_gpu
