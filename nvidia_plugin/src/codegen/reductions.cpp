#include "codegen/reductions.hpp"

#include "schedule/stages.hpp"

namespace ov::nvidia_gpu {
namespace {

Coordinates placed(Coordinates at, const Axes& axes, const Coordinates& along) {
    for (size_t k = 0; k < axes.size(); ++k)
        at[axes[k]] = along[k];
    return at;
}

const char* reducer(Value v) { return v.as<Reduce>()->kind.name; }

/// In the source, a team has the `unit` of work, which is a row or a pack of neighbouring rows. Its
/// `member`s share the `span` of places from `start`, which are its block's `chunk` of all
/// `places`.
class ReductionWriter {
public:
    ReductionWriter(KernelWriter& writer, Emitter& emitter, const Step& step,
                    const Schedule& schedule)
        : writer_(writer), emitter_(emitter), index_(emitter.index), step_(step), s_(schedule),
          in_columns_(schedule.kind == Schedule::Columns), is_split_(schedule.chunks != 1),
          outer_(row_positions(step)), length_(count(step.row)), group_(step.group_width()),
          units_(in_columns_ ? count(outer_) / s_.width : count(outer_)),
          places_(length_ / (in_columns_ ? group_ : s_.width)),
          is_resident_(!is_split_ && !in_columns_ && places_.is_constant() &&
                       within(places_ - 1, s_.team) == 1) {}

    void write() {
        locate();
        const std::vector<Stage> stages = stages_of(step_);
        if (is_split_) {
            const Expr is_shared = at_least(s_.chunks, 2);
            writer_.run_in_passes(1 + is_shared * stages.size(),
                                  is_shared * partials_of_each() *
                                      (8 * step_.row_reductions.size()));
            if (step_.row_axes.empty())
                emitter_.line(text("if (pass == ", stages.size(), " && chunk != 0) return;"));
        }
        for (size_t k = 0; k < stages.size(); ++k) {
            for (Value v : stages[k].reductions)
                emitter_.give(v, totals_[v] =
                                     emitter_.start_reduction(v, in_columns_ && s_.width > 1));
            if (!is_split_) {
                reduce_chunk(stages[k]);
                continue;
            }
            emitter_.block(text("if (chunks == 1 || pass == ", k, ") "),
                           [&] { reduce_chunk(stages[k]); });
            emitter_.block(text("else if (pass > ", k, ") "), [&] { merge_chunks(stages[k]); });
        }
        if (!is_split_)
            return store_results();
        emitter_.block(text("if (chunks == 1 || pass == ", stages.size(), ") "),
                       [&] { store_results(); });
    }

private:
    std::string print(const Expr& e) { return index_.print(e); }
    void let(const std::string& name, const std::string& value) { emitter_.named(name, value, 1); }

    void locate() {
        const int units = in_columns_ ? s_.lanes : s_.threads / s_.team;
        // Neighbouring blocks take neighbouring memory.
        const Expr tiles = ceil_div(units_, units);
        if (is_split_) {
            let("chunks", writer_.number(s_.chunks));
            let("chunk", in_columns_ ? text("block / ", writer_.number(tiles)) : "block % chunks");
        }
        let("first_unit", text(!is_split_    ? "block"
                               : in_columns_ ? text("block % ", writer_.number(tiles))
                                             : "block / chunks",
                               " * ", units));
        emitter_.line(text("if (first_unit >= ", print(units_), ") return;"));
        // Spare threads repeat the last unit or place, since all must reach the barriers.
        let("member",
            text("threadIdx.x", in_columns_ ? text(" / ", s_.lanes) : text(" % ", s_.team)));
        let("own_unit", text("first_unit + threadIdx.x",
                             in_columns_ ? text(" % ", s_.lanes) : text(" / ", s_.team)));
        const Expr unit = emitter_.named(
            "unit", text("minimum<index_t>(own_unit, ", print(units_ - 1), ")"), units_);
        row_ = in_columns_ ? unit * s_.width + emitter_.element : unit;
        row_at_ = unflatten(row_, outer_);
        if (s_.is_peeled) {
            let("head", text("minimum<index_t>((0 - ", print(row_ * length_), ") % ", s_.width,
                             ", ", print(length_), ")"));
            let("places", text("(", print(length_), " - head) / ", s_.width));
            let("edges", text(print(length_), " - places * ", s_.width));
        } else {
            let("places", print(places_));
        }
        let("span", is_split_ ? "(places + chunks - 1) / chunks" : "places");
        let("start", is_split_ ? "chunk * span" : "0");
        if (is_resident_)
            resident_ = join({place_at("minimum<index_t>(member, places - 1)", "member < places")},
                             s_.is_peeled ? std::vector{edge()} : std::vector<RowPlace>());
    }

