// What the steps of the libraries share: choosing a plan for each problem, and remembering it.
#pragma once

#include "runtime/operation.hpp"
#include "support/lru_cache.hpp"

namespace ov::nvidia_gpu {

/// The data, weights, bias, residual and result of a call. One that is absent is 0.
struct Addresses {
    CUdeviceptr data = 0;
    CUdeviceptr weights = 0;
    CUdeviceptr bias = 0;
    CUdeviceptr residual = 0;
    CUdeviceptr result = 0;

    /// The addresses `steps` strides further on.
    Addresses advanced(int64_t steps, int64_t data_stride, int64_t weight_stride,
                       int64_t residual_stride, int64_t result_stride) const {
        return {data + steps * data_stride, weights + steps * weight_stride, bias,
                residual ? residual + steps * residual_stride : 0, result + steps * result_stride};
    }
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

    /// Takes each call's best plan that the library has not refused, or else the fallback.
    Launch bind(Binder& binder) const final;
    std::string implementation() const final { return library(); }

protected:
    struct Call {
        ProblemKey key;
        Addresses addresses;
        /// Gives up to this many plans, the most promising first.
        std::function<std::vector<Plan>(size_t most)> plans;
    };

    /// The libraries put the batch on an axis of the grid that takes 65,535. With this multiple of
    /// 256, each part is aligned as the whole is.
    static constexpr int64_t largest_batch = 65280;

    virtual const char* library() const = 0;
    /// Gives none where the sums have no terms.
    virtual std::vector<Call> calls(Binder& binder) const = 0;

    Addresses addresses(Binder& binder, const Epilogue& epilogue) const;

    const Value node_;
    const Type type_;
    const std::shared_ptr<LibraryOptions> options_;

private:
    std::optional<Plan> choose_plan(const Call& call, size_t refusals, Stream& stream) const;

    const Fallback fallback_;
};

} // namespace ov::nvidia_gpu
