#include "codegen/emitter.hpp"

#include "ir/arithmetic.hpp"
#include "ir/strided.hpp"
#include "ir/views.hpp"

namespace ov::nvidia_gpu {
namespace {

const char* reducer(Value v) { return v.as<Reduce>()->kind.name; }

/// As bits, which is exact and covers infinities and NaN.
std::string literal_text(Type type, int64_t bits) {
    if (type == element::f64)
        return text("__longlong_as_double(i64(", uint64_t(bits), "ull))");
    if (!type.is_real())
        return text(register_type(type), "(", uint64_t(bits), "ull)");
    return text("__uint_as_float(", bit_cast<uint32_t>(float(real_from_bits(bits))), "u)");
}

Expr without_remainders(const Expr& sum) {
    return replace_atoms(sum, [](const AtomPtr& atom) {
        if (atom->kind != Atom::Mod)
            return product({atom});
        const Expr &dividend = atom->args[0], &divisor = atom->args[1];
        return dividend - dividend / divisor * divisor;
    });
}

} // namespace

Emitter::Emitter(const Step& step, const Storage& storage, int width)
    : element(index.declare("index_t(element)", width, true)), step_(step), storage_(storage),
      width_(width) {}

Register Emitter::value(Value v, const Coordinates& at) {
    if (const auto given = given_.find(v); given != given_.end())
        return given->second;
    const Key key(v->id, at);
    for (const auto& scope : scopes_)
        if (const auto known = scope.find(key); known != scope.end())
            return known->second;
    Register result = step_.inputs.count(v) ? load(v, at) : compute(v, at);
    // Later steps read it from memory, and this one must see the same bits.
    if (contains(step_.side_outputs, v) && v.type().is_real() && storage_.of(v).size() == 2)
        result =
            define("f32", "widen(" + narrowed(v, result) + ")", result.varies && !in_one_element_);
    return scopes_.back()[key] = result;
}

Register Emitter::compute(Value v, const Coordinates& at) {
    if (const auto reader = readers_.find(v); reader != readers_.end()) {
        const Register given = reader->second(at);
        return width_ == 1 ? define("f32", checked(v, given.name + "[0]"), false)
                           : define("f32", checked(v, given.in_element()), !in_one_element_);
    }
    if (const auto* op = v.as<Literal>())
        return {literal_text(v.type(), op->bits)};
    if (const auto* op = v.as<Formula>()) {
        const Expr number = substitute(op->value, at);
        return define("i64", index.print_number(number), varies(number));
    }
    if (v.as<View>())
        return value(v.input(0), substitute(coordinates_of(v), at));
    if (const auto* op = v.as<Piecewise>())
        return piecewise(v, *op, at);
    if (const auto* op = v.as<Gather>())
        return gather(v, *op, at);
    if (const auto* op = v.as<Reduce>())
        return serial_reduction(v, *op, at);
    if (v.as<Store>() || v.as<Append>() || v.as<Fusion>())
        return value(v->inputs.back(), at);
    return v.as<Map>() ? map(v, at) : value(plain_form(v), at);
}

Coordinates Emitter::coordinates_of(Value view) {
    Coordinates at = view.as<View>()->at;
    const Coordinates own = indices(view.dims());
    for (size_t k = 0; assumes_no_broadcast_ && k < at.size(); ++k)
        for (size_t axis = 0; axis < own.size(); ++axis) {
            const Expr &from = view.input(0).dim(k), &to = view.dim(axis);
            if (from.is_constant() || own[axis] == 0 || at[k] == own[axis] ||
                at[k] != own[axis] * at_least(from, 2))
                continue;
            at[k] = own[axis];
            intern(assumptions_, equal(from, to));
            if (equal_extent(from) != equal_extent(to))
                equal_extents_[equal_extent(from)] = equal_extent(to);
        }
    return at;
}

Expr Emitter::equal_extent(Expr extent) const {
    while (equal_extents_.count(extent))
        extent = equal_extents_.at(extent);
    return extent;
}

Register Emitter::load(Value v, const Coordinates& at) {
    const Expr position =
        flatten(at, each(v.dims(), [&](const Expr& e) { return equal_extent(e); }));
    const std::string type = register_type(v.type());
    const auto widened = [&](const std::string& element) {
        return is_opaque(v) || v.as<ConcatBuffer>() ? checked(v, "widen(" + element + ")")
                                                    : "widen(" + element + ")";
    };
    const auto first = pack_position(position);
    if (!first)
        return define(type, widened("*" + address(v, position)), varies(position));
    const Register pack = define("auto", text("load<", width_, ">", address(v, *first)), false);
    return define(type, widened(pack.name + ".at[element]"), true);
}

std::string Emitter::checked(Value v, const std::string& number) {
    checks_range_ |= storage_.may_overflow(v);
    return storage_.may_overflow(v) ? "checked(" + number + ", overflowed)" : number;
}

std::string Emitter::narrowed(Value v, const Register& data) {
    const Type type = storage_.of(v);
    if (storage_.may_overflow(v)) {
        checks_range_ = true;
        return "narrow_checked(" + data.in_element() + ", overflowed)";
    }
    return text(type == element::bf16 && type != v.type() ? "narrow_finite"
                                                          : "narrow<" + memory_type(type) + ">",
                "(", data.in_element(), ")");
}

std::string Emitter::pack(Value v, const Register& data) {
    const Register result =
        declare(text("Pack<", memory_type(storage_.of(v)), ", ", width_, ">"), false);
    assign({result.name + (width_ == 1 ? ".at[0]" : ".at"), width_ > 1}, narrowed(v, data));
    return result.name;
}

void Emitter::store(Value output, const Coordinates& at, const Register& data) {
    const std::string address = pointer(output);
    // What underflows f16 can end as 0 / 0.
    if (output.type().is_real() &&
        any_of(step_.inputs, [&](Value v) { return storage_.may_overflow(v); }) &&
        any_of(output.graph().outputs,
               [&](auto& given) { return base_of(given.value) == output; })) {
        checks_range_ = true;
        each_element(data.varies, [&] { line("overflowed |= isnan(" + data.in_element() + ");"); });
    }
    const Destination destination = destination_of(output);
    Coordinates shifted = at;
    if (destination.offset != 0)
        shifted[destination.axis] = at[destination.axis] + destination.offset;
    const Expr position = flatten(shifted, destination.dims);
    if (const auto first = pack_position(position)) {
        const std::string packed = pack(output, data);
        line(text("store(", address, " + ", index.print_offset(*first), ", ", packed, ");"));
    } else {
        each_element(varies(position), [&] {
            line(text(address, "[", index.print_offset(position), "] = ", narrowed(output, data),
                      ";"));
        });
    }
}

Register Emitter::map(Value v, const Coordinates& at) {
    const auto operands = each(v->inputs, [&](Value input) { return value(input, at); });
    const std::string type = register_type(v.type());
    const std::string pattern = v.as<Map>()->cuda();
    std::string expression;
    for (size_t k = 0; k < pattern.size(); ++k)
        if (pattern[k] != '$')
            expression += pattern[k];
        else
            expression += pattern[++k] == 'T' ? type : operands.at(pattern[k] - '0').in_element();
    const bool any_varies =
        any_of(operands, [](const Register& operand) { return operand.varies; });
    return define(type, type + "(" + expression + ")", any_varies && !in_one_element_);
}

Register Emitter::piecewise(Value v, const Piecewise& op, const Coordinates& at) {
    const std::vector<Expr> conditions = join(substitute(op.conditions, at), {1});
    const Register result = declare(register_type(v.type()), varies(at));
    each_element(varies(conditions), [&] {
        std::string otherwise;
        for (size_t k = 0; k < conditions.size(); ++k) {
            if (conditions[k] == 0)
                continue;
            const bool last = conditions[k] == 1;
            block(
                last ? otherwise : text(otherwise, "if (", index.print(conditions[k]), " != 0) "),
                [&] { assign(result, value(v.input(k), substitute(op.at[k], at)).in_element()); });
            if (last)
                break;
            otherwise = "else ";
        }
    });
    return result;
}

Register Emitter::gather(Value v, const Gather& op, const Coordinates& at) {
    std::vector<Register> positions;
    bool per_element = false;
    for (Value input : part(v->inputs, 1)) {
        positions.push_back(value(input, at));
        per_element |= positions.back().varies;
    }
    const std::string type = register_type(v.type());
    const Register result = declare(type, varies(at));
    each_element(per_element, [&] {
        Coordinates source = substitute(op.at, at);
        std::string inside;
        for (size_t k = 0; k < positions.size(); ++k) {
            const Expr& extent = v.input(0).dim(op.axes[k]);
            const std::string given = positions[k].in_element(), limit = index.print_number(extent);
            const Register wrapped = define(
                "u64", text("u64(", given, ") + (is_negative(", given, ") ? ", limit, " : 0)"),
                false);
            const std::string is_within = text(wrapped.name, " < u64(", limit, ")");
            inside += (k ? " && " : "") + is_within;
            source[op.axes[k]] =
                index.declare(text("index_t(", is_within, " ? ", wrapped.name, " : 0)"), extent);
        }
        // Where there is a first element to read instead, no load waits for a branch.
        if (all_of(op.axes,
                   [&](size_t axis) { return provably_at_least(v.input(0).dim(axis), 1); }))
            return assign(result, text(inside, " ? ", value(v.input(0), source).in_element(), " : ",
                                       type, "(0)"));
        block("if (" + inside + ") ",
              [&] { assign(result, value(v.input(0), source).in_element()); });
        block("else ", [&] { assign(result, type + "(0)"); });
    });
    return result;
}

Register Emitter::serial_reduction(Value v, const Reduce& op, Coordinates at) {
    const Register total = start_reduction(v, varies(at));
    const std::function<void(size_t)> nest = [&](size_t k) {
        if (k == op.axes.size())
            return accumulate(v, total, value(v.input(0), at), false);
        const Expr& extent = v.input(0).dim(op.axes[k]);
        const std::string counter = text("r", registers_++);
        at[op.axes[k]] = index.declare(counter, extent);
        block(text("for (index_t ", counter, " = 0; ", counter, " != ", index.print(extent), "; ++",
                   counter, ") "),
              [&] { nest(k + 1); });
    };
    nest(0);
    return total;
}

Register Emitter::start_reduction(Value v, bool varies) {
    const std::string type = register_type(v.type());
    const Register total = declare(type, varies);
    assign(total, text(reducer(v), "::identity<", type, ">()"));
    return total;
}

void Emitter::accumulate(Value v, const Register& total, const Register& term,
                         bool across_elements) {
    each_element(across_elements, [&] {
        assign(total,
               text(reducer(v), "::apply(", total.in_element(), ", ", term.in_element(), ")"));
    });
}

Expr Emitter::named(const std::string& name, const std::string& value, const Expr& extent) {
    line(text("[[maybe_unused]] const index_t ", name, " = ", value, ";"));
    return index.declare(name, extent);
}

void Emitter::line(const std::string& statement) {
    code_ += std::string(4 * scopes_.size(), ' ') + statement + '\n';
}

void Emitter::block(const std::string& head, const std::function<void()>& body) {
    line(head + "{");
    scopes_.emplace_back();
    body();
    scopes_.pop_back();
    line("}");
}

bool Emitter::varies(const Coordinates& at) const {
    return any_of(at, [this](const Expr& e) { return varies(e); });
}

std::optional<Expr> Emitter::pack_position(const Expr& position) const {
    if (!varies(position))
        return std::nullopt;
    // A quotient and its remainder may cancel, and leave the element outside both.
    for (const Expr& form : {position, without_remainders(position)})
        if (const Expr first = form - element; !varies(first) && divisible(first, width_))
            return first;
    return std::nullopt;
}

void Emitter::each_element(bool needed, const std::function<void()>& body) {
    if (!needed || in_one_element_ || width_ == 1)
        return body();
    in_one_element_ = true;
    line("#pragma unroll");
    block(text("for (int element = 0; element < ", width_, "; ++element) "), body);
    in_one_element_ = false;
}

Register Emitter::declare(const std::string& type, bool varies) {
    const Register result{text("v", registers_++), varies};
    line(text(type, " ", result.name, varies ? text("[", width_, "];") : ";"));
    return result;
}

void Emitter::assign(const Register& target, const std::string& expression) {
    each_element(target.varies, [&] { line(target.in_element() + " = " + expression + ";"); });
}

Register Emitter::define(const std::string& type, const std::string& expression, bool varies) {
    if (varies) {
        const Register result = declare(type, true);
        assign(result, expression);
        return result;
    }
    const Register result{text("v", registers_++)};
    line(text("const ", type, " ", result.name, " = ", expression, ";"));
    return result;
}

std::string Emitter::address(Value v, const Expr& position) {
    // Where a slice starts is an argument, so that the steps of an unrolled loop share a kernel.
    const int64_t start =
        slice_starts_.emplace(v, std::max<int64_t>(position.constant_term(), 0)).first->second;
    if (start == 0)
        return text("(", pointer(v), " + ", index.print_offset(position), ")");
    return text("(", pointer(v), " + ", index.argument(start), " + ",
                index.print_offset(position - start), ")");
}

std::string Emitter::pointer(Value v) { return text("p", intern(buffers_, v)); }

} // namespace ov::nvidia_gpu
