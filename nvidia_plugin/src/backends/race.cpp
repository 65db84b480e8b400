#include "backends/race.hpp"

#include <iomanip>

#include "backends/contender.hpp"
#include "backends/race_marker.hpp"
#include "backends/trial.hpp"

namespace ov::nvidia_gpu {
namespace {

/// These numbers are stored.
enum Verdict { Wrong, Slower, Stays };

/// The tasks that it would replace lie just before its own.
struct Entrant {
    const Task* task;
    const Contender* candidate;
};

void keep_candidates(Program& program, const std::function<bool(const Entrant&)>& stays) {
    for (SegmentPlan& segment : program.segments) {
        for (Task& task : segment.tasks)
            remove_where(task.candidates, [&](const auto& candidate) {
                return task.replaces != 0 &&
                       !stays({&task, static_cast<const Contender*>(candidate.get())});
            });
        segment.list_as_planned();
    }
}

void for_each_program(Program& program, const std::function<void(Program&)>& action) {
    action(program);
    for (SegmentPlan& segment : program.segments)
        for (const auto& body : segment.bodies)
            for_each_program(*body, action);
}

/// Whether a last bit of the product can change a result altogether, as a comparison's.
bool magnifies_rounding(const Step& step) {
    return any_of(step.members, [](Value v) {
        const auto* op = v.as<Map>();
        return op && v.input(0).type().is_real() && !v->constant &&
               (!v.type().is_real() || info(op->op).kind == ScalarInfo::Sensitive);
    });
}

Trial::Bound bound_tasks(const Program& program, const Task* tasks, size_t count, Binder& binder) {
    return each(program.bind_all(tasks, count, binder),
                [&](const Work& work) { return std::pair(tasks++, work); });
}

std::string microseconds(float time) { return text(std::fixed, std::setprecision(1), time, " us"); }

class Referee {
public:
    Referee(Program& model, const RaceRules& rules)
        : rules_(rules), choices_(*model.choices), log_(*model.log),
          may_launch_ahead_(rules.use_graphs && rules.dependent_launch &&
                            model.gpu.has_clusters_and_dependent_launch()) {}

    /// Those that replace fewer tasks come first, since they may be among what the others replace.
    void race_contenders(Program& program) {
        std::set<size_t> reaches;
        for (const SegmentPlan& segment : program.segments)
            for (const Task& task : segment.tasks)
                reaches.insert(task.replaces);
        for (const size_t reach : reaches) {
            std::map<std::string, std::vector<Entrant>> alike;
            keep_candidates(program, [&](const Entrant& entrant) {
                if (entrant.task->replaces == reach)
                    alike[entrant.candidate->problem()].push_back(entrant);
                return true;
            });
            std::map<std::string, bool> stays;
            for (const auto& problem : alike)
                program.explain_failure(problem.second[0].task->step, [&] {
                    stays[problem.first] = judge(program, problem.first, problem.second);
                });
            keep_candidates(program, [&](const Entrant& entrant) {
                return entrant.task->replaces != reach || stays.at(entrant.candidate->problem());
            });
        }
    }

    /// The first segment stands for all, as later ones cannot run on seeded data.
    bool try_dependent_launch(const Program& program, const std::string& model) {
        // A check alone needs no typical size.
        const std::vector<Sample> samples =
            join(program.times ? std::vector<Sample>() : samples_of(*program.graph, 32),
                 samples_of(*program.graph));
        const auto& tasks = program.segments[0].tasks;
        const auto runs = [](const Task& task) {
            return !task.stands_aside() && !task.candidates.empty();
        };
        if (!may_launch_ahead_ || samples.empty() ||
            std::count_if(tasks.begin(), tasks.end(), runs) < 2)
            return false;
        const auto verdict = decide(text("ahead ", program.times, model),
                                    [&] { return measure_dependent_launch(program, samples[0]); });
        if (verdict == Wrong)
            log_.warn_once("Kernels are not launched ahead, which is slower, because that changes "
                           "this model's results on this GPU. Please report this.");
        return verdict == Stays;
    }

private:
    std::optional<int> decide(const std::string& key,
                              const std::function<std::optional<int>()>& measure) {
        return choices_.decide(key, [&] { return may_try() ? measure() : std::nullopt; });
    }

    bool may_try() {
        if (!marker_ && abandoned_.empty())
            abandoned_ = RaceMarker::abandoned(rules_.marker_folder, choices_.machine());
        if (!abandoned_.empty()) {
            log_.warn_once(
                text("The libraries stand in for our own untried kernels, which is slower, "
                     "because a process died while it tried some. Delete ",
                     abandoned_.string(), " to try again."));
        } else if (!marker_) {
            marker_.emplace(rules_.marker_folder, choices_.machine());
            stream_.emplace(Stream::IgnoresOverflow);
        }
        return abandoned_.empty();
    }

    bool judge(const Program& program, const std::string& problem, std::vector<Entrant> entrants) {
        const Contender& own = *entrants[0].candidate;
        const Step& step = entrants[0].task->step;
        const bool times = program.times && !rules_.is_forced;
        const auto verdict =
            !own.sample ? std::nullopt : decide(text("step ", times, problem), [&] {
                return measure(program, entrants, times);
            });
        const bool stays = verdict ? verdict == Stays : own.is_needed && abandoned_.empty();
        const std::string what = text("The step for ", program.layer_of(step),
                                      stays ? " takes " : " does not take ", own.name, own.range);
        if (verdict == Wrong && !magnifies_rounding(step))
            log_.warn_once(what + ", whose result differs from the other candidates' on this GPU. "
                                  "Please report this.");
        else
            log_.info(text(what, std::exchange(figures_, ""), "."));
        return stays;
    }

