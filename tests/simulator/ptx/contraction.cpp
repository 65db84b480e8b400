#include "ptx/contraction.h"

#include <set>

namespace ptx {
namespace {

bool is_unrounded(const Statement& statement, const std::string& operation) {
    return statement.guard.empty() &&
           (statement.name == operation + ".f32" || statement.name == operation + ".f64");
}

bool is_sum(const Statement& statement) {
    return is_unrounded(statement, "add") || is_unrounded(statement, "sub");
}

std::set<std::string> read_by_others_than_sums(const std::vector<Statement>& body) {
    std::set<std::string> names;
    for (const Statement& statement : body)
        for (size_t k = 1; k < statement.arguments.size() && !is_sum(statement); ++k)
            names.insert(statement.arguments[k].names.begin(), statement.arguments[k].names.end());
    return names;
}

// `side` is the argument of the sum that the product is.
void append_fused(std::vector<Statement>& body, Statement sum, size_t side,
                  const Statement& product) {
    const std::string type = sum.name.substr(sum.name.find('.'));
    const bool subtracts = is_unrounded(sum, "sub");
    sum.name = "fma.rn" + type;
    sum.arguments = {sum.arguments[0], product.arguments[1], product.arguments[2],
                     sum.arguments[3 - side]};
    if (!subtracts)
        return body.push_back(sum);
    const Argument negated{Argument::single, {"negated term"}};
    Argument& subtrahend = sum.arguments[side == 1 ? 3 : 1];
    Statement declaration{Statement::declaration};
    declaration.variable = {".reg", negated.names[0], type == ".f32" ? 4u : 8u, 0, 1, {}};
    const Statement negation{Statement::instruction, "neg" + type, {negated, subtrahend}};
    subtrahend = negated;
    body.insert(body.end(), {declaration, negation, sum});
}

} // namespace

std::vector<Statement> contract(const std::vector<Statement>& body) {
    const std::set<std::string> needed_alone = read_by_others_than_sums(body);
    // Those whose result and factors still hold what they held.
    std::vector<const Statement*> products;
    std::vector<Statement> result;
    for (const Statement& statement : body) {
        if (statement.kind == Statement::label || statement.name.rfind("bra", 0) == 0)
            products.clear();
        const size_t size_before = result.size();
        for (size_t side = 1; side <= 2 && is_sum(statement); ++side)
            for (const Statement* product : products)
                if (result.size() == size_before &&
                    product->arguments[0].names == statement.arguments[side].names)
                    append_fused(result, statement, side, *product);
        if (result.size() == size_before)
            result.push_back(statement);
        if (statement.arguments.empty())
            continue;

        const std::vector<std::string>& written = statement.arguments[0].names;
        const auto uses_written = [&](const Statement* product, size_t first_argument) {
            for (size_t k = first_argument; k < 3; ++k)
                for (const std::string& name : written)
                    if (product->arguments[k].names[0] == name)
                        return true;
            return false;
        };
        for (size_t k = products.size(); k-- > 0;)
            if (uses_written(products[k], 0))
                products.erase(products.begin() + k);
        if (is_unrounded(statement, "mul") && !needed_alone.count(written[0]) &&
            !uses_written(&statement, 1))
            products.push_back(&statement);
    }
    return result;
}

} // namespace ptx
