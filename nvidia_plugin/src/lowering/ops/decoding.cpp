// Decoding sequences: beam search's last step, and connectionist temporal classification.
#include "lowering/builders/ordering.hpp"
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

Value whole(Value x) { return convert(x, element::i64); }
Value both(Value a, Value b) { return test(Scalar::LogicalAnd, {a, b}); }

/// One length for each of `batch` items.
Value lengths_input(const Op& op, size_t k, const Expr& batch) {
    return reshape(whole(op[k]), {batch});
}

/// The first position along the axis where the mask holds, or the extent.
Value first_true(Value mask, size_t axis) {
    const Value end = formula(mask.graph(), {}, mask.dim(axis));
    return reduce(Reduce::Min, select(mask, iota(mask.graph(), mask.dims(), axis), end), {axis});
}

Value gather_tree(const Op& op) {
    const Value steps = op[0], end_token = reshape(op[3], {});
    const Dims& dims = steps.dims();
    const CustomCall kernel{"ops/decoding.cuh", "trace_beams", dims,
                            ceil_div(dims.at(1) * dims.at(2), flat_block)};
    const Value beams = op.graph.add(
        kernel, {reshape(whole(op[1]), dims), lengths_input(op, 2, dims[1])}, element::i64, dims);
    const Value tokens = select(test(Scalar::Less, {beams, formula(op.graph, {}, dims[2])}),
                                take(steps, beams), end_token);
    const Value end = first_true(test(Scalar::Equal, {tokens, end_token}), 0);
    return select(test(Scalar::Less, {iota(op.graph, dims, 0), end}), tokens, end_token);
}

/// Rows of labels, of which only some count.
struct Labels {
    Value all, kept;

    Labels(Value labels, Value lengths)
        : all(labels), kept(test(Scalar::Less, {last_coordinate(all), as_column(lengths)})) {}

    void drop_repeats() {
        const Value previous = pad(all, {0, 1}, {0, -1}, literal_like(all, -1));
        kept = both(kept, test(Scalar::NotEqual, {all, previous}));
    }
    Value counts() const { return component(sum(whole(kept), {1}), 0); }
    /// The labels that count, and then -1.
    Value packed() const { return take(all + 1, true_positions(kept, all.dim(1))) - 1; }
};

/// The last class, unless there is an input for it.
Value blank_input(const Op& op, size_t k) {
    return op.has(k) ? whole(reshape(op[k], {})) : formula(op.graph, {}, op[0].dim(2) - 1);
}

/// The scores are [batch, time, class].
Labels greedy_labels(const Op& op, Value scores, Value lengths, bool merge_repeated) {
    Labels labels(component(first_in_order(scores, 2, Order::Descending), 0), lengths);
    if (merge_repeated)
        labels.drop_repeats();
    labels.kept = both(labels.kept, test(Scalar::NotEqual, {labels.all, blank_input(op, 2)}));
    return labels;
}

Value greedy_decoder(const Op& op) {
    const Value lengths = flat(first_true(test("$0 == 0", {op[1]}), 0));
    const Labels labels =
        greedy_labels(op, move_axis(op[0], 1, 0), lengths, op.flag("ctc_merge_repeated"));
    return unsqueeze(convert(labels.packed(), op.output_type()), {2, 3});
}

Values greedy_decoder_with_lengths(const Op& op) {
    const Labels labels =
        greedy_labels(op, op[0], lengths_input(op, 1, op[0].dim(0)), op.flag("merge_repeated"));
    return {convert(labels.packed(), op.output_type()),
            convert(labels.counts(), op.output_type(1))};
}

Value ctc_loss(const Op& op) {
    const Value logits = widened(op[0]);
    const Expr batch = logits.dim(0), times = logits.dim(1), most = op[2].dim(1);
    Labels labels(reshape(whole(op[2]), {batch, most}), lengths_input(op, 3, batch));
    if (op.flag("preprocess_collapse_repeated"))
        labels.drop_repeats();
    if (op.flag("unique")) {
        const Value same = test(Scalar::Equal, {as_column(labels.all), unsqueeze(labels.all, {1})});
        labels.kept = both(labels.kept, test(Scalar::Equal, {component(first_true(same, 2), 0),
                                                             last_coordinate(labels.all)}));
    }
    const Value emissions = log_softmax(logits, {2});
    CustomCall kernel{"ops/decoding.cuh",
                      text("ctc_loss<", op.flag("ctc_merge_repeated"), ">"),
                      {times, logits.dim(2), most},
                      batch};
    kernel.scratch_bytes = (batch + 1) * 2 * (2 * most + 1) * int64_t(logits.type().size());
    const Values operands{emissions, labels.packed(), blank_input(op, 4),
                          lengths_input(op, 1, batch), labels.counts()};
    return convert(op.graph.add(kernel, operands, logits.type(), {batch}), op.output_type());
}

const RowGroup rows({
    {"CTCGreedyDecoder", {1}, greedy_decoder},
    {"CTCGreedyDecoderSeqLen", {6}, greedy_decoder_with_lengths},
    {"CTCLoss", {4}, ctc_loss},
    {"GatherTree", {1}, gather_tree},
});

} // namespace
} // namespace ov::nvidia_gpu