    RowPlace place_at(const std::string& place, const std::string& is_own) {
        if (in_columns_) {
            Coordinates along = unflatten(emitter_.named("place", place, places_),
                                          part(step_.row, 0, step_.row.size() - (group_ > 1)));
            if (group_ > 1)
                along.push_back(row_at_.back() % group_);
            return {along, is_own, false};
        }
        // Counted from the tensor's start, a pack is seen to be aligned.
        const Expr first = s_.is_peeled ? row_ * length_ : 0;
        const Expr pack = emitter_.named(
            "pack",
            s_.is_peeled ? text("(", print(first), " + head) / ", s_.width, " + ", place) : place,
            s_.is_peeled ? count(outer_) * length_ : places_);
        return {unflatten(pack * s_.width + emitter_.element - first, step_.row), is_own, true};
    }

    /// One of the elements before and after the row's aligned packs.
    RowPlace edge() {
        const std::string position = text("member + (member < head ? 0 : places * ", s_.width, ")");
        return {unflatten(emitter_.named(
                              "edge",
                              text("minimum<index_t>(", position, ", ", print(length_ - 1), ")"),
                              length_),
                          step_.row),
                "member < edges", false};
    }

    /// A row with a thread for each pack is read once, and stays in registers. Any other is walked
    /// once for each reduction.
    void walk(const std::function<void(const RowPlace&)>& body) {
        if (is_resident_) {
            std::for_each(resident_.begin(), resident_.end(), body);
            return;
        }
        emitter_.line("#pragma unroll 4");
        emitter_.block(text("for (index_t turn = start + member; signed_t(turn) < signed_t(",
                            unless_spare("minimum(start + span, places)"), "); turn += ", s_.team,
                            ") "),
                       [&] { body(place_at("turn", "true")); });
        if (s_.is_peeled)
            emitter_.block(is_split_ ? "if (chunk == 0 && member < edges) "
                                     : "if (member < edges) ",
                           [&] { body(edge()); });
    }

    /// The end of a loop, which the threads that only fill up a warp skip.
    std::string unless_spare(const std::string& end) const {
        return s_.lanes * s_.team < s_.threads && in_columns_
                   ? text("member < ", s_.team, " ? ", end, " : 0")
                   : end;
    }

    /// `group` neighbouring rows are parts of one.
    void share(Value v, int group) {
        if (!in_columns_)
            return share_in_row(emitter_, v, totals_[v], s_.team);
        emitter_.line(text("reduce_columns<", reducer(v), ", ", s_.lanes, ", ", s_.team, ", ",
                           group, ">(", totals_[v].name, ");"));
    }

    Expr partials_of_each() const { return count(outer_) / group_ * s_.chunks; }

    /// The workspace has them as [reduction, row, chunk].
    std::string partial(Value v, const std::string& chunk) {
        const size_t position =
            std::distance(step_.row_reductions.begin(), step_.row_reductions.find(v));
        return text("reinterpret_cast<", register_type(v.type()), "*>(workspace + ",
                    writer_.number(partials_of_each() * (8 * position)), ")[", print(row_ / group_),
                    " * chunks + ", chunk, "]");
    }

