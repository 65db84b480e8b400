// The steps that the libraries need stay in the list. The fused step follows them, and they move
// together to the place of the last, which no other reader of their results may precede.
#include "schedule/products.hpp"

#include <utility>

#include "ir/strided.hpp"
#include "schedule/epilogue_parts.hpp"

namespace ov::nvidia_gpu {
namespace {

struct Group {
    FusedProduct fused;
    /// Positions among the steps.
    size_t product;
    std::vector<size_t> members;
    std::vector<Sample> samples;
};

bool has_symbols(const Step& step) {
    return any_of(join(step.members, Values(step.inputs.begin(), step.inputs.end())), [](Value v) {
        return any_of(expressions_of(v), [](const Expr& e) { return e.has_symbol(); });
    });
}

/// Whether each element of the data is in exactly one row of the product.
bool reads_data_once(const FusedProduct& fused) {
    const Value anchor = fused.product.anchor, data = anchor.input(0);
    const auto* op = anchor.as<Convolution>();
    return is_dense(data) && fused.row_order == indices(fused.row_dims) &&
           (!op ||
            (fused.product.taps == 1 && fused.row_dims == part(data.dims(), 0, data.rank() - 1) &&
             all_of(op->window.strides, [](int64_t stride) { return stride == 1; }) &&
             all_of(op->window.pads_begin, [](const Expr& pad) { return pad == 0; })));
}

/// Whether the step's rows are those of the product's data, so that a team can reduce each.
bool has_rows_of(const Step& step, const OwnProduct& product) {
    const Value data = product.anchor.input(0);
    const Coordinates at = data.as<View>() ? data.as<View>()->at : indices(data.dims());
    return product.taps == 1 && step.row_axes == Axes{step.root.rank() - 1} &&
           step.row == Dims{product.channels} && at.back() == indices(data.dims()).back() &&
           !uses_index(part(at, 0, at.size() - 1), data.rank() - 1);
}

class Grouper {
public:
    Grouper(std::vector<Step> steps, const Graph& graph, const Storage& storage, const Gpu& gpu)
        : steps_(std::move(steps)), gpu_(gpu), place_(axis_range(0, steps_.size())) {
        for (const Terminal& output : graph.outputs)
            results_.insert(base_of(output.value));
        size_t segment = 0;
        for (size_t k = 0; k < steps_.size(); ++k) {
            for (Value input : steps_[k].inputs)
                for (Value v : writers_of(input))
                    intern(readers_[v], k);
            writer_[steps_[k].root] = k;
            segment_.push_back(segment);
            segment += bool(steps_[k].root.as<HostSync>());
        }
        const std::vector<Sample> samples = samples_of(graph);
        for (size_t k = 0; k < steps_.size(); ++k)
            if (const auto own =
                    steps_[k].anchor ? OwnProduct::of(steps_[k].anchor, storage) : std::nullopt)
                start_group(k, *own,
                            !has_symbols(steps_[k]) && (segment_[k] != 0 || samples.empty())
                                ? std::vector<Sample>(1)
                            : segment_[k] == 0 ? samples
                                               : std::vector<Sample>());
    }

    std::vector<Step> run(bool will_race) {
        // An epilogue first: it is computed once, and a prologue for each tile of columns.
        for (Group& group : groups_)
            add_epilogue(group);
        std::vector<Group> bare = groups_;
        for (Group& group : groups_)
            add_prologue(group);
        for (size_t k = 0; k < groups_.size(); ++k) {
            auto& schedules = bare[k].fused.schedules;
            const bool has_rival = will_race && groups_[k].fused.prologue &&
                                   schedules.back().kind == ProductSchedule::Tiles;
            for (const Group* group :
                 has_rival ? std::vector{&bare[k], &groups_[k]} : std::vector{&groups_[k]}) {
                place_.push_back(place_[group->product]);
                steps_.push_back(whole(*group));
            }
        }
        Axes order = axis_range(0, steps_.size());
        std::stable_sort(order.begin(), order.end(),
                         [&](size_t a, size_t b) { return place_[a] < place_[b]; });
        return pick(steps_, order);
    }

private:
    void start_group(size_t position, const OwnProduct& product, std::vector<Sample> samples) {
        Group group{{product}, position, {position}, std::move(samples)};
        group.fused.row_dims = part(product.anchor.dims(), 0, product.anchor.rank() - 1);
        group.fused.row_order = indices(group.fused.row_dims);
        group.fused.schedules = schedules_for(group.fused, group.samples, gpu_);
        if (group.fused.schedules.empty())
            return;
        groups_.push_back(group);
        steps_[position].group = groups_.size();
    }

    /// Gives the step whose result the epilogue's parts read: the product's, or with it, the maps
    /// that follow it element for element.
    Step take_maps(Group& group) {
        const Step& product = steps_[group.product];
        const std::vector<size_t>& readers = readers_[product.root];
        if (readers.size() != 1 || results_.count(product.root) || !is_free(readers[0], group))
            return product;
        const Step& maps = steps_[readers[0]];
        auto wider = with_reader(group.fused, product, maps, false);
        if (!wider || wider->distance != 0 || maps.root.dims() != product.root.dims() ||
            !maps.side_outputs.empty() ||
            wider->epilogue[0].column_axes != Axes{maps.root.rank() - 1} || maps.root.as<Append>())
            return product;
        const Step both = std::exchange(wider->epilogue, {})[0].step;
        return admit(group, readers[0], *wider) ? both : product;
    }

