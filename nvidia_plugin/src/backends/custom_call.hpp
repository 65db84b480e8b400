#pragma once

#include "runtime/program.hpp"

namespace ov::nvidia_gpu {

/// Launches the hand-written kernel of a `Routine`.
class RoutineOperation : public Operation {
public:
    RoutineOperation(Program& program, Value node);

    Launch bind(Binder& binder) const override;
    std::string implementation() const override {
        return op_.function.substr(0, op_.function.find('<'));
    }

private:
    const Value node_;
    const Routine& op_;
    /// The result, then the inputs that the kernel takes.
    const Values tensors_;
    const Kernel* kernel_;
};

} // namespace ov::nvidia_gpu
