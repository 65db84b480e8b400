// The engines that the heuristics offer. Each behaves as its notes say.
#pragma once

#include "cudnn/graph.h"

namespace sim::dnn {

struct Engine {
    std::vector<cudnnBackendNumericalNote_t> numerical_notes;
    std::vector<cudnnBackendBehaviorNote_t> behavior_notes;
    int64_t workspace_bytes;
    // The lower, the quicker.
    int rank;

    bool has(cudnnBackendNumericalNote_t note) const;
    bool compiles_at_run_time() const;

    // `data` maps a tensor's id to its address.
    void run(const Graph& graph, const std::map<int64_t, void*>& data) const;
};

std::vector<const Engine*> engines_for(const Graph& graph, int64_t heuristics_mode);

} // namespace sim::dnn
