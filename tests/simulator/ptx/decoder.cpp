#include "core/call.h"
#include "instructions/table.h"
#include "ptx/kernel.h"

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <utility>

using sim::text;

namespace ptx {
namespace {

u64 round_up(u64 value, u64 step) { return (value + step - 1) / step * step; }

struct Symbol {
    const Variable* variable = nullptr;
    // A register has planes from its first use, and anything else an address in its space.
    std::optional<Operand> planes{};
    std::optional<u64> address{};
    Space space = Space::generic;
};

using Scope = std::unordered_map<std::string, Symbol>;

class Decoder {
public:
    Decoder(const Module& module, const Function& function) : module_(module) {
        for (const Variable& variable : module.variables)
            globals_[variable.name] = {&variable};
        const std::pair<const char*, u32> vectors[] = {
            {"%tid.", tid}, {"%ntid.", ntid}, {"%ctaid.", ctaid}, {"%nctaid.", nctaid}};
        for (const auto& [name, plane] : vectors)
            for (u32 axis = 0; axis < 3; ++axis)
                globals_[text(name, "xyz"[axis])].planes = Operand{plane + axis};
        globals_["%laneid"].planes = Operand{laneid};
        globals_["_"].planes = new_register(true);

        Scope parameters;
        u64 end = 0;
        for (const Variable& parameter : function.parameters) {
            const u64 address = round_up(end, parameter.alignment);
            parameters[parameter.name] = {&parameter, {}, address, Space::parameter};
            kernel.parameters.push_back({address, parameter.bytes()});
            end = address + parameter.bytes();
        }
        kernel.max_threads = function.max_threads;
        add_body(function, parameters);
        kernel.code.push_back(
            {&semantics_of("exit"), {}, 0, false, false, {}, &function.body.back()});
    }

    Kernel kernel;

private:
    void add_body(const Function& function, const Scope& parameters) {
        if (std::count(callers_.begin(), callers_.end(), &function))
            throw Refusal("recursion is not simulated");
        callers_.push_back(&function);
        std::vector<Scope> callers_scopes = std::exchange(scopes_, {parameters});
        std::map<std::string, size_t> labels;
        std::vector<std::pair<size_t, std::string>> jumps;
        const auto jump = [&](const Statement& statement, const std::string& label) {
            jumps.emplace_back(kernel.code.size(), label);
            start_instruction(statement, "bra");
        };
        for (const Statement& statement : function.body) {
            const std::string operation = statement.name.substr(0, statement.name.find('.'));
            if (statement.kind == Statement::open_scope)
                scopes_.emplace_back();
            else if (statement.kind == Statement::close_scope)
                scopes_.pop_back();
            else if (statement.kind == Statement::declaration)
                scopes_.back()[statement.variable.name] = {&statement.variable};
            else if (statement.kind == Statement::label)
                add_label(labels, statement.name);
            else if (operation == "bra")
                jump(statement, statement.arguments.at(0).names.at(0));
            else if (operation == "ret")
                jump(statement, "the end");
            else if (operation == "call")
                add_call(statement);
            else
                add_instruction(statement);
        }
        add_label(labels, "the end");
        for (const auto& [position, label] : jumps)
            kernel.code[position].offset = labels.at(label);
        scopes_ = std::move(callers_scopes);
        callers_.pop_back();
    }

    void add_label(std::map<std::string, size_t>& labels, const std::string& name) const {
        if (!labels.emplace(name, kernel.code.size()).second)
            throw Refusal("two labels named " + name + " are not simulated");
    }

    // A callee's parameters are the caller's own variables, in local memory.
    void add_call(const Statement& statement) {
        std::string callee;
        std::vector<Symbol> arguments;
        for (const Argument& argument : statement.arguments)
            for (const std::string& name : argument.names)
                if (argument.kind == Argument::list)
                    arguments.push_back(symbol(name));
                else
                    callee = name;
        if (callee == "vprintf" || callee == "cudaGraphSetConditional") {
            Instruction& instruction = start_instruction(statement, callee);
            for (const Symbol& argument : arguments)
                instruction.operands.push_back(constant(argument.address.value()));
            return;
        }
        const auto found = module_.functions.find(callee);
        if (found == module_.functions.end() || !statement.guard.empty())
            throw Refusal("the call of " + callee + " is not simulated");
        Scope parameters;
        for (size_t k = 0; k < arguments.size(); ++k)
            parameters[found->second.parameters.at(k).name] = arguments[k];
        add_body(found->second, parameters);
    }

