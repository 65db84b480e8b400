// A program's steps as users see them, in `get_runtime_model` and in profiles.
#pragma once

#include <openvino/core/model.hpp>

#include "runtime/program.hpp"

namespace ov::nvidia_gpu {

struct StepDescription {
    /// Unique, and that of the step's main layer where possible.
    std::string name;
    std::string layer_type;
    std::string layers;
    std::string implementation;
    Type precision;
    /// Its task, and the position of that among those of all segments.
    const Task* task = nullptr;
    size_t position = 0;
    /// A reduction whose rows are split over blocks is listed for each of its launches.
    int64_t launch = 0, launches = 1;
};

/// Those that do not stand aside: by position, or else in the latest binding.
std::vector<StepDescription> describe_steps(const Program& program,
                                            const std::function<bool(size_t)>& stands_aside = {});

/// `microseconds` has each task's mean time, or is empty if none was measured.
std::shared_ptr<ov::Model> runtime_model(const Program& program,
                                         const std::vector<ov::Output<const ov::Node>>& inputs,
                                         const std::vector<double>& microseconds);

} // namespace ov::nvidia_gpu
