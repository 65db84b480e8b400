// The canonical polynomial form: ordering, sums, products and bounds.
#include "symbolic/expr.hpp"

#include <algorithm>
#include <mutex>
#include <string_view>
#include <unordered_set>

namespace ov::nvidia_gpu {
namespace {

template <class T> int order(const T& a, const T& b) { return a < b ? -1 : b < a; }

// Wrapping, since models use the largest integer to mean "to the end".
int64_t add(int64_t a, int64_t b) { return int64_t(uint64_t(a) + uint64_t(b)); }
int64_t multiply(int64_t a, int64_t b) { return int64_t(uint64_t(a) * uint64_t(b)); }

bool precedes(const AtomPtr& a, const AtomPtr& b) { return compare(*a, *b) < 0; }

template <class Predicate> bool any_atom(const Expr& e, Predicate holds) {
    for (const Term& term : e.terms())
        for (const AtomPtr& factor : term.factors)
            if (holds(*factor))
                return true;
    return false;
}

/// Equal atoms are one object. An extent may use the one before it twice, and comparing two long
/// chains of those as trees would take exponential time.
AtomPtr shared(Atom atom) {
    struct Table {
        std::mutex mutex;
        std::unordered_multimap<size_t, std::pair<const Atom*, std::weak_ptr<const Atom>>> atoms;
    };
    // Never destroyed, as atoms may outlive the library's statics.
    static Table& table = *new Table;
    const AtomPtr made(new Atom(std::move(atom)), [](const Atom* unused) {
        std::unique_lock lock(table.mutex);
        auto [entry, end] = table.atoms.equal_range(unused->hash);
        entry = std::find_if(entry, end, [&](const auto& e) { return e.second.first == unused; });
        if (entry != end)
            table.atoms.erase(entry);
        lock.unlock();
        delete unused;
    });
    const std::lock_guard lock(table.mutex);
    for (auto [entry, end] = table.atoms.equal_range(made->hash); entry != end; ++entry)
        if (compare(*entry->second.first, *made) == 0)
            if (AtomPtr known = entry->second.second.lock())
                return known;
    table.atoms.emplace(made->hash, std::pair(made.get(), made));
    return made;
}

} // namespace

Expr::Expr(Atom atom) {
    atom.hash = mix_hash(mix_hash(atom.kind, atom.id), atom.bounds.low < 0);
    if (atom.function)
        atom.hash = mix_hash(atom.hash, std::hash<std::string_view>{}(atom.function->name));
    atom.has_index = atom.kind == Atom::Index;
    atom.has_symbol = atom.kind == Atom::Symbol;
    for (const Expr& arg : atom.args) {
        atom.hash = mix_hash(atom.hash, arg.hash());
        atom.has_index |= arg.has_index();
        atom.has_symbol |= arg.has_symbol();
        atom.size += arg.index_size();
    }
    terms_ = std::make_shared<std::vector<Term>>(1, Term{1, {shared(std::move(atom))}});
}

Expr::Expr(std::vector<Term> terms, int64_t constant) : constant_(constant) {
    std::sort(terms.begin(), terms.end(),
              [](const Term& a, const Term& b) { return compare(a.factors, b.factors) < 0; });
    std::vector<Term> merged;
    for (Term& term : terms) {
        if (term.factors.empty())
            constant_ = add(constant_, term.coefficient);
        else if (!merged.empty() && compare(merged.back().factors, term.factors) == 0)
            merged.back().coefficient = add(merged.back().coefficient, term.coefficient);
        else
            merged.push_back(std::move(term));
        if (!merged.empty() && merged.back().coefficient == 0)
            merged.pop_back();
    }
    if (!merged.empty())
        terms_ = std::make_shared<std::vector<Term>>(std::move(merged));
}

Expr Expr::extent_symbol(int id) { return Expr(Atom{Atom::Symbol, {}, {0, largest_extent}, id}); }

Expr Expr::value_symbol(int id) { return Expr(Atom{Atom::Symbol, {}, any_integer, id}); }

Expr Expr::index(int id, const Expr& extent) {
    if (extent == 1)
        return 0;
    return Expr(Atom{Atom::Index, {extent}, {0, std::max(extent.bounds().high - 1, 0.0)}, id});
}

const std::vector<Term>& Expr::terms() const {
    static const std::vector<Term> none;
    return terms_ ? *terms_ : none;
}

std::optional<int64_t> Expr::constant() const {
    return terms_ ? std::nullopt : std::optional(constant_);
}

const Atom* Expr::atom() const {
    if (constant_ != 0 || terms().size() != 1)
        return nullptr;
    const Term& term = terms().front();
    return term.coefficient == 1 && term.factors.size() == 1 ? term.factors[0].get() : nullptr;
}

bool Expr::has_index() const {
    return any_atom(*this, [](const Atom& atom) { return atom.has_index; });
}

bool Expr::uses_index(int id) const {
    return any_atom(*this, [id](const Atom& atom) {
        if (atom.kind == Atom::Index)
            return atom.id == id;
        return atom.has_index &&
               any_of(atom.args, [id](const Expr& arg) { return arg.uses_index(id); });
    });
}

bool Expr::has_symbol() const {
    return any_atom(*this, [](const Atom& atom) { return atom.has_symbol; });
}

void Expr::collect_symbols(std::set<int>& ids) const {
    std::unordered_set<const Atom*> seen;
    for (std::vector<const Expr*> pending{this}; !pending.empty();) {
        const Expr& e = *pending.back();
        pending.pop_back();
        for (const Term& term : e.terms())
            for (const AtomPtr& factor : term.factors) {
                if (factor->kind == Atom::Symbol)
                    ids.insert(factor->id);
                if (seen.insert(factor.get()).second)
                    for (const Expr& arg : factor->args)
                        pending.push_back(&arg);
            }
    }
}

double Expr::index_size() const {
    double size = 0;
    for (const Term& term : terms())
        for (const AtomPtr& factor : term.factors)
            size += factor->has_index ? factor->size : 0;
    return size;
}

Interval Expr::bounds() const {
    Interval sum{double(constant_), double(constant_)};
    for (const Term& term : terms()) {
        Interval range{double(term.coefficient), double(term.coefficient)};
        for (const AtomPtr& factor : term.factors) {
            const auto [low, high] = factor->bounds;
            const auto corners = {range.low * low, range.low * high, range.high * low,
                                  range.high * high};
            range = {std::max(std::min(corners), -1e30), std::min(std::max(corners), 1e30)};
        }
        sum = {sum.low + range.low, sum.high + range.high};
    }
    return sum;
}

size_t Expr::hash() const {
    size_t seed = mix_hash(0, constant_);
    for (const Term& term : terms()) {
        seed = mix_hash(seed, term.coefficient);
        for (const AtomPtr& factor : term.factors)
            seed = mix_hash(seed, factor->hash);
    }
    return seed;
}

int compare(const Atom& a, const Atom& b) {
    if (&a == &b)
        return 0;
    if (int c = order(std::tuple(a.kind, a.id, a.hash, a.function, a.args.size()),
                      std::tuple(b.kind, b.id, b.hash, b.function, b.args.size())))
        return c;
    for (size_t k = 0; k < a.args.size(); ++k)
        if (int c = compare(a.args[k], b.args[k]))
            return c;
    return 0;
}

int compare(const std::vector<AtomPtr>& a, const std::vector<AtomPtr>& b) {
    if (a.size() != b.size())
        return order(b.size(), a.size());
    for (size_t k = 0; k < a.size(); ++k)
        if (int c = compare(*a[k], *b[k]))
            return c;
    return 0;
}

int compare(const Expr& a, const Expr& b) {
    const auto &x = a.terms(), &y = b.terms();
    if (int c =
            order(std::pair(x.size(), a.constant_term()), std::pair(y.size(), b.constant_term())))
        return c;
    for (size_t k = 0; &x != &y && k < x.size(); ++k) {
        if (int c = order(x[k].coefficient, y[k].coefficient))
            return c;
        if (int c = compare(x[k].factors, y[k].factors))
            return c;
    }
    return 0;
}

Expr operator+(const Expr& a, const Expr& b) {
    if (a == 0 || b == 0)
        return a == 0 ? b : a;
    std::vector<Term> terms = a.terms();
    terms.insert(terms.end(), b.terms().begin(), b.terms().end());
    return Expr(std::move(terms), add(a.constant_term(), b.constant_term()));
}

Expr operator*(const Expr& a, const Expr& b) {
    if (a == 1 || b == 1)
        return a == 1 ? b : a;
    std::vector<Term> terms;
    for (const auto& [side, scale] :
         {std::pair(&a, b.constant_term()), std::pair(&b, a.constant_term())})
        for (const Term& term : side->terms())
            if (scale != 0)
                terms.push_back({multiply(term.coefficient, scale), term.factors});
    for (const Term& x : a.terms())
        for (const Term& y : b.terms()) {
            Term both{multiply(x.coefficient, y.coefficient), {}};
            std::merge(x.factors.begin(), x.factors.end(), y.factors.begin(), y.factors.end(),
                       std::back_inserter(both.factors), precedes);
            terms.push_back(std::move(both));
        }
    return Expr(std::move(terms), multiply(a.constant_term(), b.constant_term()));
}

Expr replace_atoms(const Expr& e, const std::function<Expr(const AtomPtr&)>& replacement) {
    // Summed at once: the extent of a concatenation has a term for each of its parts.
    std::vector<Term> terms;
    int64_t constant = e.constant_term();
    for (const Term& term : e.terms()) {
        Expr replaced = term.coefficient;
        for (const AtomPtr& factor : term.factors)
            replaced = replaced * replacement(factor);
        terms.insert(terms.end(), replaced.terms().begin(), replaced.terms().end());
        constant = add(constant, replaced.constant_term());
    }
    return Expr(std::move(terms), constant);
}

} // namespace ov::nvidia_gpu
