// A candidate of a task that replaces others. It stays only once it has agreed with them on the
// user's GPU, and unless the settings say otherwise, has been faster.
#pragma once

#include "runtime/candidate.hpp"
#include "schedule/samples.hpp"

namespace ov::nvidia_gpu {

class Contender : public Candidate {
public:
    using Candidate::Candidate;

    /// The same for tasks whose race would be.
    virtual std::string problem() const = 0;

    /// The shapes at which it is tried, if valid ones are known.
    std::optional<Sample> sample;
    /// For the log, such as " for up to 32 rows".
    std::string range;
    /// Whether it is expected to win, where nothing is timed.
    bool is_promising = true;
    /// Whether it stays where it cannot be tried.
    bool is_needed = false;
};

} // namespace ov::nvidia_gpu
