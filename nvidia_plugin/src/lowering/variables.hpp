// A model's variables: its ReadValue and Assign operations, and the caches among them.
#pragma once

#include <openvino/core/model.hpp>

#include "lowering/op.hpp"

namespace ov::nvidia_gpu {

/// What looked like caches cannot share one length, so the model must be lowered without any.
struct UnevenCaches {};

class Variables {
public:
    /// Adds the graph's inputs for the variables, after those of the parameters.
    Variables(const ov::Model& model, Lowerer& lowerer, bool find_caches);

    Value read(const Op& op);
    Value assign(const Op& op);
    /// The result of an operation that is part of a cache's update, or null for any other.
    Value update_cache(const Op& op);
    /// Adds the graph's outputs for the variables, after those of the results.
    void finish();

private:
    /// ReadValue, perhaps a Gather of the batch by an input, Concat with new entries, Assign.
    struct CachePattern {
        const ov::Node* reorder = nullptr;
        const ov::Node* concat = nullptr;
        size_t axis = 0;
        std::optional<size_t> order_input;
    };

    struct Variable {
        std::optional<CachePattern> cache;
        /// Its place among the graph's caches, or among its states.
        size_t slot = 0;
        Value stored;
        Expr is_fresh;
        Value assigned;
    };

    static std::optional<CachePattern> match_cache(const ov::Model& model, const ov::Node& read);
    Variable& find(const Op& op);
    Value read_cache(const Op& op, const Variable& variable);
    Value append(const Op& op, const Variable& variable);

    Graph& graph_;
    std::map<std::string, Variable> variables_;
    /// The symbols below this are extents of the model's inputs.
    const int input_symbols_;
    bool appended_ = false;
};

} // namespace ov::nvidia_gpu
