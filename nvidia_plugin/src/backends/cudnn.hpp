// cuDNN's backend API: descriptors, and finding the engines for a graph of them.
#pragma once

#include <cudnn.h>

#include "runtime/candidate.hpp"

namespace ov::nvidia_gpu::cudnn {

/// A stream's handle, through `Stream::local`.
struct Context {
    explicit Context(Stream& stream);
    std::shared_ptr<cudnnContext> handle;
};

/// Copies share one descriptor, which keeps alive those that it refers to.
class Descriptor {
public:
    explicit Descriptor(cudnnBackendDescriptorType_t type);

    template <class T>
    Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, T value) {
        return set_bytes(name, type, 1, &value);
    }
    Descriptor& set(cudnnBackendAttributeName_t name, const std::vector<int64_t>& values) {
        return set_bytes(name, CUDNN_TYPE_INT64, values.size(), values.data());
    }
    Descriptor& refer(cudnnBackendAttributeName_t name, const std::vector<Descriptor>& others);
    Descriptor& keep_alive(const Descriptor& other) {
        shared_->referred.push_back(other);
        return *this;
    }
    Descriptor& set_bytes(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                          int64_t count, const void* values);

    /// Fills as many of `values` as there are, and drops the rest.
    template <class T>
    std::vector<T> get(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                       std::vector<T> values) const {
        values.resize(get_bytes(name, type, values.size(), values.data()));
        return values;
    }

    Descriptor& finalize();
    /// False where cuDNN does not support what is described.
    bool try_finalize();
    cudnnBackendDescriptor_t raw() const { return shared_->descriptor.get(); }

private:
    size_t get_bytes(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                     size_t room, void* values) const;

    struct Shared {
        std::vector<Descriptor> referred;
        cuda::Owned<cudnnBackendDescriptor_t> descriptor;
    };
    std::shared_ptr<Shared> shared_;
};

/// Still to be finalized.
Descriptor tensor(int64_t id, Type type, const std::vector<int64_t>& dims,
                  const std::vector<int64_t>& strides);

struct ExecutionPlan {
    std::shared_ptr<cudnnContext> handle;
    Descriptor descriptor;
    size_t workspace_bytes;

    /// `addresses` maps the ids of the graph's tensors to their memory.
    void execute(const std::map<int64_t, CUdeviceptr>& addresses, void* workspace) const;
};

struct EngineLimits {
    /// Keeps all the digits of f32.
    bool strict;
    size_t workspace_bytes;
    size_t most;
    bool may_compile = false;
};

/// Plans of deterministic engines that sum in f32, in the order of cuDNN's heuristics.
std::vector<ExecutionPlan> find_plans(const Context& context,
                                      const std::vector<Descriptor>& operations,
                                      const EngineLimits& limits);

} // namespace ov::nvidia_gpu::cudnn
