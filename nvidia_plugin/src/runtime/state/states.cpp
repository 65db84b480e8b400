#include "runtime/state/states.hpp"

#include <cstring>

namespace ov::nvidia_gpu {
namespace {

ov::Shape smallest_shape(const ov::PartialShape& declared) {
    return declared.rank().is_static() ? declared.get_min_shape() : ov::Shape{0};
}

ov::Tensor copy_of(const ov::Tensor& tensor) {
    ov::Tensor copy(tensor.get_element_type(), tensor.get_shape());
    if (copy.get_size() != 0)
        tensor.copy_to(copy);
    return copy;
}

} // namespace

States::States(const std::vector<VariableInfo>& variables) {
    for (const VariableInfo& info : variables)
        variables_.push_back({info});
}

void States::reset(size_t variable) { variables_[variable].pending = ov::Tensor(); }

void States::set(size_t variable, const ov::Tensor& value) {
    const VariableInfo& info = variables_[variable].info;
    if (value.get_element_type() != info.type || !info.shape.compatible(value.get_shape()))
        OPENVINO_THROW("State '", info.name, "' is ", info.type, info.shape,
                       ", and the tensor for it is ", value.get_element_type(), value.get_shape(),
                       ".");
    variables_[variable].pending = copy_of(value);
}

ov::Tensor States::get(size_t position) {
    const Variable& variable = variables_[position];
    if (!variable.pending && !own_stream_)
        own_stream_.emplace();
    if (const ov::Tensor value =
            variable.pending ? *variable.pending : read(variable, *own_stream_))
        return variable.pending ? copy_of(value) : value;
    ov::Tensor zeros(variable.info.type, smallest_shape(variable.info.shape));
    std::fill_n(static_cast<char*>(zeros.data()), zeros.get_byte_size(), 0);
    return zeros;
}

ov::Tensor States::read(const Variable& variable, Stream& stream) const {
    if (variable.cache)
        return caches_.download(*variable.cache, variable.info.type, stream);
    const Held& held = variable.held;
    const std::vector<char> bytes =
        download({held.shape, held.memory.address(), held.bytes}, stream);
    ov::Tensor tensor(variable.info.type, held.shape);
    std::copy(bytes.begin(), bytes.end(), static_cast<char*>(tensor.data()));
    return tensor;
}

void States::move_caches_to_host(const Program& program, Stream& stream) {
    const std::vector<KvCacheLayout>& caches = program.graph->caches.list;
    for (size_t k = 0; k < caches.size(); ++k) {
        Variable& variable = variables_[caches[k].variable];
        variable.cache = k;
        if (!variable.pending)
            variable.pending = read(variable, stream);
    }
}

void States::flush_caches(const Program& program, int64_t added, Stream& stream) {
    const std::vector<KvCacheLayout>& caches = program.graph->caches.list;
    if (caches_.has_types_of(program) && !any_of(caches, [&](const KvCacheLayout& cache) {
            return variables_[cache.variable].pending;
        }))
        return;
    // They share one block of memory, so those that the user left alone go through the host too.
    move_caches_to_host(program, stream);
    const auto tensors = each(
        caches, [&](const KvCacheLayout& cache) { return *variables_[cache.variable].pending; });
    caches_.upload(program, tensors, added, stream);
    for (const KvCacheLayout& cache : caches)
        variables_[cache.variable].pending.reset();
}

CacheView States::prepare_caches(const Program& program, const std::vector<Argument>& inputs,
                                 Stream& stream) {
    const int64_t added =
        Evaluator(extents_of(*program.graph, inputs))(program.graph->caches.added);
    flush_caches(program, added, stream);
    try {
        return caches_.prepare(program, inputs, stream);
    } catch (const cuda::OutOfMemory&) {
        // The grown caches may fit where the old ones are.
        move_caches_to_host(program, stream);
        caches_ = {};
    }
    flush_caches(program, added, stream);
    return caches_.prepare(program, inputs, stream);
}

const std::vector<Outcome>& States::run(const Program& program, Execution& execution,
                                        Stream& stream, std::vector<Argument> inputs,
                                        const Targets& targets) {
    const Graph& graph = *program.graph;
    has_caches_ = !graph.caches.list.empty();
    const CacheView caches = has_caches_ ? prepare_caches(program, inputs, stream) : CacheView();
    for (const State& state : graph.states) {
        Variable& variable = variables_[state.variable];
        Held& held = variable.held;
        if (variable.pending && *variable.pending) {
            const ov::Tensor& value = *variable.pending;
            stream.reserve(held.memory, value.get_byte_size());
            upload(held.memory.address(), value.data(), value.get_byte_size(), stream);
            held.shape = value.get_shape();
            held.bytes = value.get_byte_size();
            variable.pending.reset();
        }
        ov::Tensor is_fresh(element::u8, {});
        *is_fresh.data<uint8_t>() = variable.pending.has_value();
        inputs.emplace_back(variable.pending
                                ? DeviceTensor{smallest_shape(variable.info.shape), 0, 0}
                                : DeviceTensor{held.shape, held.memory.address(), held.bytes});
        inputs.emplace_back(is_fresh);
    }
    const std::vector<Outcome>& results = execution.run(std::move(inputs), targets, caches);
    for (const State& state : graph.states)
        if (state.output) {
            Variable& variable = variables_[state.variable];
            const Outcome& result = results[*state.output];
            stream.reserve(variable.next.memory, result.bytes);
            copy_on_device(variable.next.memory.address(), result, stream);
            variable.next.shape = result.shape;
            variable.next.bytes = result.bytes;
            variable.assigned = true;
        }
    return results;
}

void States::commit() {
    if (has_caches_)
        caches_.commit();
    for (Variable& variable : variables_)
        if (variable.assigned) {
            std::swap(variable.held, variable.next);
            variable.pending.reset();
        }
}

} // namespace ov::nvidia_gpu
