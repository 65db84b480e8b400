// What the cuBLASLt and cuDNN steps share: choosing a plan for each problem, and remembering it.
#pragma once

#include "runtime/operation.hpp"
#include "runtime/recent.hpp"

namespace ov::nvidia_gpu {

/// The data, weights, bias, residual and result of a call. One that is absent is 0.
struct Addresses {
    CUdeviceptr data = 0;
    CUdeviceptr weights = 0;
    CUdeviceptr bias = 0;
    CUdeviceptr residual = 0;
    CUdeviceptr result = 0;
};

/// A library has refused to run an algorithm that its own heuristic offered.
struct Declined : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// One algorithm for one problem. It belongs to the stream that it was made for.
struct Plan {
    size_t workspace_bytes;
    std::function<void(const Addresses&)> run;
};

/// Every number that a plan depends on.
using ProblemKey = std::vector<int64_t>;

/// The settings of a model's library calls.
class LibraryOptions {
public:
    LibraryOptions(bool tf32, bool benchmark) : tf32(tf32), benchmark(benchmark) {}

    /// Runs `choose` for the first stream that asks, so that all streams give the same bits.
    size_t agreed_choice(const ProblemKey& key, const std::function<size_t()>& choose);

    const bool tf32;
    const bool benchmark;

private:
    std::mutex mutex_;
    Recent<ProblemKey, size_t> choices_{4096};
};

class LibraryOperation : public Operation {
public:
    using Fallback = std::function<Launch(Binder&)>;

    LibraryOperation(Value node, Type type, std::shared_ptr<LibraryOptions> options,
                     Fallback fallback);

protected:
    /// Gives up to this many plans, the most promising first.
    using Candidates = std::function<std::vector<Plan>(size_t most)>;

    Addresses addresses(Binder& binder, const Epilogue& epilogue) const;
    Launch bind_plan(Binder& binder, const ProblemKey& key, const Addresses& addresses,
                     const Candidates& candidates) const;

    const Value node_;
    const Type type_;
    const std::shared_ptr<LibraryOptions> options_;

private:
    const Fallback fallback_;
};

} // namespace ov::nvidia_gpu
