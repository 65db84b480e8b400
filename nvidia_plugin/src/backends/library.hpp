// What the libraries' candidates share: the kernels around a call, and choosing its plan.
#pragma once

#include <library_types.h>

#include "backends/backends.hpp"
#include "backends/generated.hpp"
#include "cuda/handle_pool.hpp"
#include "ir/strided.hpp"
#include "passes/epilogues.hpp"

namespace ov::nvidia_gpu {

/// Every number that a library's plan depends on.
using ProblemKey = std::vector<int64_t>;

/// The library does the anchor and the epilogue. A generated kernel first unpacks any compressed
/// weights into the workspace.
class LibraryCandidate : public Candidate {
public:
    LibraryCandidate(const char* library, Program& program, const Step& step);

    /// Takes each call's best plan that the library has not declined.
    std::optional<Work> bind(Binder& binder) const final;

protected:
    struct Call {
        ProblemKey key;
        /// In elements, of the operands from `LibraryPlan::Data` to `Result`.
        std::array<int64_t, 5> offsets;
        /// Gives up to this many plans, the most promising first.
        std::function<std::vector<LibraryPlan>(size_t most)> plans;
    };

    /// The libraries put the batch on an axis of the grid that takes 65,535. With this multiple of
    /// 256, each part is aligned as the whole is.
    static constexpr int64_t largest_batch = 65280;

    /// Gives none where the sums have no terms.
    virtual std::vector<Call> calls(Binder& binder) const = 0;

    const char* const library_;
    const Program& program_;
    const Value anchor_;
    const Type type_;
    /// The condition on shapes under which it uses TF32.
    const Expr tf32_;
    const LibraryPart part_;
    /// What the library writes.
    const Value result_;

private:
    std::shared_ptr<LibraryPlan> plan_for(const Call& call, const std::vector<Operand>& operands,
                                          Binder& binder) const;

    std::unique_ptr<Candidate> unpack_;
};

/// The position of the quickest, on scratch memory for the operands. Nothing if there is no room.
std::optional<int> fastest(const std::vector<LibraryPlan>& plans,
                           const std::vector<Operand>& operands, Type type, Binder& binder);

inline cudaDataType data_type(Type type) {
    if (type.size() == 2)
        return type == element::f16 ? CUDA_R_16F : CUDA_R_16BF;
    return type == element::f32 ? CUDA_R_32F : CUDA_R_64F;
}

/// An alpha or beta of one or zero, for tensors of this type.
inline const void* factor(Type type, bool one) {
    static constexpr double doubles[] = {0, 1};
    static constexpr float singles[] = {0, 1};
    return type == element::f64 ? static_cast<const void*>(doubles + one) : singles + one;
}

inline void* pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

} // namespace ov::nvidia_gpu
