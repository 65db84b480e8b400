// The variables of one request. They stay on the device, and change only if an inference succeeds.
#pragma once

#include <openvino/core/partial_shape.hpp>

#include "runtime/state/cache_memory.hpp"

namespace ov::nvidia_gpu {

struct VariableInfo {
    std::string name;
    Type type;
    ov::PartialShape shape;
};

class States {
public:
    explicit States(const std::vector<VariableInfo>& variables);

    /// These two only note the change. It reaches the device with the next inference.
    void reset(size_t variable);
    void set(size_t variable, const ov::Tensor& value);
    ov::Tensor get(size_t variable);

    /// `Execution::run`, with the states. `commit` follows once the stream has finished.
    const std::vector<Outcome>& run(const Program& program, Execution& execution, Stream& stream,
                                    std::vector<Argument> inputs, const Targets& targets);
    void commit();

private:
    /// The value of a variable that is no cache.
    struct Held {
        cuda::Buffer memory = cuda::Buffer::lasting();
        ov::Shape shape;
        size_t bytes = 0;
    };

    struct Variable {
        VariableInfo info;
        /// A value from the user that is not on the device yet. A null tensor is a reset.
        std::optional<ov::Tensor> pending = ov::Tensor();
        std::optional<size_t> cache = std::nullopt;
        Held held = {};
        Held next = {};
        bool assigned = false;
    };

    ov::Tensor read(const Variable& variable, Stream& stream) const;
    /// Puts the caches where the user's changes are, until they are flushed.
    void move_caches_to_host(const Program& program, Stream& stream);
    /// Leaves room for `added` more entries.
    void flush_caches(const Program& program, int64_t added, Stream& stream);
    CacheView prepare_caches(const Program& program, const std::vector<Argument>& inputs,
                             Stream& stream);

    std::vector<Variable> variables_;
    CacheMemory caches_;
    bool has_caches_ = false;
    /// For `get`, which has no stream of the model.
    std::optional<Stream> own_stream_;
};

} // namespace ov::nvidia_gpu