    // The table's name for the statement, which says more than PTX does of some instructions.
    std::string spelling(const Statement& statement) {
        std::string name = statement.name;
        if (std::exchange(has_just_arrived_, name == "barrier.cluster.arrive.aligned") !=
            (name == "barrier.cluster.wait.aligned"))
            throw Refusal("a cluster's barrier is simulated only with its wait right after it");
        if (name.rfind("cp.async.c", 0) == 0 && statement.arguments.size() > 2) {
            if (statement.arguments[0].offset != 0 || statement.arguments[1].offset != 0)
                throw Refusal("cp.async with an offset is not simulated");
            return text(name, " of ", statement.arguments.size());
        }
        for (size_t k = 0; k < statement.arguments.size(); ++k) {
            const Argument& argument = statement.arguments[k];
            if (argument.kind == Argument::list && name.rfind("mov.", 0) == 0)
                name += text(k == 0 ? " into " : " from ", argument.names.size());
            if (const size_t at = name.find(".param");
                argument.kind == Argument::address && at != std::string::npos &&
                symbol(argument.names[0]).space == Space::local)
                name.replace(at, std::string(".param").size(), ".local");
        }
        return name;
    }

    void add_instruction(const Statement& statement) {
        Instruction& instruction = start_instruction(statement, spelling(statement));
        for (const Argument& argument : statement.arguments) {
            if (argument.kind == Argument::address)
                instruction.offset = argument.offset;
            for (const std::string& name : argument.names)
                instruction.operands.push_back(
                    operand(name, argument.kind == Argument::address ? 0 : argument.offset));
        }
        // A shuffle's predicate is optional.
        if (statement.name.rfind("shfl.", 0) == 0 && statement.arguments[0].kind != Argument::list)
            instruction.operands.insert(instruction.operands.begin() + 1, operand("_"));
        if (instruction.operands.size() != instruction.semantics->operand_count)
            throw Refusal(text("the instruction ", statement.name, " with ",
                               instruction.operands.size(), " operands is not simulated"));
    }

    Instruction& start_instruction(const Statement& statement, const std::string& name) {
        const bool is_guarded = !statement.guard.empty();
        return kernel.code.emplace_back(
            Instruction{&semantics_of(name),
                        {},
                        0,
                        is_guarded,
                        statement.guard_is_negated,
                        is_guarded ? operand(statement.guard) : Operand{},
                        &statement});
    }

    Operand operand(const std::string& name, s64 offset = 0) {
        if (is_number(name))
            return constant(bits_of_number(name) + offset);
        const Symbol& found = symbol(name);
        return found.planes ? *found.planes : constant(*found.address + offset);
    }

    Operand new_register(bool is_wide) {
        return {std::exchange(kernel.plane_count, kernel.plane_count + 1 + is_wide), is_wide};
    }

    Operand constant(u64 bits) {
        const auto [entry, is_new] = kernel.constants.try_emplace(bits);
        if (is_new)
            entry->second = {new_register(true).plane, true, true};
        return entry->second;
    }

    Symbol& symbol(const std::string& name) {
        const std::string family = name.substr(0, name.find_last_not_of("0123456789") + 1);
        for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
            if (const auto found = scope->find(name); found != scope->end())
                return placed(found->second);
            if (const auto found = scope->find(family); found != scope->end())
                return placed((*scope)[name] = {found->second.variable});
        }
        const auto found = globals_.find(name);
        if (found == globals_.end())
            throw Refusal("the operand " + name + " is not simulated");
        return placed(found->second);
    }

    Symbol& placed(Symbol& symbol) {
        if (symbol.planes || symbol.address)
            return symbol;
        const Variable& variable = *symbol.variable;
        if (variable.space == ".reg") {
            symbol.planes = new_register(variable.element_bytes == 8);
        } else if (variable.space == ".shared") {
            symbol.address = shared_address(variable);
        } else if (variable.space == ".local" || variable.space == ".param") {
            symbol.space = Space::local;
            symbol.address = round_up(kernel.local_bytes, variable.alignment);
            kernel.local_bytes = *symbol.address + variable.bytes();
        } else {
            symbol.address = constant_address(variable);
        }
        return symbol;
    }

    // A function's variable is the same one wherever the function is inlined.
    u64 shared_address(const Variable& variable) {
        if (variable.elements == 0)
            return dynamic_shared_address;
        const auto [entry, is_new] = shared_addresses_.try_emplace(&variable);
        if (is_new) {
            const auto& placed = kernel.shared_variables;
            const u64 end = placed.empty() ? 0 : placed.back().address + placed.back().bytes;
            // No better aligned than it asks to be.
            entry->second = round_up(end, page_bytes) + page_bytes + variable.alignment;
            kernel.shared_variables.push_back({entry->second, variable.bytes()});
        }
        return entry->second;
    }

    u64 constant_address(const Variable& variable) {
        std::string& memory = kernel.constant_memory;
        const u64 offset = round_up(memory.size(), variable.alignment);
        memory.resize(offset);
        for (const u64& element : variable.initial)
            memory.append(reinterpret_cast<const char*>(&element), variable.element_bytes);
        memory.resize(offset + variable.bytes());
        return window(Space::constant) + offset;
    }

    const Module& module_;
    Scope globals_;
    std::vector<Scope> scopes_;
    std::vector<const Function*> callers_;
    std::map<const Variable*, u64> shared_addresses_;
    bool has_just_arrived_ = false;
};

} // namespace

Kernel decode(const Module& module, const Function& function) {
    return Decoder(module, function).kernel;
}

} // namespace ptx
