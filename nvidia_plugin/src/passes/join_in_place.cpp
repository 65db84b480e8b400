// A concatenation of channels that a convolution reads needs no copy: cuDNN and our kernels can
// write each part straight into its place, and read it from there.
#include "ir/views.hpp"
#include "passes/epilogues.hpp"
#include "passes/passes.hpp"

namespace ov::nvidia_gpu {
namespace {

/// Widths that are multiples of 8 keep every part aligned.
bool joins_channels(Value v) {
    const auto* op = v.as<Piecewise>();
    if (!op || v.rank() < 3 || v->constant ||
        any_of(v->inputs, [](Value piece) { return anchor_of(base_of(piece))->precise; }))
        return false;
    Coordinates at = indices(v.dims());
    for (size_t k = 0; k < op->at.size(); ++k) {
        const Value piece = v.input(k);
        if (op->at[k] != at || !piece.dim(-1).is_constant() || !divisible(piece.dim(-1), 8) ||
            (k < op->conditions.size() && op->conditions[k] != less(at.back(), piece.dim(-1))))
            return false;
        at.back() = at.back() - piece.dim(-1);
    }
    return at.back() == indices(v.dims()).back() - v.dim(-1);
}

class Joiner {
public:
    Joiner(Graph& graph, const Precision& precision)
        : graph_(graph), precision_(precision), users_(graph.users()) {
        const Storage storage(precision);
        for (Value v : graph.live())
            if (v.as<Fusion>())
                if (const Value residual =
                        LibraryPart(v.input(0), part(v->inputs, 1), storage).residual) {
                    residuals_.insert(residual);
                    with_residual_.insert(v);
                }
        size_t segment_start = 0;
        for (Value v : graph.live())
            if (v.as<HostSync>())
                segment_start = v->id;
            else if (joins_channels(v))
                plan(v, segment_start);
    }

    bool has_work() const { return !slots_.empty(); }

    Value rule(Value old, const Values& inputs) {
        if (const auto slot = slots_.find(old); slot != slots_.end()) {
            Values writers;
            for (size_t k = 0; k < inputs.size(); ++k) {
                const BufferSlice place = slice_for(old, k);
                const auto early = early_.find(old.input(k));
                const bool written =
                    early != early_.end() && early->second.fields() == place.fields();
                writers.push_back(written ? base_of(inputs[k]).input(0) : store(inputs[k], place));
            }
            return graph_.add(ConcatBuffer{slot->second}, writers, old.type(), old.dims());
        }
        const auto early = early_.find(old);
        if (early == early_.end())
            return {};
        const BufferSlice& place = early->second;
        Value writer;
        if (writes_anywhere(old)) {
            const Values members = old.as<Fusion>() ? inputs : Values{with_inputs(old, inputs)};
            writer = graph_.add(Fusion{place}, members, old.type(), old.dims());
        } else {
            writer = store(old.as<Store>() ? inputs[0] : with_inputs(old, inputs), place);
        }
        Dims whole = old.dims();
        whole.back() = place.width;
        return slice(graph_.add(ConcatBuffer{place.slot}, {writer}, old.type(), whole),
                     old.rank() - 1, place.offset, old.dim(-1));
    }

private:
    /// cuDNN's engines take a residual only in the layout of the result.
    bool writes_anywhere(Value v) const {
        const auto* op = anchor_of(v).as<Convolution>();
        return op && !op->transposed && !with_residual_.count(v);
    }

    /// A part is written early, where it is made, if it would reach memory there anyway.
    void plan(Value joined, size_t segment_start) {
        const Values& users = users_.at(joined);
        if (!any_of(users,
                    [&](Value user) { return user.as<Convolution>() && user.input(0) == joined; }))
            return;
        slots_[joined] = slot_count_++;
        bool any = false;
        for (size_t k = 0; k < joined->inputs.size(); ++k) {
            const Value piece = joined.input(k);
            // A library call may not write to the block of memory that it reads.
            const Values& operands = anchor_of(piece)->inputs;
            const bool reads_sibling = any_of(operands, [&](Value operand) {
                return contains(joined->inputs, operand) ||
                       contains(joined->inputs, base_of(operand));
            });
            const bool stored_anyway =
                is_opaque(piece) ? writes_anywhere(piece) && !reads_sibling
                                 : piece.as<Store>() ||
                                       (users_.at(piece).size() > 1 && !is_given(base_of(piece)));
            if (stored_anyway && !piece->constant && piece->id > segment_start &&
                !slots_.count(piece) && !residuals_.count(piece))
                any |= early_.emplace(piece, slice_for(joined, k)).second;
        }
        if (!any)
            slots_.erase(joined);
    }

    BufferSlice slice_for(Value joined, size_t piece) const {
        Expr offset = 0;
        for (size_t k = 0; k < piece; ++k)
            offset = offset + joined.input(k).dim(-1);
        return {slots_.at(joined), offset, joined.dim(-1)};
    }

    Value store(Value v, const BufferSlice& place) {
        return graph_.add(Store{precision_.stored(v.type()), place}, {v}, v.type(), v.dims());
    }

    Graph& graph_;
    const Precision& precision_;
    const ValueMap<Values> users_;
    ValueSet residuals_, with_residual_;
    ValueMap<size_t> slots_;
    ValueMap<BufferSlice> early_;
    size_t slot_count_ = 0;
};

} // namespace

void join_in_place(Graph& graph, const Precision& precision) {
    Joiner joiner(graph, precision);
    if (joiner.has_work())
        graph.rewrite([&](Value old, const Values& inputs) { return joiner.rule(old, inputs); });
}

} // namespace ov::nvidia_gpu
