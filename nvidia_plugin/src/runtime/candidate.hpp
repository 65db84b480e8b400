// One way to run a step. For each shape, the first of a step's candidates that binds is taken.
#pragma once

#include "runtime/launch.hpp"
#include "runtime/stream.hpp"
#include "support/log.hpp"

namespace ov::nvidia_gpu {

class Candidate;

/// A step for one shape.
struct Work {
    std::vector<Launch> launches;
    size_t workspace_bytes = 0;
    /// Null where the step has nothing to do.
    const Candidate* candidate = nullptr;
    /// Other tasks do its work.
    bool stands_aside = false;

    void resolve(const std::function<CUdeviceptr(Value)>& address, CUdeviceptr workspace,
                 CUdeviceptr scalars) {
        for (Launch& launch : launches)
            for (const auto& [use, value, tensor] : launch.operands)
                launch.words.push_back(value + (tensor                      ? address(tensor)
                                                : use == Operand::Workspace ? workspace
                                                : use == Operand::Scalars   ? scalars
                                                                            : 0));
    }
};

struct Binder {
    /// For what is among the `DeviceScalars`, it gives the most that will come.
    Evaluator& evaluate;
    Stream& stream;
    /// Why a fast candidate did not bind, if the next is slow.
    std::string obstacle = {};
    /// Whether a library's plans may be timed against each other, as only a loading model's are.
    bool times_plans = false;
    /// No inference will run what is bound, so a slow fallback is no news.
    bool is_trial = false;
    /// The roots of the later tasks that stand aside.
    ValueSet replaced = {};
};

/// A kernel's launches, for any shape.
struct Grid {
    Expr blocks;
    int threads;
    Expr launches = 1;
};

class Candidate {
public:
    explicit Candidate(std::string name) : name(std::move(name)) {}
    virtual ~Candidate() = default;
    /// Runs once, when the kernels are built. A candidate that gives false is dropped.
    virtual bool prepare(Stream&, Log&) { return true; }
    /// Only called where a result of the step has elements.
    virtual std::optional<Work> bind(Binder& binder) const = 0;
    /// Whether a kernel that checks the range of f16 writes its result.
    virtual bool reports_overflow() const { return false; }
    /// Nothing for a library.
    virtual std::optional<Grid> grid() const { return std::nullopt; }

    /// What does the work, as `primitiveType` reports it.
    std::string name;
};

using Candidates = std::vector<std::unique_ptr<Candidate>>;

} // namespace ov::nvidia_gpu
