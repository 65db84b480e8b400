// Symbolic shapes, and the row-major coordinates within them.
#pragma once

#include <numeric>

#include "symbolic/expr.hpp"

namespace ov::nvidia_gpu {

using Dims = std::vector<Expr>;
using Coordinates = std::vector<Expr>;
using Axes = std::vector<size_t>;

inline Expr count(const Dims& dims) {
    return std::accumulate(dims.begin(), dims.end(), Expr(1), std::multiplies<>());
}

inline bool is_static(const Dims& dims) {
    return all_of(dims, [](const Expr& d) { return d.is_constant(); });
}

inline Axes axis_range(size_t begin, size_t end) {
    Axes axes(end - begin);
    std::iota(axes.begin(), axes.end(), begin);
    return axes;
}

inline Axes inverse(const Axes& order) {
    Axes result(order.size());
    for (size_t k = 0; k < order.size(); ++k)
        result[order[k]] = k;
    return result;
}

/// One index for each axis, numbered from `first_id`.
inline Coordinates indices(const Dims& dims, int first_id = 0) {
    return each(dims, [&](const Expr& extent) { return Expr::index(first_id++, extent); });
}

inline Expr flatten(const Coordinates& at, const Dims& dims) {
    Expr position = 0;
    for (size_t k = 0; k < dims.size(); ++k)
        position = position * dims[k] + at[k];
    return recombine(position);
}

inline Coordinates unflatten(Expr position, const Dims& dims) {
    Coordinates at(dims.size());
    size_t first = 0;
    while (first < dims.size() && dims[first] == 1)
        ++first;
    for (size_t k = dims.size(); k-- > first;) {
        at[k] = k == first ? position : position % dims[k];
        position = position / dims[k];
    }
    return at;
}

inline Coordinates substitute(const Coordinates& at, const Coordinates& values) {
    return each(at, [&](const Expr& e) { return substitute(e, values); });
}

inline bool uses_index(const Coordinates& at, int id) {
    return any_of(at, [id](const Expr& e) { return e.uses_index(id); });
}

/// Each reshape or mirror can double the size of coordinates, so a long chain of them is cut.
inline bool is_too_intricate(const Coordinates& at) {
    return any_of(at, [](const Expr& e) { return e.index_size() > 200; });
}

constexpr int64_t typical_extent = 64;

/// A guess at the number of elements, for choices that must be made before shapes are known.
inline double typical_count(const Dims& dims) {
    double total = 1;
    for (const Expr& extent : dims)
        total *= std::max<int64_t>(extent.constant().value_or(typical_extent), 1);
    return total;
}

} // namespace ov::nvidia_gpu
