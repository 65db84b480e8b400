// The atoms that are not polynomial, each with the rules that simplify it away.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "symbolic/expr.hpp"

namespace ov::nvidia_gpu {
namespace {

// A zero divisor only arises for empty tensors, whose coordinates nobody reads.
int64_t floor_div(int64_t a, int64_t b) {
    if (b == 0 || b == -1)
        return int64_t(uint64_t(a) * uint64_t(b));
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

/// dividend = quotient * divisor + rest
struct Division {
    Expr quotient;
    Expr rest;
};

Division divide_by_constant(const Expr& dividend, int64_t divisor) {
    std::vector<Term> whole, rest;
    for (const Term& term : dividend.terms())
        if (term.coefficient % divisor == 0)
            whole.push_back({term.coefficient / divisor, term.factors});
        else
            rest.push_back(term);
    // The constant goes wherever it brings the lowest value of the rest into [0, divisor).
    const Expr variable(std::move(rest), 0);
    const double low = variable.bounds().low;
    const int64_t shift = variable.has_index() && std::abs(low) < largest_extent ? low : 0;
    const int64_t carried = floor_div(dividend.constant_term() + shift, divisor);
    return {Expr(std::move(whole), carried),
            variable + dividend.constant_term() - Expr(carried) * divisor};
}

Division long_division(Expr dividend, const Expr& divisor) {
    if (divisor.is_constant())
        return divide_by_constant(dividend, divisor.constant_term());
    const Term& lead = divisor.terms().front();
    const auto precedes = [](const AtomPtr& a, const AtomPtr& b) { return compare(*a, *b) < 0; };
    Expr quotient;
    std::vector<Term> rest;
    for (size_t next = 0; next < dividend.terms().size();) {
        const Term& term = dividend.terms()[next++];
        Term factor{term.coefficient / lead.coefficient, {}};
        std::set_difference(term.factors.begin(), term.factors.end(), lead.factors.begin(),
                            lead.factors.end(), std::back_inserter(factor.factors), precedes);
        if (term.coefficient % lead.coefficient != 0 ||
            factor.factors.size() + lead.factors.size() != term.factors.size()) {
            rest.push_back(term);
            continue;
        }
        const Expr moved({factor}, 0);
        const auto unseen = dividend.terms().begin() + (std::exchange(next, 0) - 1);
        quotient = quotient + moved;
        dividend =
            Expr({unseen, dividend.terms().end()}, dividend.constant_term()) - moved * divisor;
    }
    return {quotient, Expr(std::move(rest), dividend.constant_term())};
}

bool provably_below(const Expr& x, const Expr& limit) {
    return provably_at_least(x, 0) && provably_at_least(limit, x + 1);
}

/// Finds a unit > 1 that divides `multiple`, with e = unit * quotient + rest and rest < unit.
/// This separates the lane of a vector from the vector's position.
std::optional<std::pair<int64_t, Division>> split_small_part(const Expr& e, const Expr& multiple) {
    int64_t common = multiple.constant_term();
    for (const Term& term : multiple.terms())
        common = std::gcd(common, term.coefficient);
    for (const Term& term : e.terms())
        if (const int64_t unit = std::gcd(common, term.coefficient); unit > 1)
            if (Division parts = divide_by_constant(e, unit); provably_below(parts.rest, unit))
                return std::pair(unit, std::move(parts));
    return std::nullopt;
}

Expr quotient_atom(const Expr& a, const Expr& b) {
    const Interval x = a.bounds(), y = b.bounds();
    Interval range = any_integer;
    if (b.is_constant())
        range = {std::floor(x.low / y.low), std::floor(x.high / y.low)};
    else if (a.has_index() || (x.low >= 0 && y.low >= 0))
        range = {0, x.high};
    if (a.has_index())
        range = {std::max(range.low, 0.0), std::max(range.high, 0.0)};
    return Expr(Atom{Atom::Div, {a, b}, range});
}

/// Dividends with indices stay whole, so that they remain real positions, which fit a kernel's
/// index type and are not negative.
Division divide_index(const Expr& a, const Expr& b) {
    if (Division exact = long_division(a, b); provably_below(exact.rest, b))
        return exact;
    if (const auto split = split_small_part(a, b)) {
        const auto& [unit, parts] = *split;
        const Expr coarse = b / unit;
        return {parts.quotient / coarse, parts.quotient % coarse * unit + parts.rest};
    }
    const Atom* inner = a.atom();
    return {inner && inner->kind == Atom::Div ? inner->args[0] / (inner->args[1] * b)
                                              : quotient_atom(a, b),
            Expr(Atom{Atom::Mod, {a, b}, {0, std::max(b.bounds().high - 1, 0.0)}})};
}

Expr divide_extent(const Expr& a, const Expr& b) {
    const auto [quotient, rest] = long_division(a, b);
    if (provably_below(rest, b) || rest == 0)
        return quotient;
    if (!b.is_constant())
        return quotient_atom(a, b);
    const Expr variable = rest - rest.constant_term();
    // Nested divisors merge, for as long as their product cannot wrap.
    if (const Atom* inner = variable.atom();
        inner && inner->kind == Atom::Div && inner->args[1].is_constant() &&
        inner->args[1].bounds().high * b.bounds().high < largest_extent)
        return quotient +
               (inner->args[0] + inner->args[1] * rest.constant_term()) / (inner->args[1] * b);
    return quotient + quotient_atom(rest, b);
}

Expr extremum(Atom::Kind kind, const Expr& a, const Expr& b) {
    const bool is_min = kind == Atom::Min;
    if (provably_at_least(a, b))
        return is_min ? b : a;
    if (provably_at_least(b, a))
        return is_min ? a : b;
    const Interval x = a.bounds(), y = b.bounds();
    const auto pick = [&](double p, double q) { return is_min ? std::min(p, q) : std::max(p, q); };
    return Expr(
        Atom{kind, {std::min(a, b), std::max(a, b)}, {pick(x.low, y.low), pick(x.high, y.high)}});
}

Expr rebuild(const Atom& atom, const std::vector<Expr>& args) {
    switch (atom.kind) {
    case Atom::Div:
        return args[0] / args[1];
    case Atom::Mod:
        return args[0] % args[1];
    case Atom::NonNegative:
        return at_least(args[0], 0);
    case Atom::Broadcast:
        return std::accumulate(args.begin(), args.end(), Expr(1), broadcast_extent);
    case Atom::Host:
        return call(*atom.function, args[0], args[1]);
    default:
        return extremum(atom.kind, args[0], args[1]);
    }
}

} // namespace

Expr operator/(const Expr& a, const Expr& b) {
    if (b == 1 || b == 0)
        return a * b;
    if (a.is_constant() && b.is_constant())
        return floor_div(a.constant_term(), b.constant_term());
    if (b.is_constant() && b.constant_term() < 0)
        return -a / -b;
    return a.has_index() ? divide_index(a, b).quotient : divide_extent(a, b);
}

Expr operator%(const Expr& a, const Expr& b) {
    if (b == 1 || b == 0)
        return 0;
    return a.has_index() ? divide_index(a, b).rest : a - a / b * b;
}

bool divisible(const Expr& a, int64_t n) {
    return a.constant_term() % n == 0 &&
           all_of(a.terms(), [n](const Term& term) { return term.coefficient % n == 0; });
}

Expr recombine(const Expr& sum) {
    const Expr expanded = replace_atoms(sum, [](const AtomPtr& atom) {
        if (atom->kind != Atom::Mod)
            return product({atom});
        return atom->args[0] - atom->args[0] / atom->args[1] * atom->args[1];
    });
    return expanded.terms().size() < sum.terms().size() ? recombine(expanded) : sum;
}

bool provably_at_least(const Expr& a, const Expr& b) {
    if (a.is_constant() && b.is_constant())
        return a.constant_term() >= b.constant_term();
    // Where a constant is so large that the difference could wrap, the ranges alone decide.
    if (std::abs(double(a.constant_term())) + std::abs(double(b.constant_term())) > 0x1p61)
        return a == b || a.bounds().low > b.bounds().high;
    const Expr difference = a - b;
    if (difference.bounds().low >= 0)
        return true;
    if (!difference.has_index())
        return false;
    // An index is at most its extent less one, which may cancel against the other terms.
    std::vector<Term> least;
    for (const Term& term : difference.terms()) {
        const bool lowers =
            term.coefficient < 0 &&
            all_of(term.factors, [](const AtomPtr& atom) { return atom->bounds.low >= 0; });
        const Expr lowest = replace_atoms(Expr({term}, 0), [&](const AtomPtr& atom) {
            const bool ranged = atom->kind == Atom::Index || atom->kind == Atom::Mod;
            return lowers && ranged ? atom->args.back() - 1 : product({atom});
        });
        least.insert(least.end(), lowest.terms().begin(), lowest.terms().end());
        least.push_back({lowest.constant_term(), {}});
    }
    return Expr(std::move(least), difference.constant_term()).bounds().low >= 0;
}

Expr min(const Expr& a, const Expr& b) { return extremum(Atom::Min, a, b); }
Expr max(const Expr& a, const Expr& b) { return extremum(Atom::Max, a, b); }

Expr at_least(const Expr& a, const Expr& b) {
    if (provably_at_least(a, b))
        return 1;
    if (a.is_constant() && b.is_constant())
        return 0;
    if (provably_at_least(b - 1, a))
        return 0;
    const Expr difference = a - b;
    if (difference.has_index())
        if (const auto split = split_small_part(difference, 0))
            return at_least(split->second.quotient, 0);
    return Expr(Atom{Atom::NonNegative, {difference}, {0, 1}});
}

Expr broadcast_extent(const Expr& a, const Expr& b) {
    if (a == b || b == 1 || (a.is_constant() && a != 1))
        return a;
    if (a == 1 || b.is_constant())
        return b;
    std::vector<Expr> members;
    for (const Expr& side : {a, b})
        if (const Atom* atom = side.atom(); atom && atom->kind == Atom::Broadcast)
            members.insert(members.end(), atom->args.begin(), atom->args.end());
        else
            members.push_back(side);
    std::sort(members.begin(), members.end());
    members.erase(std::unique(members.begin(), members.end()), members.end());
    return Expr(Atom{Atom::Broadcast, std::move(members), {0, largest_extent}});
}

Expr call(const HostFunction& function, const Expr& a, const Expr& b) {
    if (a.is_constant() && b.is_constant())
        return function.apply(a.constant_term(), b.constant_term());
    return Expr(Atom{Atom::Host, {a, b}, any_integer, 0, &function});
}

Expr substitute(const Expr& e, const std::vector<Expr>& values) {
    if (!e.has_index())
        return e;
    return replace_atoms(e, [&](const AtomPtr& atom) {
        if (!atom->has_index)
            return product({atom});
        if (atom->kind == Atom::Index)
            return values.at(atom->id);
        return rebuild(*atom,
                       each(atom->args, [&](const Expr& e) { return substitute(e, values); }));
    });
}

int64_t Evaluator::operator()(const Expr& e) {
    uint64_t sum = e.constant_term();
    for (const Term& term : e.terms()) {
        uint64_t value = term.coefficient;
        for (const AtomPtr& factor : term.factors) {
            auto found = known_.find(factor);
            if (found == known_.end())
                found = known_.emplace(factor, evaluate(*factor)).first;
            value *= found->second;
        }
        sum += value;
    }
    return sum;
}

std::vector<int64_t> Evaluator::operator()(const std::vector<Expr>& list) {
    return each(list, [&](const Expr& e) { return (*this)(e); });
}

int64_t Evaluator::evaluate(const Atom& atom) {
    if (atom.kind == Atom::Symbol)
        return symbols_.at(atom.id);
    return rebuild(atom, each(atom.args, [&](const Expr& e) { return Expr((*this)(e)); }))
        .constant_term();
}

} // namespace ov::nvidia_gpu
