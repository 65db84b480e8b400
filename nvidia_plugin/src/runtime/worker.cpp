#include "runtime/worker.hpp"

#include <cstring>

namespace ov::nvidia_gpu {
namespace {

void copy_in(const ov::Tensor& tensor, char* staged) {
    if (!tensor.is_continuous())
        tensor.copy_to(ov::Tensor(tensor.get_element_type(), tensor.get_shape(), staged));
    else if (tensor.get_size() != 0)
        std::memcpy(staged, tensor.data(), tensor.get_byte_size());
}

void copy_out(char* staged, const ov::Shape& shape, ov::Tensor& tensor) {
    if (tensor.get_shape() != shape)
        tensor.set_shape(shape);
    if (!tensor.is_continuous())
        ov::Tensor(tensor.get_element_type(), shape, staged).copy_to(tensor);
    else if (tensor.get_size() != 0)
        std::memcpy(tensor.data(), staged, tensor.get_byte_size());
}

} // namespace

Worker::Worker(std::shared_ptr<const Program> program, const RunOptions& options)
    : program_(std::move(program)), options_(options) {
    while (options.profile && events_.size() <= program_->inference.tasks.size())
        events_.push_back(cuda::make_event());
}

void Worker::infer(const Call& call) {
    const Graph& graph = *program_->graph;
    std::vector<int64_t> symbols(graph.symbol_count);
    for (size_t k = 0; k < graph.inputs.size(); ++k)
        for (size_t axis = 0; axis < graph.inputs[k].rank(); ++axis)
            if (const Atom* symbol = graph.inputs[k].dim(axis).atom())
                symbols[symbol->id] = call.inputs[k].get_shape()[axis];

    Binding& binding = binding_for(symbols);
    for (size_t k = 0; k < call.inputs.size(); ++k)
        copy_in(call.inputs[k], staging_.data() + binding.input_offsets[k]);
    capture_if_due(binding);
    run(binding);
    for (size_t k = 0; k < call.outputs.size(); ++k)
        copy_out(staging_.data() + binding.output_offsets[k], binding.output_shapes[k],
                 call.outputs[k]);

    call.milliseconds.clear();
    for (size_t k = 1; k < events_.size(); ++k)
        call.milliseconds.push_back(
            cuda::milliseconds_between(events_[k - 1].get(), events_[k].get()));
}

void Worker::warm_up() {
    Binding& binding = binding_for({});
    if (!options_.use_graphs)
        return;
    std::fill_n(staging_.data(), binding.input_bytes, 0);
    run(binding);
    capture_if_due(binding);
}

Worker::Binding& Worker::binding_for(const std::vector<int64_t>& symbols) {
    Binding* binding = bindings_.find(symbols);
    if (!binding) {
        binding = &bindings_.insert(symbols, bind(symbols));
        count_graphs();
    }
    if (stream_.workspace.size() != captured_workspace_) {
        bindings_.for_each([](Binding& each) { each.graph.reset(); });
        captured_workspace_ = stream_.workspace.size();
        count_graphs();
    }
    return *binding;
}

Worker::Binding Worker::bind(const std::vector<int64_t>& symbols) {
    const Program& program = *program_;
    const Sequence& sequence = program.inference;
    Evaluator evaluate(symbols);
    for (const Requirement& requirement : program.graph->requirements)
        program.graph->check(requirement, evaluate);

    // The inputs lie alike at the start of the staging memory and of the arena: one copy moves all.
    const std::vector<size_t> output_sizes = byte_sizes(program.outputs, evaluate);
    const Placement inputs = place_in_sequence(byte_sizes(program.inputs, evaluate));
    const Placement outputs = place_in_sequence(output_sizes);
    const Placement tensors = sequence.planner.place(byte_sizes(sequence.tensors, evaluate));
    if (arena_.lacks(inputs.bytes + tensors.bytes) ||
        staging_.lacks(inputs.bytes + outputs.bytes)) {
        bindings_.clear();
        count_graphs();
        arena_.reserve(inputs.bytes + tensors.bytes);
        staging_.reserve(inputs.bytes + outputs.bytes);
    }
    ValueMap<CUdeviceptr> addresses;
    for (size_t k = 0; k < program.inputs.size(); ++k)
        addresses[program.inputs[k].value] = arena_.address() + inputs.offsets[k];
    for (size_t k = 0; k < sequence.tensors.size(); ++k)
        addresses[sequence.tensors[k].value] = arena_.address() + inputs.bytes + tensors.offsets[k];
    Binder binder{evaluate,
                  [&](Value v) { return v->constant ? program.weights.at(v) : addresses.at(v); },
                  stream_};

    Binding binding;
    binding.input_offsets = inputs.offsets;
    binding.input_bytes = inputs.bytes;
    for (const Task& task : sequence.tasks) {
        Launch& launch = binding.launches.emplace_back();
        if (!contains(evaluate(task.step.root.dims()), 0))
            program.explain_failure(task.step, [&] { launch = task.operation->bind(binder); });
    }
    for (size_t k = 0; k < program.outputs.size(); ++k) {
        const Value output = program.outputs[k].value;
        const std::vector<int64_t> shape = evaluate(output.dims());
        binding.output_shapes.emplace_back(shape.begin(), shape.end());
        binding.output_offsets.push_back(inputs.bytes + outputs.offsets[k]);
        if (output_sizes[k] != 0)
            binding.copies_out.push_back([to = staging_.data() + binding.output_offsets[k],
                                          from = binder.address(base_of(output)),
                                          bytes = output_sizes[k], stream = stream_.get()] {
                CUDA_CALL(cuMemcpyDtoHAsync, to, from, bytes, stream);
            });
    }
    return binding;
}

void Worker::capture_if_due(Binding& binding) {
    if (!options_.use_graphs || binding.graph || binding.runs < binding.capture_at)
        return;
    binding.graph = cuda::capture(stream_.get(), [&] { enqueue(binding); });
    // Backs off, in case every capture fails.
    if (!binding.graph)
        binding.capture_at = 2 * binding.runs;
    count_graphs();
}

void Worker::run(Binding& binding) {
    try {
        if (binding.graph)
            CUDA_CALL(cuGraphLaunch, binding.graph.get(), stream_.get());
        else
            enqueue(binding);
        stream_.wait();
    } catch (...) {
        // What was enqueued still uses the staging memory, which the next inference overwrites.
        CUDA_FUNCTION(cuStreamSynchronize)(stream_.get());
        throw;
    }
    ++binding.runs;
}

void Worker::enqueue(const Binding& binding) {
    const auto mark = [&](size_t k) {
        if (options_.profile)
            CUDA_CALL(cuEventRecord, events_[k].get(), stream_.get());
    };
    if (binding.input_bytes != 0)
        CUDA_CALL(cuMemcpyHtoDAsync, arena_.address(), staging_.data(), binding.input_bytes,
                  stream_.get());
    for (size_t k = 0; k < binding.launches.size(); ++k) {
        mark(k);
        if (binding.launches[k])
            program_->explain_failure(program_->inference.tasks[k].step, binding.launches[k]);
    }
    mark(binding.launches.size());
    for (const Launch& copy : binding.copies_out)
        copy();
}

void Worker::count_graphs() {
    size_t total = 0;
    bindings_.for_each([&](const Binding& binding) { total += bool(binding.graph); });
    graph_count_ = total;
}

} // namespace ov::nvidia_gpu
