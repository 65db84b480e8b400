// RNN, GRU and LSTM: one matmul for the inputs of all steps, then kernels/ops/recurrent.cuh. A cell
// is a sequence of one step.
#include <cmath>

#include "lowering/builders/sample.hpp"
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

/// The operands of a sequence, in the layouts of its specification.
struct Sequence {
    Value x, state, cell, lengths, input_weights, weights, bias, peepholes;
};

/// The template arguments that say what a step computes.
std::string cell_arguments(const Op& op, int gates) {
    const auto set = [&](const char* name) { return op.has_attribute(name) && op.flag(name); };
    std::string arguments =
        gates == 1   ? "Cell::rnn"
        : gates == 3 ? set("linear_before_reset") ? "Cell::gru_linear_before_reset" : "Cell::gru"
        : set("input_forget") ? "Cell::lstm_coupled"
                              : "Cell::lstm";
    const auto& names = op.attribute<std::vector<std::string>>("activations");
    const size_t used = std::max(gates - 1, 1);
    require_valid(names.size() >= used, "it names ", names.size(), " activations and needs ", used);
    for (size_t k = 0; k < 3; ++k) {
        const std::string& name = names[std::min(k, used - 1)];
        if (name != "sigmoid" && name != "tanh" && name != "relu")
            throw Unsupported("it has the activation '" + name + "'");
        arguments += ", Activation::" + name;
    }
    return arguments;
}

CustomCall recurrence(const Op& op, int gates, const Expr& steps, const Expr& batch,
                      int64_t directions) {
    const int64_t hidden = op.integer("hidden_size");
    const Expr stages = max(steps, 1) * (gates == 3 && !op.flag("linear_before_reset") ? 2 : 1);
    const bool reversed = op.has_attribute("direction") && op.choice("direction") == "reverse";
    const double clip = op.real("clip") > 0 ? op.real("clip") : INFINITY;
    // The blocks of a cluster, or one block, that hold every unit run all the steps in one launch.
    const auto spread = [&](int lanes, int units, int cluster, int pitch) {
        const int threads = (units * lanes + 31) / 32 * 32;
        const bool is_whole = threads / lanes * cluster >= hidden;
        const int items = (is_whole && cluster == 1) || batch == 1 ? 1 : 4;
        CustomCall call{
            "ops/recurrent.cuh",
            text("recur<", cell_arguments(op, gates), ", ", lanes, ", ", items, ", ", cluster, ", ",
                 pitch, ">"),
            {steps, batch, directions, hidden, reversed, real_bits(clip), is_whole ? stages : 1},
            ceil_div(batch, items) * directions *
                (is_whole ? cluster : ceil_div(hidden, threads / lanes)),
            threads,
            is_whole ? 1 : stages};
        call.shared_bytes = gates * (threads / lanes) * pitch * working_type(op[0]).size();
        call.cluster = cluster;
        return call;
    };
    CustomCall plain = hidden <= 128 ? spread(8, hidden, 1, 0) : spread(32, 8, 1, 0);
    // With the weights in shared memory. The pitch keeps the two units of a warp on different
    // banks.
    constexpr int lanes = 16, most_units = 64;
    const int cluster = hidden <= most_units ? 1 : 8;
    if (steps != 1 && hidden <= cluster * most_units)
        plain.preferred = {spread(lanes, (hidden + cluster - 1) / cluster, cluster,
                                  (hidden + 15) / 32 * 32 + lanes)};
    return plain;
}

