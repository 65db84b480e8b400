#include "ptx/syntax.h"

#include "core/call.h"
#include "ptx/contraction.h"

#include <algorithm>
#include <cctype>
#include <cstring>

namespace ptx {
namespace {

// Words and single punctuation marks, without the comments.
class Tokens {
public:
    explicit Tokens(std::string_view text) : rest_(text) { advance(); }

    std::string_view peek() const { return next_; }
    int line() const { return line_; }

    std::string take() {
        if (next_.empty())
            throw Refusal("the PTX ends early");
        std::string token(next_);
        advance();
        return token;
    }

    bool take_if(std::string_view token) {
        const bool found = next_ == token;
        if (found)
            advance();
        return found;
    }

    void expect(std::string_view token) {
        if (!take_if(token))
            refuse();
    }

    [[noreturn]] void refuse() const {
        throw Refusal(sim::text("`", next_, "` on line ", line_, " of the PTX is not simulated"));
    }

private:
    static bool is_in_word(unsigned char c) { return std::isalnum(c) || std::strchr("_$%.", c); }

    void advance() {
        while (!rest_.empty() && (std::isspace(rest_[0]) || rest_.substr(0, 2) == "//")) {
            line_ += rest_[0] == '\n';
            rest_.remove_prefix(rest_[0] == '/' ? std::min(rest_.find('\n'), rest_.size()) : 1);
        }
        size_t length = !rest_.empty();
        if (length && rest_[0] == '"')
            length = rest_.find('"', 1) + 1;
        else if (length && (rest_[0] == '-' || is_in_word(rest_[0])))
            while (length < rest_.size() &&
                   (is_in_word(rest_[length]) || rest_.substr(length, 2) == "::"))
                length += rest_[length] == ':' ? 2 : 1;
        next_ = rest_.substr(0, length);
        rest_.remove_prefix(length);
    }

    std::string_view rest_, next_;
    int line_ = 1;
};

class Parser {
public:
    explicit Parser(std::string_view text) : tokens_(text) {}

    Module module() {
        Module module;
        while (!tokens_.peek().empty()) {
            if (tokens_.take_if(".version") || tokens_.take_if(".address_size"))
                tokens_.take();
            else if (tokens_.take_if(".target"))
                module.architecture = std::stoi(tokens_.take().substr(std::strlen("sm_")));
            else if (next_is({".visible", ".extern", ".weak"}))
                tokens_.take();
            else if (next_is({".entry", ".func"}))
                function(module);
            else if (next_is({".global", ".const", ".shared"}))
                for (const Variable& variable : declaration())
                    module.variables.push_back(variable);
            else
                tokens_.refuse();
        }
        return module;
    }

private:
    bool next_is(std::initializer_list<std::string_view> words) const {
        return std::find(words.begin(), words.end(), tokens_.peek()) != words.end();
    }

    uint64_t number() { return bits_of_number(tokens_.take()); }

    // Reads items with commas between them, and the closing token.
    template <class Read> void list(std::string_view close, const Read& read) {
        if (tokens_.take_if(close))
            return;
        do
            read();
        while (tokens_.take_if(","));
        tokens_.expect(close);
    }

    void function(Module& module) {
        Function function;
        function.is_kernel = tokens_.take() == ".entry";
        const auto parameters = [&] {
            if (tokens_.take_if("("))
                list(")", [&] { function.parameters.push_back(declarator(variable_type())); });
        };
        parameters();
        const std::string name = tokens_.take();
        parameters();
        while (!next_is({"{", ";"})) {
            if (tokens_.take_if(".maxntid")) {
                function.max_threads = number();
                while (tokens_.take_if(","))
                    function.max_threads *= number();
            } else if (tokens_.take_if(".minnctapersm") || tokens_.take_if(".maxnreg")) {
                number();
            } else {
                tokens_.expect(".noreturn");
            }
        }
        if (tokens_.take_if(";"))
            return;
        int depth = 0;
        do {
            depth += (tokens_.peek() == "{") - (tokens_.peek() == "}");
            statement(function.body);
        } while (depth > 0);
        function.body = contract(function.body);
        module.functions[name] = std::move(function);
    }