    std::optional<int> measure(const Program& program, std::vector<Entrant> entrants, bool times) {
        constexpr size_t repeats = 4;
        Evaluator none;
        // Weights that do not all fit the cache are read from memory in every inference. Other
        // layers of the same kind then take the place of repeats.
        const bool cold = times && place_in_sequence(byte_sizes(program.weights, none)).bytes >
                                       size_t(program.gpu.l2_bytes);
        entrants.resize(std::min(entrants.size(), cold ? repeats : 1));
        const Contender& first = *entrants[0].candidate;
        Values results;
        for (const Entrant& entrant : entrants)
            results = join(results, entrant.task->step.outputs());

        Trial others(program, *stream_, *first.sample);
        Trial own(program, *stream_, *first.sample);
        const auto bind_others = [&](Binder& binder) {
            binder.times_plans = program.times && first.range.empty();
            Trial::Bound bound;
            for (const Entrant& entrant : entrants)
                bound = join(bound, bound_tasks(program, entrant.task - entrant.task->replaces,
                                                entrant.task->replaces, binder));
            return bound;
        };
        bool applies = true;
        const auto bind_own = [&](Binder& binder) {
            return each(entrants, [&](const Entrant& entrant) {
                const auto work = entrant.candidate->bind(binder);
                applies &= bool(work);
                return std::pair(entrant.task, work.value_or(Work{}));
            });
        };
        if (!own.start(bind_own, results) || !applies || !others.start(bind_others, results))
            return std::nullopt;
        const double tolerance =
            program.storage.of(entrants[0].task->step.anchor) == element::bf16 ? 3e-2 : 5e-3;
        for (Value v : results)
            if (!agree(others.bytes_of(v), own.bytes_of(v), program.storage.of(v),
                       program.storage.of(v) == element::bf16 ? 3e-2 : tolerance))
                return Wrong;
        if (!times)
            return Stays;

        const bool flushes = cold && flush_.try_reserve(program.gpu.l2_bytes);
        const auto time_of = [&](Trial& trial) {
            const size_t turns = cold ? 1 : repeats;
            const float total = time_on(
                *stream_, rules_.use_graphs, [&] { trial.enqueue(may_launch_ahead_, turns); },
                [&] {
                    if (flushes)
                        CUDA_CALL(cuMemsetD8Async, flush_.address(), 0, flush_.size(),
                                  stream_->get());
                });
            return total / (turns * entrants.size());
        };
        const float ours = time_of(own), theirs = time_of(others);
        figures_ = text(": ", microseconds(ours), " against ", microseconds(theirs));
        return ours < theirs ? Stays : Slower;
    }

    std::optional<int> measure_dependent_launch(const Program& program, const Sample& sample) {
        const SegmentPlan& plan = program.segments[0];
        Values results =
            each(plan.results, [](const Allocation& one) { return base_of(one.value); });
        for (const KvCacheLayout& cache : program.graph->caches.list)
            results.push_back(cache.append);
        Trial trial(program, *stream_, sample);
        const auto bind = [&](Binder& binder) {
            binder.times_plans = program.times && program.graph->symbol_count == 0;
            return bound_tasks(program, plan.tasks.data(), plan.tasks.size(), binder);
        };
        if (!trial.start(bind, results))
            return std::nullopt;
        const auto outcome = [&] {
            return each(results, [&](Value v) { return trial.bytes_of(v); });
        };
        const auto expected = outcome();
        size_t edges = 0;
        const auto graph =
            cuda::capture(stream_->get(), [&] { edges = trial.enqueue(true); }).graph;
        if (!graph || edges == 0)
            return graph ? std::optional(Slower) : std::nullopt;
        stream_->finish([&] {
            trial.spoil(results);
            CUDA_CALL(cuGraphLaunch, graph.get(), stream_->get());
        });
        if (outcome() != expected)
            return Wrong;
        if (!program.times)
            return Stays;
        const float with = time_on(*stream_, true, [&] { trial.enqueue(true); });
        const float without = time_on(*stream_, true, [&] { trial.enqueue(false); });
        log_.info(text("With kernels launched ahead the model takes ", microseconds(with),
                       ", against ", microseconds(without), "."));
        return with < without ? Stays : Slower;
    }

    const RaceRules rules_;
    Choices& choices_;
    Log& log_;
    const bool may_launch_ahead_;
    std::filesystem::path abandoned_;
    /// These are made for the first trial, which a cached model never has.
    std::optional<RaceMarker> marker_;
    std::optional<Stream> stream_;
    cuda::Buffer flush_;
    /// What the latest trial timed, for the log.
    std::string figures_;
};

} // namespace

void drop_unpromising(Program& model) {
    for_each_program(model, [](Program& program) {
        keep_candidates(program,
                        [](const Entrant& entrant) { return entrant.candidate->is_promising; });
    });
}

void race(Program& model, const RaceRules& rules) {
    std::string name = text(rules.is_forced, model.segments[0].tasks.size());
    for (const KernelSource& source : model.kernels->sources())
        name += model.kernels->name(source);
    if (!model.times && !rules.is_forced)
        drop_unpromising(model);
    Referee referee(model, rules);
    for_each_program(model, [&](Program& program) { referee.race_contenders(program); });
    const bool ahead = referee.try_dependent_launch(model, name);
    for_each_program(model, [&](Program& program) { program.launches_ahead = ahead; });
}

} // namespace ov::nvidia_gpu