/// The outputs [batch, direction, step, unit], the last state and the last cell state.
Values run(const Op& op, int gates, const Sequence& given) {
    const Expr batch = given.x.dim(0), steps = given.x.dim(1);
    const int64_t hidden = op.integer("hidden_size"), width = gates * hidden;
    require_valid(hidden > 0, "its hidden size is ", hidden);
    const int64_t directions =
        op.has_attribute("direction") && op.choice("direction") == "bidirectional" ? 2 : 1;
    const bool has_reset_bias = gates == 3 && op.flag("linear_before_reset");
    const Dims states{batch, directions, hidden};
    require_extents(given.state, states, "hidden state");
    require_extents(given.cell, states, "cell state");
    require_extents(given.lengths, {batch}, "sequence lengths");
    require_extents(given.input_weights, {directions, width, given.x.dim(2)}, "weights");
    require_extents(given.weights, {directions, width, hidden}, "recurrent weights");
    require_extents(given.bias, {directions, width + has_reset_bias * hidden}, "bias");

    const Value projected =
        matmul(given.x,
               reshape(given.input_weights, {directions * width, given.input_weights.dim(2)})) +
        reshape(slice(given.bias, 1, 0, width), {directions * width});
    const Value zero = literal_like(given.x, 0);
    Value extra = given.peepholes ? given.peepholes : broadcast(zero, {directions, 3 * hidden});
    if (has_reset_bias)
        extra = pad(slice(given.bias, 1, width, hidden), {0, 0}, {0, 2 * hidden}, zero);
    require_extents(extra, {directions, 3 * hidden}, "peepholes");
    const Value all = op.graph.add(recurrence(op, gates, steps, batch, directions),
                                   {widened(projected), widened(given.weights), widened(extra),
                                    widened(given.state), widened(given.cell),
                                    convert(given.lengths, element::i64)},
                                   working_type(given.x), join({steps + 2}, states));
    const auto rows = [&](const Expr& first, const Expr& length) {
        return convert(slice(all, 0, first, length), given.x.type());
    };
    return {move_axis(rows(0, steps), 0, 2), squeeze(rows(steps, 1), {0}),
            squeeze(rows(steps + 1, 1), {0})};
}

auto sequence(int gates) {
    return [gates](const Op& op) {
        const size_t cell = gates == 4 ? 2 : 1;
        return run(
            op, gates,
            {op[0], op[1], op[cell], op[cell + 1], op[cell + 2], op[cell + 3], op[cell + 4], {}});
    };
}

/// The first LSTMCell names the order of its gates.
Value in_gate_order(const Op& op, Value weights) {
    if (!op.has_attribute("weights_format") || op.choice("weights_format") == "fico")
        return weights;
    const Expr hidden = weights.dim(0) / 4;
    op.graph.require(equal(weights.dim(0) % 4, 0), "{} weights do not make four gates",
                     {weights.dim(0)});
    Values gates;
    for (char gate : {'f', 'i', 'c', 'o'})
        gates.push_back(slice(weights, 0, hidden * op.choice("weights_format").find(gate), hidden));
    return concat(gates, 0);
}

auto cell(int gates) {
    return [gates](const Op& op) {
        const size_t cell = gates == 4 ? 2 : 1;
        const auto per_item = [&](size_t k) { return unsqueeze(op[k], {1}); };
        const auto weights = [&](size_t k) { return unsqueeze(in_gate_order(op, op[k]), {0}); };
        const Values results =
            run(op, gates,
                {per_item(0), per_item(1), per_item(cell), formula(op.graph, {op[0].dim(0)}, 1),
                 weights(cell + 1), weights(cell + 2), weights(cell + 3),
                 op.has(6) ? unsqueeze(op[6], {0}) : Value()});
        return Values{squeeze(results[1], {1}), squeeze(results[2], {1})};
    };
}

constexpr auto activations = "The activations are `sigmoid`, `tanh` and `relu`.";

const RowGroup rows({
    {"GRUCell", {3}, cell(3), activations},
    {"GRUSequence", {5}, sequence(3), activations},
    {"LSTMCell", {1, 4}, cell(4), activations},
    {"LSTMSequence", {5}, sequence(4), activations},
    {"RNNCell", {1}, cell(1), activations},
    {"RNNSequence", {5}, sequence(1), activations},
});

} // namespace
} // namespace ov::nvidia_gpu
