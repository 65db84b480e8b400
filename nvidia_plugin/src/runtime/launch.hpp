// Work on a stream, as data. It allocates nothing and never waits, so it can be captured.
#pragma once

#include <utility>

#include "ir/graph.hpp"
#include "runtime/jit/kernel_set.hpp"

namespace ov::nvidia_gpu {

/// A number, or an address and what is done there.
struct Operand {
    enum Use { Number, Reads, Writes, Workspace, Scalars } use;
    /// The number, or bytes from the start of the tensor, the workspace or the `DeviceScalars`.
    int64_t value = 0;
    Value tensor = {};
};

inline Operand number(int64_t value) { return {Operand::Number, value}; }
inline Operand reads(Value v, int64_t offset = 0) { return {Operand::Reads, offset, base_of(v)}; }
inline Operand writes(Value v, int64_t offset = 0) { return {Operand::Writes, offset, v}; }
inline Operand device_scalar(size_t position) {
    return {Operand::Scalars, int64_t(position * sizeof(int64_t))};
}

/// The operands are its parameters, 8 bytes each.
struct KernelLaunch {
    const Kernel* kernel;
    int64_t blocks;
    /// Above 1, it is launched so often, and its last operand counts that.
    int64_t passes = 1;
};

/// To the first operand, from the host or else from the second.
struct Copy {
    size_t bytes;
    const void* host = nullptr;
};

/// A library has refused to run an algorithm that its own heuristic offered.
struct Declined : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// One of a library's algorithms for one problem. It belongs to the stream that it was made for.
struct LibraryPlan {
    /// The operands. One that is absent is 0.
    enum Role { Data, Weights, Bias, Residual, Result, Workspace };
    size_t workspace_bytes;
    std::function<void(const std::vector<uint64_t>& addresses)> run;
    /// Once this says why the library declined, the plan is not chosen again.
    std::string refusal = {};
};

/// Launches that follow each other on a stream.
struct LaunchChain {
    CUstream stream;
    /// Whether one of our kernels may start before the one that it follows has ended.
    bool launches_ahead = false;
    bool after_kernel = false;
    size_t kernels_after_kernels = 0;
};

struct Launch {
    std::variant<KernelLaunch, Copy, std::shared_ptr<LibraryPlan>> work;
    std::vector<Operand> operands;
    /// The operands as numbers, once the memory is placed.
    std::vector<uint64_t> words = {};

    void enqueue(LaunchChain& chain) {
        const CUstream stream = chain.stream;
        chain.after_kernel &= std::holds_alternative<KernelLaunch>(work);
        if (const auto* launch = std::get_if<KernelLaunch>(&work)) {
            for (int64_t pass = 0; pass < launch->passes && launch->blocks > 0; ++pass) {
                if (launch->passes > 1)
                    words.back() = pass;
                launch->kernel->launch(launch->blocks, words, stream,
                                       chain.launches_ahead && chain.after_kernel);
                chain.kernels_after_kernels += std::exchange(chain.after_kernel, true);
            }
        } else if (const auto* copy = std::get_if<Copy>(&work)) {
            copy->host ? CUDA_CALL(cuMemcpyHtoDAsync, words[0], copy->host, copy->bytes, stream)
                       : CUDA_CALL(cuMemcpyDtoDAsync, words[0], words[1], copy->bytes, stream);
        } else {
            std::get<std::shared_ptr<LibraryPlan>>(work)->run(words);
        }
    }
};

} // namespace ov::nvidia_gpu
