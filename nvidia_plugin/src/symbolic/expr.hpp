// Integer expressions over shape symbols and loop indices: extents, strides and coordinates.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <unordered_map>

#include "support/lists.hpp"

namespace ov::nvidia_gpu {

struct Atom;
using AtomPtr = std::shared_ptr<const Atom>;

struct Term {
    int64_t coefficient;
    std::vector<AtomPtr> factors;
};

struct Interval {
    double low;
    double high;
};

/// A polynomial over atoms, kept in one canonical form so that `==` proves equality.
class Expr {
public:
    Expr(int64_t constant = 0) : constant_(constant) {}
    explicit Expr(Atom atom);
    Expr(std::vector<Term> terms, int64_t constant);

    /// A number that is known once the inputs are. An extent is never negative.
    static Expr extent_symbol(int id);
    static Expr value_symbol(int id);
    /// A loop variable in [0, extent).
    static Expr index(int id, const Expr& extent);

    const std::vector<Term>& terms() const;
    int64_t constant_term() const { return constant_; }
    bool is_constant() const { return !terms_; }
    std::optional<int64_t> constant() const;
    /// The atom, if the expression is nothing else.
    const Atom* atom() const;

    bool has_index() const;
    bool uses_index(int id) const;
    bool has_symbol() const;
    /// Adds the ids of the symbols in the expression.
    void collect_symbols(std::set<int>& ids) const;
    /// How many atoms a kernel would spell out.
    double index_size() const;
    Interval bounds() const;
    size_t hash() const;

private:
    std::shared_ptr<const std::vector<Term>> terms_;
    int64_t constant_ = 0;
};

/// A step of shape arithmetic that has no symbolic form. It runs on the host.
struct HostFunction {
    const char* name;
    int64_t (*apply)(int64_t, int64_t);
};

struct Atom {
    enum Kind { Symbol, Index, Div, Mod, Min, Max, NonNegative, Broadcast, Host } kind;
    std::vector<Expr> args;
    Interval bounds;
    int id = 0;
    const HostFunction* function = nullptr;
    // Derived from the fields above.
    size_t hash = 0;
    bool has_index = false;
    bool has_symbol = false;
    double size = 1;
};

constexpr double largest_extent = double(int64_t{1} << 48);
constexpr Interval any_integer{-0x1p63, 0x1p63};

inline size_t mix_hash(size_t seed, size_t value) {
    seed = (seed ^ value) * 0x9e3779b97f4a7c15;
    return (seed ^ (seed >> 29)) + 1;
}

/// Total orders, negative where `a` comes first. Monomials are in graded lexicographic order.
int compare(const Atom& a, const Atom& b);
int compare(const std::vector<AtomPtr>& a, const std::vector<AtomPtr>& b);
int compare(const Expr& a, const Expr& b);

inline bool operator==(const Expr& a, const Expr& b) { return compare(a, b) == 0; }
inline bool operator!=(const Expr& a, const Expr& b) { return compare(a, b) != 0; }
inline bool operator<(const Expr& a, const Expr& b) { return compare(a, b) < 0; }
Expr operator+(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
inline Expr operator-(const Expr& a) { return a * -1; }
inline Expr operator-(const Expr& a, const Expr& b) { return a + -b; }
inline Expr product(const std::vector<AtomPtr>& factors) { return Expr({{1, factors}}, 0); }

/// Division rounds down. A dividend that holds an index must not be negative where it is used.
Expr operator/(const Expr& a, const Expr& b);
Expr operator%(const Expr& a, const Expr& b);
inline Expr ceil_div(const Expr& a, const Expr& b) { return (a + b - 1) / b; }
/// Whether `a` is provably a multiple of `n`.
bool divisible(const Expr& a, int64_t n);
/// Turns `(x / n) * n + x % n` back into `x`.
Expr recombine(const Expr& sum);

Expr min(const Expr& a, const Expr& b);
Expr max(const Expr& a, const Expr& b);
inline Expr clamp(const Expr& x, const Expr& low, const Expr& high) {
    return min(max(x, low), high);
}
/// Conditions are 0 or 1, so a product is their conjunction.
Expr at_least(const Expr& a, const Expr& b);
inline Expr less(const Expr& a, const Expr& b) { return at_least(b, a + 1); }
inline Expr equal(const Expr& a, const Expr& b) { return at_least(a, b) * at_least(b, a); }
inline Expr within(const Expr& x, const Expr& extent) { return at_least(x, 0) * less(x, extent); }
inline Expr choose(const Expr& condition, const Expr& a, const Expr& b) {
    return condition * (a - b) + b;
}
bool provably_at_least(const Expr& a, const Expr& b);
/// The extent that NumPy's broadcasting gives.
Expr broadcast_extent(const Expr& a, const Expr& b);
Expr call(const HostFunction& function, const Expr& a, const Expr& b = 0);

/// Replaces index `k` by `values[k]`, all at once.
Expr substitute(const Expr& e, const std::vector<Expr>& values);
/// Replaces the atoms at the top of the polynomial.
Expr replace_atoms(const Expr& e, const std::function<Expr(const AtomPtr&)>& replacement);

/// Computes expressions without indices for one value of each symbol.
class Evaluator {
public:
    explicit Evaluator(std::vector<int64_t> symbols = {}) : symbols_(std::move(symbols)) {}
    int64_t operator()(const Expr& e);
    std::vector<int64_t> operator()(const std::vector<Expr>& list);

private:
    int64_t evaluate(const Atom& atom);

    std::vector<int64_t> symbols_;
    std::unordered_map<AtomPtr, int64_t> known_;
};

} // namespace ov::nvidia_gpu
