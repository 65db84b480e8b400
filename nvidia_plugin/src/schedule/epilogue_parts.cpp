#include "schedule/epilogue_parts.hpp"

namespace ov::nvidia_gpu {
namespace {

/// A place where a step reads a value, over the indices of its root.
struct Site {
    Coordinates at;
    /// It is read at most where this holds, and `always` if it is under no branch.
    Expr condition = 1;
    bool always = true;
};

class SiteFinder {
public:
    SiteFinder(const Step& step, Value wanted) : step_(step), wanted_(wanted) {}

    /// Gives false where the coordinates depend on a loop or on data.
    bool visit(Value v, const Site& site) {
        if (!seen_.emplace(v->id, site.at, site.condition, site.always).second)
            return true;
        if (v == wanted_)
            sites.push_back(site);
        if (step_.inputs.count(v))
            return true;
        if (const auto* op = v.as<View>())
            return visit(v.input(0), {substitute(op->at, site.at), site.condition, site.always});
        if (v.as<Reduce>() || (v.as<Gather>() && reaches(v.input(0))))
            return false;
        for (size_t k = v.as<Gather>() ? 1 : 0; k < v->inputs.size(); ++k)
            if (!visit(v.input(k), v.as<Piecewise>() ? piece(*v.as<Piecewise>(), k, site) : site))
                return false;
        return true;
    }

    std::vector<Site> sites;

private:
    static Site piece(const Piecewise& op, size_t k, const Site& site) {
        const Expr first = substitute(op.conditions[0], site.at);
        return {substitute(op.at[k], site.at), k == 0 ? first : 1 - first, false};
    }

    bool reaches(Value v) {
        return v == wanted_ || (!step_.inputs.count(v) && searched_.insert(v).second &&
                                any_of(v->inputs, [&](Value input) { return reaches(input); }));
    }

    const Step& step_;
    const Value wanted_;
    std::set<std::tuple<size_t, Coordinates, Expr, bool>> seen_;
    ValueSet searched_;
};

/// A dynamic extent may turn out to be 1 and broadcast. This is the coordinate where none does.
Expr without_broadcast(const Expr& coordinate, std::vector<Expr>& conditions) {
    std::vector<Term> terms = coordinate.terms();
    for (Term& term : terms) {
        const auto indexed = those(term.factors, [](const AtomPtr& a) { return a->has_index; });
        if (indexed.size() == 1 && indexed[0]->kind == Atom::Index)
            remove_where(term.factors, [&](const AtomPtr& factor) {
                if (factor->kind != Atom::NonNegative)
                    return false;
                intern(conditions, max(product({factor}), equal(indexed[0]->args[0], 1)));
                return true;
            });
    }
    return Expr(terms, coordinate.constant_term());
}

/// Tries all values of the few indices that it uses.
bool is_always_zero(const Expr& e, const Dims& dims) {
    const Axes used = those(axis_range(0, dims.size()), [&](size_t k) { return e.uses_index(k); });
    const Dims extents = pick(dims, used);
    const int64_t cases = count(extents).constant().value_or(INT64_MAX);
    for (int64_t n = 0; n < cases; ++n) {
        Coordinates at(dims.size());
        const Coordinates values = unflatten(n, extents);
        for (size_t k = 0; k < used.size(); ++k)
            at[used[k]] = values[k];
        if (cases > 1024 || substitute(e, at) != 0)
            return false;
    }
    return true;
}

/// Whether the site reads the column itself, or its partner at the distance that all parts share.
bool pairs_up(FusedProduct& fused, const Site& site, const Expr& column, const Dims& dims) {
    const int64_t shift = (site.at.back() - column).constant_term(), distance = std::abs(shift);
    if (shift == 0)
        return true;
    if ((fused.distance != 0 && fused.distance != distance) || fused.product.is_narrow ||
        fused.product.columns % (2 * distance) != 0)
        return false;
    fused.distance = distance;
    const Expr is_second = column / distance % 2;
    return is_always_zero(site.condition * (shift > 0 ? is_second : 1 - is_second), dims);
}

/// Whether `order`, over the indices of `dims`, counts through the product's rows in turn.
bool is_in_turn(const Coordinates& order, const Dims& dims, FusedProduct& fused) {
    if (flatten(order, fused.row_dims) == flatten(indices(dims), dims))
        return true;
    const auto long_axes = [](const Dims& list) {
        return those(axis_range(0, list.size()), [&](size_t k) { return list[k] != 1; });
    };
    const Axes own = long_axes(dims), theirs = long_axes(fused.row_dims);
    if (pick(order, theirs) != pick(indices(dims), own))
        return false;
    for (size_t k = 0; k < own.size(); ++k)
        intern(fused.conditions, equal(dims[own[k]], fused.row_dims[theirs[k]]));
    return true;
}

} // namespace

EpiloguePart whole_result(const Step& product) {
    const size_t last = product.root.rank() - 1;
    return {product, {product.root},
            {last},  axis_range(0, last),
            0,       product.root.dim(-1).constant_term()};
}

std::optional<FusedProduct> with_reader(FusedProduct fused, const Step& product, const Step& reader,
                                        bool sole) {
    const Dims& dims = reader.root.dims();
    SiteFinder finder(reader, product.root);
    if (reader.anchor || !reader.row_reductions.empty() || count(dims) == 0 ||
        !finder.visit(reader.root, {indices(dims)}))
        return std::nullopt;
    const auto certain = those(finder.sites, [](const Site& site) { return site.always; });
    if (certain.empty())
        return std::nullopt;
    const Coordinates own =
        std::min_element(certain.begin(), certain.end(), [](const Site& a, const Site& b) {
            return a.at.back().constant_term() < b.at.back().constant_term();
        })->at;

    EpiloguePart added{reader, reader.outputs(), {}, {}, own.back().constant_term(), 0};
    for (size_t axis = 0; axis < dims.size(); ++axis)
        (own.back().uses_index(axis) ? added.column_axes : added.row_axes).push_back(axis);
    const Dims column_dims = pick(dims, added.column_axes), row_dims = pick(dims, added.row_axes);
    if (!is_static(column_dims) ||
        own.back() !=
            flatten(pick(indices(dims), added.column_axes), column_dims) + added.first_column)
        return std::nullopt;
    added.columns = count(column_dims).constant_term();

    const auto row_of = [&](const Coordinates& at) {
        return each(part(at, 0, at.size() - 1),
                    [&](const Expr& e) { return without_broadcast(e, fused.conditions); });
    };
    const Coordinates row = row_of(own);
    if (any_of(added.column_axes, [&](size_t axis) { return uses_index(row, axis); }) ||
        !all_of(finder.sites, [&](const Site& site) {
            return row_of(site.at) == row && (site.at.back() - own.back()).is_constant() &&
                   pairs_up(fused, site, own.back(), dims);
        }))
        return std::nullopt;
    Coordinates renumbered(dims.size());
    for (size_t k = 0; k < row_dims.size(); ++k)
        renumbered[added.row_axes[k]] = Expr::index(k, row_dims[k]);
    const Coordinates order = substitute(row, renumbered);
    intern(fused.conditions, equal(count(row_dims), fused.product.rows));
    if (!is_in_turn(order, row_dims, fused)) {
        if (!sole)
            return std::nullopt;
        fused.row_dims = row_dims;
        fused.row_order = order;
    }
    added.step.inputs.erase(product.root);
    added.step.inputs.insert(product.inputs.begin(), product.inputs.end());
    fused.epilogue.push_back(added);
    return fused;
}

} // namespace ov::nvidia_gpu
