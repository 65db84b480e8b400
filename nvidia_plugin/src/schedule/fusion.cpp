// Walks the graph from its outputs. Each node learns where kernels read it, and is then either
// computed in those places or given a step of its own.
#include "schedule/fusion.hpp"

namespace ov::nvidia_gpu {
namespace {

/// A place where a step reads a node.
struct Site {
    size_t step;
    Coordinates at;
    /// How many reads that makes, typically.
    double reads;
    /// Inside a branch or a loop, which not all threads of a row pass together.
    bool nested = false;
};

/// What one element costs if nothing before it is stored.
struct Cost {
    int loads = 0;
    int operations = 0;
    /// The extents of a reduction that the node follows element for element.
    Dims reduces = {};
};

constexpr int costly = 1000;
/// What a load counts, unless it is of one byte. A pixel's Y, U and V cost less than its float.
constexpr int word = 4;

bool always_inlined(Value v) { return v.as<View>() || v.as<Literal>() || v.as<Formula>(); }
bool lies_in_memory(Value v) {
    return is_given(v) || v.as<Constant>() || v.as<Store>() || v.as<Append>() || is_opaque(v);
}

/// A few terms, or so many results that each thread can take its own, side by side in memory.
bool suits_one_thread(Value v) {
    const Axes& axes = v.as<Reduce>()->axes;
    const Dims& dims = v.input(0).dims();
    const bool keeps_innermost = count(part(dims, axes.back() + 1)) != 1;
    const double terms = count(pick(dims, axes)).bounds().high;
    return terms <= 16 ||
           (keeps_innermost && typical_count(v.dims()) >= (terms <= 64 ? 1 << 14 : 1 << 18) &&
            (terms <= 64 || is_static(v.dims())));
}

class Fuser {
public:
    explicit Fuser(const Graph& graph) : nodes_(graph.live()) {
        for (Value v : nodes_)
            costs_[v] = cost(v);
        for (const Terminal& output : graph.outputs)
            stored_.insert(base_of(output.value));
    }

    std::vector<Step> run() {
        for (auto v = nodes_.rbegin(); v != nodes_.rend(); ++v) {
            if (!with_anchor_.count(*v))
                place(*v, sites_[*v]);
            sites_.erase(*v);
        }
        // A step may have made ready for a reduction that was then stored.
        for (Step& step : steps_)
            if (step.row_reductions.empty()) {
                step.row.clear();
                step.row_axes.clear();
            }
        std::reverse(steps_.begin(), steps_.end());
        return std::move(steps_);
    }

private:
    Cost cost(Value v) const {
        // All threads read a lone number from the cache.
        if (lies_in_memory(v) && count(v.dims()) == 1)
            return {0, 1};
        if (lies_in_memory(v))
            return {v.type().size() == 1 ? 1 : word, 0};
        if (const auto* op = v.as<Reduce>())
            return {costly, costly, pick(v.input(0).dims(), op->axes)};
        Cost total;
        for (Value input : v.as<Gather>() ? Values{v.input(0)} : v->inputs) {
            const Cost& next = costs_.at(input);
            total.loads =
                v.as<Map>() ? total.loads + next.loads : std::max(total.loads, next.loads);
            total.operations += next.operations;
            if (!next.reduces.empty() && count(input.dims()) == count(v.dims()))
                total.reduces = next.reduces;
        }
        total.loads = std::min(total.loads, costly);
        total.operations = std::min(
            total.operations + (v.as<Map>() ? info(v.as<Map>()->op).cost : !always_inlined(v)),
            costly);
        return total;
    }

    void place(Value v, const std::vector<Site>& sites) {
        if (always_inlined(v) || (!lies_in_memory(v) && !stored_.count(v) && inline_at(v, sites))) {
            for (const Site& site : sites)
                compute_at(v, site);
            return;
        }
        const Site* host = side_output_site(v, sites);
        for (const Site& site : sites)
            if (&site != host)
                steps_[site.step].inputs.insert(v);
        if (host) {
            steps_[host->step].side_outputs.push_back(v);
            compute_at(v, *host);
        } else if (!is_given(v)) {
            start_step(v);
        }
    }

    void start_step(Value v) {
        steps_.push_back({v});
        Site own{steps_.size() - 1, indices(v.dims()), typical_count(v.dims())};
        if (v.as<Reduce>() && !suits_one_thread(v))
            join_row(v, own);
        compute_at(v, own);
    }

