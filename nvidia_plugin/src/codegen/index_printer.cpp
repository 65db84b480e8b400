#include "codegen/index_printer.hpp"

namespace ov::nvidia_gpu {

Expr IndexPrinter::declare(const std::string& name, const Expr& extent, bool varies) {
    if (varies)
        varying_.push_back(names_.size());
    names_.push_back(name);
    return Expr::index(names_.size() - 1, extent);
}

bool IndexPrinter::varies(const Expr& e) const {
    return any_of(varying_, [&](int id) { return e.uses_index(id); });
}

std::string IndexPrinter::print(const Expr& e) { return print_sum(e, false); }
std::string IndexPrinter::print_number(const Expr& e) { return "i64(" + print_sum(e, true) + ")"; }

std::string IndexPrinter::print_sum(const Expr& e, bool as_number) {
    // Terms with the same indices share one coefficient.
    std::map<Expr, std::vector<Term>> coefficients;
    if (e.constant_term() != 0 || e.is_constant())
        coefficients[1] = {{e.constant_term(), {}}};
    for (const Term& term : e.terms()) {
        std::vector<AtomPtr> indexed, shaped;
        for (const AtomPtr& factor : term.factors)
            (factor->has_index ? indexed : shaped).push_back(factor);
        coefficients[product(indexed)].push_back({term.coefficient, shaped});
    }
    std::string sum;
    for (const auto& [indexed, terms] : coefficients) {
        const Expr coefficient(terms, 0);
        std::string term =
            coefficient != 1 || indexed == 1 ? print_shape(coefficient, as_number) : "";
        for (const Term& only : indexed.terms())
            for (const AtomPtr& factor : only.factors)
                term += text(term.empty() ? "" : " * ", as_number ? "u64(signed_t(" : "",
                             print_atom(*factor), as_number ? "))" : "");
        sum += (sum.empty() ? "" : " + ") + term;
    }
    return e.atom() || !e.has_index() ? sum : "(" + sum + ")";
}

std::string IndexPrinter::print_atom(const Atom& atom) {
    if (atom.kind == Atom::Index)
        return names_.at(atom.id);
    const std::string a = print(atom.args[0]);
    if (atom.kind == Atom::NonNegative)
        return text("index_t(signed_t(", a, ") >= 0)");
    const std::string b = print(atom.args[1]);
    if (atom.kind == Atom::Div || atom.kind == Atom::Mod)
        return text("(", a, atom.kind == Atom::Div ? " / " : " % ", b, ")");
    OPENVINO_ASSERT(atom.kind == Atom::Min || atom.kind == Atom::Max);
    return text("index_t(", atom.kind == Atom::Min ? "minimum" : "maximum", "(signed_t(", a,
                "), signed_t(", b, ")))");
}

std::string IndexPrinter::print_shape(const Expr& e, bool as_number) {
    const char* type = as_number ? "u64(" : "index_t(";
    if (e.is_constant())
        return e == INT64_MIN ? text(type, uint64_t(INT64_MIN), "ull)")
                              : text(type, e.constant_term(), "ll)");
    return text(type, argument(e), ")");
}

} // namespace ov::nvidia_gpu