    std::string terms_in(const std::string& chunk, Value v) const {
        return text(register_type(v.type()), "(clamp<signed_t>(places - ", chunk,
                    " * span, 0, span) * ", in_columns_ ? group_ : s_.width,
                    s_.is_peeled ? text(" + (", chunk, " == 0 ? edges : 0))") : ")");
    }

    void reduce_chunk(const Stage& stage) {
        for (Value v : stage.reductions) {
            const Register& total = totals_[v];
            add_terms(emitter_, v, substitute(step_.row_reductions.at(v), row_at_), total,
                      [&](const auto& body) { walk(body); });
            share(v, group_);
            if (!is_split_)
                continue;
            emitter_.block("if (chunks != 1 && member == 0 && unit == own_unit) ", [&] {
                emitter_.each_element(in_columns_, [&] {
                    emitter_.line(text("if (", print(row_ % group_), " == 0) ", partial(v, "chunk"),
                                       " = ", total.in_element(), ";"));
                });
            });
            // As if the whole row had the chunk's mean.
            if (stage.kind == Stage::Variance && v == stage.reductions[0])
                emitter_.assign(total,
                                text("chunks == 1 ? ", total.in_element(), " : ",
                                     total.in_element(), " * (", register_type(v.type()), "(",
                                     print(length_), ") / maximum(", terms_in("chunk", v), ", ",
                                     register_type(v.type()), "(1)))"));
        }
    }

    void merge_chunks(const Stage& stage) {
        const Value first = stage.reductions[0];
        for (Value v : stage.reductions) {
            emitter_.block(
                text("for (index_t other = member; other < (", unless_spare("chunks"),
                     "); other += ", s_.team, ") "),
                [&] {
                    std::string term = partial(v, "other");
                    if (v != first)
                        term =
                            text(stage.kind == Stage::Softmax ? "rescaled(" : "recentred(", term,
                                 ", ", partial(first, "other"), ", ", totals_[first].in_element(),
                                 stage.kind == Stage::Softmax
                                     ? ")"
                                     : text(", ", terms_in("other", v), ", ",
                                            register_type(v.type()), "(", print(length_), "))"));
                    emitter_.accumulate(v, totals_[v], {term}, false);
                });
            share(v, 1);
        }
    }

    void store_results() {
        const Values outputs = join({step_.root}, step_.side_outputs);
        if (step_.row_axes.empty())
            return store_all(emitter_, outputs, row_at_, "if (unit == own_unit && member == 0) ");
        walk([&](const RowPlace& place) {
            store_all(emitter_, outputs, placed(row_at_, step_.row_axes, place.along),
                      "if (unit == own_unit && " + place.is_own + ") ");
        });
    }

    KernelWriter& writer_;
    Emitter& emitter_;
    IndexPrinter& index_;
    const Step& step_;
    const Schedule& s_;
    const bool in_columns_, is_split_;
    const Dims outer_;
    const Expr length_;
    const int64_t group_;
    const Expr units_, places_;
    const bool is_resident_;
    /// The position among the root's rows, and its coordinates.
    Expr row_;
    Coordinates row_at_;
    std::vector<RowPlace> resident_;
    ValueMap<Register> totals_;
};

} // namespace

void add_terms(Emitter& emitter, Value reduction, const Coordinates& at, const Register& total,
               const RowWalk& walk) {
    walk([&](const RowPlace& place) {
        const Register term = emitter.value(reduction.input(0),
                                            placed(at, reduction.as<Reduce>()->axes, place.along));
        emitter.block("if (" + place.is_own + ") ",
                      [&] { emitter.accumulate(reduction, total, term, place.is_pack); });
    });
}

void share_in_row(Emitter& emitter, Value reduction, const Register& total, int team) {
    emitter.assign(total,
                   text("reduce_row<", reducer(reduction), ", ", team, ">(", total.name, ")"));
}

void emit_reductions(KernelWriter& writer, Emitter& emitter, const Step& step,
                     const Schedule& schedule) {
    ReductionWriter(writer, emitter, step, schedule).write();
}

} // namespace ov::nvidia_gpu