    /// Whether the kernels that read `v` should compute it themselves.
    bool inline_at(Value v, const std::vector<Site>& sites) {
        constexpr size_t most_members = 256, most_sites = 8;
        constexpr double cheaper_than_a_launch = 16384;
        const Cost& own = costs_.at(v);
        double reads = 0;
        for (const Site& site : sites) {
            const Step& step = steps_[site.step];
            const bool is_full =
                step.members.size() > most_members ||
                operands_[site.step].size() + v->inputs.size() > most_kernel_inputs;
            if (is_full || (v->constant && !step.root->constant))
                return own.loads == 0 && own.operations <= 8;
            if (loses_its_row(v, site) || is_too_intricate(site.at))
                return false;
            reads += site.reads;
        }
        const bool repeated = reads > typical_count(v.dims()) * 1.01;
        if (v.as<Reduce>() && !repeated && suits_one_thread(v))
            return true;
        if (!own.reduces.empty() && (repeated || v.as<Reduce>()))
            return sites.size() == 1 && join_row(v, sites[0]);
        return sites.size() <= most_sites &&
               (!repeated || (own.loads <= word && own.operations <= 8) ||
                (reads <= cheaper_than_a_launch && own.operations <= 48));
    }

    /// Whether `v` normalises rows that the site's kernel cannot reduce. One kernel for `v` is then
    /// less than one for each of its reductions.
    bool loses_its_row(Value v, const Site& site) const {
        return v.as<Map>() && any_of(v->inputs, [&](Value input) {
                   const Value base = base_of(input);
                   const Dims& row = costs_.at(base).reduces;
                   if (base == input || row.empty() ||
                       count(base.dims()) * count(row) != count(v.dims()))
                       return false;
                   const Coordinates at = substitute(input.as<View>()->at, site.at);
                   return !row_axes(base, {site.step, at, site.reads, site.nested});
               });
    }

    /// Makes the site's kernel work in rows, if it can.
    bool join_row(Value v, const Site& site) {
        const std::optional<Axes> axes = row_axes(v, site);
        if (!axes)
            return false;
        Step& step = steps_[site.step];
        step.row = costs_.at(v).reduces;
        step.row_axes = *axes;
        if (v.as<Reduce>())
            step.row_reductions[v] = site.at;
        return true;
    }

    /// The axes along the rows of the site's kernel, if `v` can have one element for each row.
    std::optional<Axes> row_axes(Value v, const Site& site) const {
        const Step& step = steps_[site.step];
        const auto used = [&](size_t id) { return uses_index(site.at, id); };
        const Dims& dims = step.root.dims();
        const Dims& row = costs_.at(v).reduces;
        Axes inner, outer;
        for (size_t axis = 0; axis < dims.size(); ++axis)
            (dims[axis] != 1 && !used(axis) ? inner : outer).push_back(axis);
        const Axes row_ids = axis_range(dims.size(), dims.size() + step.row.size());
        const int64_t group =
            !inner.empty() && inner.size() + 1 == row.size() ? group_at(site, row.back()) : 1;
        if (site.nested ||
            (!inner.empty() && pick(dims, inner) != part(row, 0, row.size() - (group > 1))) ||
            typical_count(pick(dims, outer)) > typical_count(v.dims()) * group ||
            (!step.row.empty() && (step.row != row || step.row_axes != inner)) ||
            any_of(row_ids, used))
            return std::nullopt;
        return inner;
    }

    /// `extent`, if so many neighbours on the root's last axis share the site's element, or else 1.
    int64_t group_at(const Site& site, const Expr& extent) const {
        const Dims& dims = steps_[site.step].root.dims();
        const int64_t group = extent.constant().value_or(0);
        if (group < 2 || group > widest_group || !divisible(dims.back(), group))
            return 1;
        const Coordinates users =
            those(site.at, [&](const Expr& e) { return e.uses_index(dims.size() - 1); });
        return users == Coordinates{indices(dims).back() / group} ? group : 1;
    }

    /// The first step to read `v`, if that is a kernel which passes over all of it in order.
    const Site* side_output_site(Value v, const std::vector<Site>& sites) const {
        if (lies_in_memory(v) || v.as<Reduce>() || sites.empty())
            return nullptr;
        const auto earlier = [](const Site& a, const Site& b) { return a.step > b.step; };
        const Site& first = *std::min_element(sites.begin(), sites.end(), earlier);
        const Step& step = steps_[first.step];
        const bool alone = those(sites, [&](auto& s) { return s.step == first.step; }).size() == 1;
        constexpr size_t most_outputs = 8;
        const bool fits = alone && !first.nested && !step.anchor && !v->constant &&
                          step.side_outputs.size() < most_outputs && v.dims() == step.root.dims() &&
                          first.at == indices(v.dims()) && !loses_its_row(v, first);
        return fits ? &first : nullptr;
    }

