#include "ir/strided.hpp"

namespace ov::nvidia_gpu {
namespace {

Expr position(Value v) {
    return flatten(v.as<View>() ? v.as<View>()->at : indices(v.dims()), base_of(v).dims());
}

/// The one stride that walks the axes [begin, end) as if they were a single axis.
std::optional<Expr> collapse(const Dims& dims, const Strided& layout, size_t begin, size_t end,
                             const Expr& if_single) {
    std::optional<Expr> innermost;
    Expr expected;
    for (size_t k = end; k-- > begin;) {
        if (dims[k] == 1)
            continue;
        if (innermost && layout.strides[k] != expected)
            return std::nullopt;
        innermost = innermost.value_or(layout.strides[k]);
        expected = layout.strides[k] * dims[k];
    }
    return innermost.value_or(if_single);
}

} // namespace

std::optional<Strided> strided(Value v) {
    const Expr flat = position(v);
    Strided layout{flat.constant_term(), std::vector<Expr>(v.rank())};
    for (Term term : flat.terms()) {
        Expr* target = &layout.offset;
        for (size_t k = term.factors.size(); k-- > 0;) {
            const Atom& atom = *term.factors[k];
            if (!atom.has_index)
                continue;
            if (atom.kind != Atom::Index || target != &layout.offset)
                return std::nullopt;
            target = &layout.strides[atom.id];
            term.factors.erase(term.factors.begin() + k);
        }
        *target = *target + Expr({term}, 0);
    }
    return layout;
}

Destination destination_of(Value v) {
    if (const auto* append = v.as<Append>()) {
        const KvCaches& caches = v.graph().caches;
        return {caches.list[append->slot].dims, caches.list[append->slot].axis, caches.past};
    }
    const auto place = slice_of(v->op);
    if (!place)
        return {v.dims()};
    return {join(part(v.dims(), 0, v.rank() - 1), {place->width}), v.rank() - 1, place->offset};
}

bool is_dense(Value v) {
    return count(v.dims()) == count(base_of(v).dims()) &&
           position(v) == flatten(indices(v.dims()), v.dims());
}

std::optional<Matrices> as_matrices(Value v, bool one_matrix) {
    const auto layout = strided(v);
    if (!layout)
        return std::nullopt;
    const Dims& dims = v.dims();
    const size_t last = v.rank() - 1, first_row_axis = one_matrix ? 0 : last - 1;
    const Expr rows = count(part(dims, first_row_axis, last)), columns = dims[last];
    // These strides need no proof of their sign, which an extent such as `length - 2` lacks.
    if (const Expr batch = count(part(dims, 0, first_row_axis)); is_dense(v))
        return Matrices{0, batch, batch == 1 ? 0 : rows * columns, rows, columns, columns, true};
    const auto batch_stride = collapse(dims, *layout, 0, first_row_axis, 0);
    const auto row_stride = collapse(dims, *layout, first_row_axis, last, columns);
    if (!batch_stride || !row_stride || !provably_at_least(*batch_stride, 0))
        return std::nullopt;
    const Expr column_stride = columns == 1 ? 1 : layout->strides[last];
    const bool row_major = column_stride == 1 && provably_at_least(*row_stride, columns);
    if (!row_major && !((*row_stride == 1 || rows == 1) && provably_at_least(column_stride, rows)))
        return std::nullopt;
    return Matrices{layout->offset, count(part(dims, 0, first_row_axis)),    *batch_stride, rows,
                    columns,        row_major ? *row_stride : column_stride, row_major};
}

std::optional<Matrices> as_channel_slice(Value v) {
    const auto matrix = as_matrices(v, true);
    const bool suits = matrix && matrix->row_major && matrix->leading.is_constant() &&
                       divisible(matrix->columns, 8) && has_aligned_rows(v, 8);
    return suits || is_dense(v) ? matrix : std::nullopt;
}

bool has_aligned_rows(Value v, int64_t unit) {
    const auto layout = strided(v);
    return layout && (v.dim(-1) == 1 || layout->strides.back() == 1) &&
           divisible(layout->offset, unit) &&
           std::all_of(layout->strides.begin(), layout->strides.end() - 1,
                       [unit](const Expr& stride) { return divisible(stride, unit); });
}

} // namespace ov::nvidia_gpu