    void add_epilogue(Group& group) {
        const Step product = take_maps(group);
        const size_t first_part = group.members.size();
        const std::vector<size_t>& readers = readers_[product.root];
        const bool sole = readers.size() == 1 && !results_.count(product.root);
        for (size_t reader : readers) {
            const bool reads_another_part =
                any_of(part(group.members, first_part), [&](size_t member) {
                    return any_of(steps_[member].outputs(),
                                  [&](Value v) { return contains(readers_[v], reader); });
                });
            if (!reads_another_part && is_free(reader, group))
                if (const auto wider = with_reader(group.fused, product, steps_[reader], sole))
                    admit(group, reader, *wider);
        }
        if (is_needed_outside(product.root, group.members) || group.fused.epilogue.empty()) {
            // The other parts must see the bits that later steps read.
            for (EpiloguePart& other : group.fused.epilogue)
                other.step.side_outputs.push_back(product.root);
            group.fused.epilogue.push_back(whole_result(product));
        }
        group.fused.schedules = schedules_for(group.fused, group.samples, gpu_);
    }

    void add_prologue(Group& group) {
        const OwnProduct& product = group.fused.product;
        const Value data = base_of(product.anchor.input(0));
        const auto writer = writer_.find(data);
        if (writer == writer_.end() || !is_free(writer->second, group) || product.is_narrow)
            return;
        const Step& step = steps_[writer->second];
        const auto is_loop = [&](Value v) {
            return v.as<Reduce>() && !step.row_reductions.count(v);
        };
        if (any_of(step.members, is_loop) ||
            (!step.row_reductions.empty() && !has_rows_of(step, product)))
            return;
        FusedProduct wider = group.fused;
        wider.prologue = step;
        const Values outputs = step.outputs();
        wider.prologue_outputs =
            those(outputs, [&](Value v) { return is_needed_outside(v, group.members); });
        // Another block may not have written it yet.
        Values epilogue_reads;
        for (Value map : steps_[group.product].epilogue)
            epilogue_reads = join(epilogue_reads, each(map->inputs, base_of));
        for (size_t member : part(group.members, 1))
            epilogue_reads.insert(epilogue_reads.end(), steps_[member].inputs.begin(),
                                  steps_[member].inputs.end());
        if (any_of(epilogue_reads,
                   [&](Value v) {
                       return any_of(writers_of(v), [&](Value w) { return contains(outputs, w); });
                   }) ||
            (!wider.prologue_outputs.empty() && !reads_data_once(wider)))
            return;
        wider.schedules = schedules_for(wider, group.samples, gpu_);
        if (wider.schedules.size() == group.fused.schedules.size())
            admit(group, writer->second, wider);
    }

    bool is_free(size_t position, const Group& group) const {
        const Step& step = steps_[position];
        return !step.group && !step.anchor && !step.root->constant &&
               segment_[position] == segment_[group.product] &&
               (group.samples.empty() || !group.samples[0].empty() || !has_symbols(step));
    }

    bool is_needed_outside(Value v, const std::vector<size_t>& members) {
        return results_.count(v) || v.as<Append>() || slice_of(v->op) ||
               any_of(readers_[v], [&](size_t reader) { return !contains(members, reader); });
    }

    bool admit(Group& group, size_t position, const FusedProduct& wider) {
        const auto members = join(group.members, {position});
        const size_t place = std::max(place_[position], place_[group.product]);
        size_t tensors = 0;
        for (size_t member : members) {
            tensors += steps_[member].inputs.size();
            for (Value v : steps_[member].outputs())
                for (size_t reader : readers_[v])
                    if (!contains(members, reader) && place_[reader] <= place)
                        return false;
        }
        const auto holds = [&](const Expr& condition) {
            return condition != 0 && all_of(group.samples, [&](const Sample& sample) {
                       return Evaluator(sample)(condition);
                   });
        };
        if (tensors > most_kernel_inputs || !all_of(wider.conditions, holds))
            return false;
        for (size_t member : members)
            place_[member] = place;
        steps_[position].group = steps_[group.product].group;
        group.members = members;
        group.fused = wider;
        group.fused.takes_in_others = true;
        return true;
    }

    Step whole(const Group& group) const {
        Values outputs, computed;
        for (const EpiloguePart& part : group.fused.epilogue)
            outputs = join(outputs, part.outputs);
        Step step{outputs[0], {}, join(part(outputs, 1), group.fused.prologue_outputs)};
        for (size_t member : group.members) {
            step.members = join(step.members, steps_[member].members);
            step.inputs.insert(steps_[member].inputs.begin(), steps_[member].inputs.end());
            computed = join(computed, steps_[member].outputs());
        }
        for (Value v : computed)
            step.inputs.erase(v);
        step.anchor = steps_[group.product].anchor;
        step.group = steps_[group.product].group;
        step.fused = std::make_shared<FusedProduct>(group.fused);
        return step;
    }

    std::vector<Step> steps_;
    const Gpu gpu_;
    std::vector<size_t> place_, segment_;
    ValueMap<std::vector<size_t>> readers_;
    ValueMap<size_t> writer_;
    ValueSet results_;
    std::vector<Group> groups_;
};

} // namespace

std::vector<Step> with_products_fused(std::vector<Step> steps, const Graph& graph,
                                      const Storage& storage, const Gpu& gpu, bool will_race) {
    return Grouper(std::move(steps), graph, storage, gpu).run(will_race);
}

} // namespace ov::nvidia_gpu