    Variable variable_type() {
        Variable variable;
        variable.space = tokens_.take();
        if (tokens_.take_if(".align"))
            variable.alignment = number();
        if (next_is({".v2", ".v4", ".b128"}))
            tokens_.refuse();
        const std::string type = tokens_.take();
        variable.element_bytes =
            type == ".pred" ? 1 : std::stoi(type.substr(type.find_first_of("1368"))) / 8;
        variable.alignment = std::max(variable.alignment, variable.element_bytes);
        // What a pointer parameter says of its target.
        while (next_is({".ptr", ".global", ".align"}))
            if (tokens_.take() == ".align")
                number();
        return variable;
    }

    Variable declarator(Variable variable) {
        variable.name = tokens_.take();
        // `%r<9>` declares %r0 to %r8.
        if (tokens_.take_if("<")) {
            number();
            tokens_.expect(">");
        }
        if (tokens_.take_if("[")) {
            variable.elements = tokens_.peek() == "]" ? 0 : number();
            tokens_.expect("]");
        }
        if (tokens_.take_if("=")) {
            const auto read = [&] { variable.initial.push_back(number()); };
            tokens_.take_if("{") ? list("}", read) : read();
        }
        return variable;
    }

    std::vector<Variable> declaration() {
        const Variable type = variable_type();
        std::vector<Variable> variables;
        list(";", [&] { variables.push_back(declarator(type)); });
        return variables;
    }

    void statement(std::vector<Statement>& body) {
        if (next_is({"{", "}"})) {
            body.push_back(
                {tokens_.take() == "{" ? Statement::open_scope : Statement::close_scope});
        } else if (tokens_.take_if(".pragma")) {
            list(";", [&] { tokens_.take(); });
        } else if (next_is({".reg", ".shared", ".local", ".param"})) {
            for (const Variable& variable : declaration())
                body.emplace_back(Statement{Statement::declaration}).variable = variable;
        } else if (tokens_.peek().substr(0, 1) == ".") {
            tokens_.refuse();
        } else {
            body.push_back(instruction_or_label());
        }
    }

    Statement instruction_or_label() {
        Statement statement{Statement::instruction};
        statement.line = tokens_.line();
        if (tokens_.take_if("@")) {
            statement.guard_is_negated = tokens_.take_if("!");
            statement.guard = tokens_.take();
        }
        statement.name = tokens_.take();
        if (tokens_.take_if(":"))
            statement.kind = Statement::label;
        else
            list(";", [&] { statement.arguments.push_back(argument()); });
        return statement;
    }

    Argument argument() {
        Argument argument;
        const auto read_name = [&] { argument.names.push_back(tokens_.take()); };
        if (next_is({"{", "("})) {
            argument.kind = Argument::list;
            list(tokens_.take() == "{" ? "}" : ")", read_name);
            return argument;
        }
        if (tokens_.take_if("["))
            argument.kind = Argument::address;
        read_name();
        if (tokens_.take_if("|")) {
            argument.kind = Argument::list;
            read_name();
        }
        if (tokens_.take_if("+"))
            argument.offset = number();
        if (argument.kind == Argument::address)
            tokens_.expect("]");
        return argument;
    }

    Tokens tokens_;
};

} // namespace

Module parse(std::string_view text) { return Parser(text).module(); }

bool is_number(const std::string& word) { return std::isdigit(word[0]) || word[0] == '-'; }

uint64_t bits_of_number(const std::string& word) {
    // Reals are written as their bits, after 0f or 0d.
    const bool is_real = word[0] == '0' && word.size() > 2 && std::strchr("fFdD", word[1]);
    char* end = nullptr;
    const uint64_t bits = std::strtoull(word.c_str() + 2 * is_real, &end, is_real ? 16 : 0);
    if (*end && std::strcmp(end, "U") != 0)
        throw Refusal("`" + word + "` is not simulated as a number");
    return bits;
}

} // namespace ptx
