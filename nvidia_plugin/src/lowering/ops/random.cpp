// Random numbers. With seeds, a compiled model gives the same series of draws in every process.
#include <cmath>
#include <random>

#include "lowering/builders/ordering.hpp"
#include "lowering/builders/sample.hpp"
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

/// One draw of random bits for each element of a shape.
class Draw {
public:
    /// `wide` draws 64 bits for each element rather than 32.
    Draw(const Op& op, const Dims& dims, bool wide)
        : dims_(dims),
          twister_(op.has_attribute("alignment") && op.choice("alignment") == "pytorch") {
        int64_t key = op.integer("global_seed");
        const int64_t stream = op.integer("op_seed");
        if (key == 0 && stream == 0) {
            std::random_device entropy;
            key = std::uniform_int_distribution<int64_t>()(entropy);
        }
        const Expr words = count(dims) * (1 + wide);
        // TensorFlow reserves this many counters for each element of a draw.
        constexpr int64_t reserved = 256;
        const CustomCall kernel =
            twister_ ? CustomCall{"ops/random.cuh", "mersenne_twister", {words, key}, 1}
                     : CustomCall{"ops/random.cuh",
                                  "philox",
                                  {words, key, stream, count(dims) * reserved},
                                  ceil_div(words, 4 * flat_block),
                                  flat_block};
        words_ = op.graph.add(kernel, {op.inference_count()}, element::u32, {words});
    }

    /// In [0, 1), with as many random bits as the framework takes for this type.
    Value fraction(Type type) const {
        const int stored = type == element::f64   ? 52
                           : type == element::f32 ? 23
                           : type == element::f16 ? 10
                                                  : 7;
        const int digits = stored + twister_;
        return map(text("$T($0 & ((u64(1) << ", digits, ") - 1)) / $T(u64(1) << ", digits, ")"),
                   {type == element::f64 ? pair(true) : word(1, 0)}, type);
    }

    Value integer(Value low, Value high) const {
        Value bits = word(1, 0);
        if (low.type().size() == 8)
            bits = twister_ ? map("$0 <= 0xffffffffll && $1 <= 0xffffffffll ? $T($2) : $3",
                                  {low, high, bits, pair(true)})
                            : pair(false);
        return map("u64($1) + truncated_mod(u64($0), u64($2) - u64($1))", {bits, low, high});
    }

private:
    Value word(int64_t stride, int64_t offset) const {
        return view(words_, dims_, {flatten(indices(dims_), dims_) * stride + offset});
    }
    Value pair(bool high_first) const {
        return map("u64($0) << 32 | $1", {word(2, !high_first), word(2, high_first)}, element::u64);
    }

    const Dims dims_;
    const bool twister_;
    Value words_;
};

Value random_uniform(const Op& op) {
    const Type type = op.output_type();
    const Draw draw(op, op.extents(0), type.size() == 8);
    const Value low = reshape(op[1], {}), high = reshape(op[2], {});
    return type.is_real() ? draw.fraction(type) * (high - low) + low : draw.integer(low, high);
}

Value multinomial(const Op& op) {
    const Value given = widened(op[0]);
    const Expr samples = op.extents(1).at(0), classes = given.dim(1);
    const bool replaces = op.flag("with_replacement"), logarithms = op.flag("log_probs");
    op.graph.require(at_least(classes, replaces ? min(samples, 1) : samples),
                     "{} samples cannot be drawn from {} classes", {samples, classes});
    if (!replaces) {
        // Ranking the logarithms plus Gumbel noise draws the classes one after the other.
        const Value noise = Draw(op, given.dims(), false).fraction(element::f32);
        const Value keys =
            map(text(logarithms ? "$1" : "log($1)", " - log(-log($0 + 0x1p-24f))"), {noise, given});
        return convert(ranking(keys, Order::Descending, samples), op.output_type());
    }
    const Value weights = logarithms ? exp(given - reduce(Reduce::Max, given, {1})) : given;
    const Value totals = running_sum(weights, element::f64);
    const Value targets = Draw(op, {given.dim(0), samples}, true).fraction(element::f64) *
                          slice(totals, 1, classes - 1, 1);
    return convert(
        minimum(insertion_points(totals, targets, true), formula(op.graph, {}, classes - 1)),
        op.output_type());
}

const RowGroup rows({
    {"Multinomial",
     {13},
     multinomial,
     "The draws differ from the CPU device's with the same seeds."},
    {"RandomUniform",
     {8},
     random_uniform,
     "With the alignment `pytorch`, only the first inference gives PyTorch's numbers."},
});

} // namespace
} // namespace ov::nvidia_gpu
