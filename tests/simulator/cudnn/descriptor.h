// cuDNN's backend descriptors: bags of attributes, checked against a table from the manual.
#pragma once

#include "core/handles.h"
#include "driver/context.h"

#include <cudnn_graph.h>

// The HANDLE attributes are deprecated, yet they are how a client with a device plans.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace sim::dnn {

constexpr auto bad_param = CUDNN_STATUS_BAD_PARAM;

using Name = cudnnBackendAttributeName_t;
using Type = cudnnBackendAttributeType_t;
using Kind = cudnnBackendDescriptorType_t;

struct Descriptor;
struct Graph;
struct Engine;

struct Attribute {
    Type type;
    std::vector<int64_t> integers; // also enumerators, booleans and pointers
    std::vector<double> reals;
    std::vector<std::shared_ptr<const Descriptor>> children;
};

struct Descriptor {
    Kind kind;
    bool finalized = false;
    std::map<Name, Attribute> attributes{};
    // Set from an operation graph and from an engine configuration onwards, respectively.
    std::shared_ptr<const Graph> graph{};
    const Engine* engine = nullptr;

    void set(Name name, Type type, int64_t count, const void* elements);
    void require_complete() const;

    bool has(Name name) const { return attributes.count(name); }
    const std::vector<int64_t>& integers(Name name) const { return attributes.at(name).integers; }
    int64_t integer(Name name) const { return integers(name)[0]; }
    double real(Name name, double fallback) const {
        return has(name) ? attributes.at(name).reals[0] : fallback;
    }
    const Descriptor& child(Name name) const { return *attributes.at(name).children[0]; }

    // The tree that cudnn_backend.py can build again, less the handle.
    std::string json() const;
};

struct Library {
    Context* context;
    cudaStream_t stream;
};

using Descriptors = Handles<Descriptor, CUDNN_STATUS_BAD_PARAM>;
using Libraries = Handles<Library, CUDNN_STATUS_BAD_PARAM, live_libraries>;

const Descriptor& finalized_descriptor(const void* handle, Kind kind);

} // namespace sim::dnn
