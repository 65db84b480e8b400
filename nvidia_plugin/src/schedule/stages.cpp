#include "schedule/stages.hpp"

#include "ir/host_values.hpp"

namespace ov::nvidia_gpu {
namespace {

/// In registers, the narrower reals are f32 already.
Value unconverted(Value v) {
    while (v.is_map(Scalar::Convert) && v.type() == element::f32 && v.input(0).type().is_real() &&
           v.input(0).type() != element::f64)
        v = v.input(0);
    return v;
}

/// What is taken from the terms of `first` to give `difference`, or null.
Value subtracted(Value difference, Value first) {
    return difference.is_map(Scalar::Subtract) &&
                   unconverted(difference.input(0)) == unconverted(first.input(0))
               ? base_of(difference.input(1))
               : Value();
}

bool is_count(Value v, const Expr& terms) {
    v = base_of(v);
    if (v.is_map(Scalar::Convert))
        return is_count(v.input(0), terms);
    if (const auto* formula = v.as<Formula>())
        return formula->value == terms;
    return v.as<Literal>() && terms.is_constant() &&
           HostValues().uniform(v) == (v.type() == element::f32 ? float(terms.constant_term())
                                                                : double(terms.constant_term()));
}

Stage::Kind kind_of(Value first, Value second, const Expr& terms) {
    const Reduce &a = *first.as<Reduce>(), &b = *second.as<Reduce>();
    const Value term = unconverted(second.input(0));
    if (!first.type().is_real() || a.axes != b.axes || b.kind.op != Scalar::Add || !term.as<Map>())
        return Stage::Alone;
    const Value centre = subtracted(term.input(0), first);
    if (a.kind.op == Scalar::Maximum)
        return term.is_map(Scalar::Exp) && centre == first ? Stage::Softmax : Stage::Alone;
    const bool squares = (term.is_map(Scalar::Multiply) && term.input(0) == term.input(1)) ||
                         (term.is_map(Scalar::Power) && HostValues().uniform(term.input(1)) == 2);
    return a.kind.op == Scalar::Add && squares && centre && centre.is_map(Scalar::Divide) &&
                   centre.input(0) == first && is_count(centre.input(1), terms)
               ? Stage::Variance
               : Stage::Alone;
}

} // namespace

std::vector<Stage> stages_of(const Step& step) {
    std::vector<Stage> stages;
    for (const auto& [v, at] : step.row_reductions) {
        Stage* const open =
            stages.empty() || stages.back().kind != Stage::Alone ? nullptr : &stages.back();
        if (open && step.row_reductions.at(open->reductions[0]) == at)
            open->kind = kind_of(open->reductions[0], v, count(step.row));
        if (open && open->kind != Stage::Alone)
            open->reductions.push_back(v);
        else
            stages.push_back({Stage::Alone, {v}});
    }
    return stages;
}

} // namespace ov::nvidia_gpu
