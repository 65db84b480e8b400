// PTX as it is written: a module's variables and functions, and their statements.
#pragma once

#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace ptx {

// Valid PTX, perhaps, but not simulated. The message names what.
struct Refusal : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Variable {
    std::string space; // ".reg", ".shared", ...
    std::string name;
    unsigned element_bytes = 0;
    unsigned alignment = 0;
    // 0 for dynamic shared memory.
    size_t elements = 1;
    std::vector<uint64_t> initial;

    size_t bytes() const { return elements * element_bytes; }
};

struct Argument {
    enum Kind { single, list, address } kind = single;
    // Registers, symbols and numbers. `a|b` counts as a list.
    std::vector<std::string> names;
    int64_t offset = 0;
};

struct Statement {
    enum Kind { instruction, label, declaration, open_scope, close_scope } kind;
    // A label, or an instruction with all its modifiers, such as "ld.global.nc.f32".
    std::string name{};
    std::vector<Argument> arguments{};
    std::string guard{};
    bool guard_is_negated = false;
    Variable variable{};
    int line = 0;
};

struct Function {
    bool is_kernel = false;
    // The results come first.
    std::vector<Variable> parameters;
    unsigned max_threads = 1024;
    std::vector<Statement> body;
};

struct Module {
    int architecture = 0;
    std::vector<Variable> variables;
    // Only those with a body.
    std::map<std::string, Function> functions;
};

// Gives the statements as ptxas may take them: see contraction.h.
Module parse(std::string_view text);

bool is_number(const std::string& word);
uint64_t bits_of_number(const std::string& word);

} // namespace ptx