    /// Records that the site's step computes `v`, and so reads its inputs.
    void compute_at(Value v, Site site) {
        Step& step = steps_[site.step];
        step.members.push_back(v);
        operands_[site.step].erase(v);
        if (is_opaque(v)) {
            anchor_at(v, site.step);
        } else if (const auto* op = v.as<View>()) {
            read(v.input(0), {site.step, substitute(op->at, site.at), site.reads, site.nested});
        } else if (const auto* op = v.as<Piecewise>()) {
            for (size_t k = 0; k < op->at.size(); ++k) {
                const double share = typical_count(v.input(k).dims()) / typical_count(v.dims());
                // The parts of a concatenation share its reads. Padded windows overlap.
                const bool overlaps = v.input(k).rank() != v.rank();
                read(v.input(k), {site.step, substitute(op->at[k], site.at),
                                  site.reads * (overlaps ? 1 : std::min(share, 1.0)), true});
            }
        } else if (const auto* op = v.as<Gather>()) {
            Coordinates at = substitute(op->at, site.at);
            for (size_t k = 0; k < op->axes.size(); ++k) {
                at[op->axes[k]] = fresh_index(v.input(0).dim(op->axes[k]));
                read(v.input(k + 1), site);
            }
            read(v.input(0), {site.step, at, site.reads, true});
        } else if (const auto* op = v.as<Reduce>()) {
            const bool in_row = step.row_reductions.count(v);
            const Dims reduced = pick(v.input(0).dims(), op->axes);
            site.reads = (in_row ? typical_count(v.dims()) : site.reads) * typical_count(reduced);
            site.nested |= !in_row;
            for (size_t k = 0; k < reduced.size(); ++k) {
                Expr& along = site.at[op->axes[k]];
                if (!in_row)
                    along = fresh_index(reduced[k]);
                else if (step.row_axes.empty())
                    along = Expr::index(step.root.rank() + k, reduced[k]);
                else if (k < step.row_axes.size())
                    along = Expr::index(step.row_axes[k], reduced[k]);
                else
                    along = indices(step.root.dims()).back() % reduced[k];
            }
            read(v.input(0), site);
        } else {
            for (Value input : v->inputs)
                read(input, site);
        }
    }

    /// Such a step reads from memory whatever its anchor, prologue and epilogue do not compute.
    void anchor_at(Value root, size_t position) {
        Step& step = steps_[position];
        step.anchor = anchor_of(root);
        step.epilogue = root.as<Fusion>() ? part(root->inputs, 1) : Values();
        step.prologue = those(step.anchor->inputs, [](Value v) { return v.as<Dequantize>(); });
        const Values computed = join(step.prologue, {step.anchor}, step.epilogue);
        step.members = join(step.members, computed);
        with_anchor_.insert(computed.begin(), computed.end());
        for (Value member : computed)
            for (Value operand : member->inputs) {
                if (contains(computed, operand))
                    continue;
                if (operand.as<View>())
                    step.members.push_back(operand);
                stored_.insert(base_of(operand));
                read(base_of(operand), {position, {}, 0});
            }
    }

    void read(Value v, const Site& site) {
        for (Site& known : sites_[v])
            if (known.step == site.step && known.at == site.at) {
                known.reads = std::max(known.reads, site.reads);
                known.nested |= site.nested;
                return;
            }
        sites_[v].push_back(site);
        if (!v.as<Literal>() && !v.as<Formula>())
            operands_[site.step].insert(v);
    }

    Expr fresh_index(const Expr& extent) { return Expr::index(next_index_++, extent); }

    Values nodes_;
    ValueMap<Cost> costs_;
    ValueMap<std::vector<Site>> sites_;
    ValueSet stored_;
    /// What the steps with an anchor compute.
    ValueSet with_anchor_;
    /// For each step, what it reads and does not compute, as far as that is decided.
    std::map<size_t, ValueSet> operands_;
    /// Last step first, until `run` reverses them.
    std::vector<Step> steps_;
    int next_index_ = 1000;
};

bool is_pointwise(const Step& step) {
    return !step.root->constant && !step.anchor && step.row_reductions.empty();
}

} // namespace

std::vector<Step> fuse(const Graph& graph) { return Fuser(graph).run(); }

std::vector<Step> with_neighbours_joined(std::vector<Step> steps) {
    constexpr size_t most_parts = 4;
    std::vector<Step> joined;
    std::optional<size_t> open;
    for (Step& step : steps) {
        const auto depends = [&](Value input) {
            const Values made = joined[*open].outputs();
            return any_of(writers_of(input), [&](Value v) { return contains(made, v); });
        };
        if (step.root->constant) {
            joined.push_back(std::move(step));
        } else if (open && is_pointwise(step) && joined[*open].group == step.group &&
                   joined[*open].companions.size() + 1 < most_parts &&
                   joined[*open].inputs.size() + step.inputs.size() <= most_kernel_inputs &&
                   !any_of(step.inputs, depends)) {
            Step& host = joined[*open];
            host.inputs.insert(step.inputs.begin(), step.inputs.end());
            host.companions.push_back(std::move(step));
        } else {
            open = is_pointwise(step) ? std::optional(joined.size()) : std::nullopt;
            joined.push_back(std::move(step));
        }
    }
    return joined;
}

} // namespace ov::nvidia_gpu
