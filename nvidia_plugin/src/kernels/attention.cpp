#include "kernels/attention.hpp"

#include <random>

#include "graph/host_values.hpp"
#include "graph/strided.hpp"
#include "graph/views.hpp"
#include "kernels/source_text.hpp"

namespace ov::nvidia_gpu {
namespace {

void launch(const Kernel& kernel, int block_queries, int64_t batch, AttentionArguments arguments,
            CUstream stream) {
    void* pointer = &arguments;
    const int64_t tiles = (int64_t(arguments.queries) + block_queries - 1) / block_queries;
    kernel.launch(batch * arguments.heads * tiles, &pointer, stream);
}

std::vector<char> random_elements(Type type, size_t count) {
    std::mt19937 generator;
    std::uniform_real_distribution<float> uniform(-1, 1);
    std::vector<char> bytes(count * type.size());
    for (size_t k = 0; k < count; ++k) {
        const float x = uniform(generator);
        const uint16_t half = type == element::f16 ? float16(x).to_bits() : bfloat16(x).to_bits();
        std::memcpy(&bytes[k * type.size()],
                    type == element::f32 ? static_cast<const void*>(&x) : &half, type.size());
    }
    return bytes;
}

} // namespace

AttentionOperation::AttentionOperation(Program& program, Value node, bool may_use_tensor_cores,
                                       Shared& shared)
    : node_(node), type_(program.storage.of(node)) {
    for (Value input : node->inputs) {
        const Strided layout = strided(input).value();
        operands_.push_back(
            {base_of(input), layout.offset, layout.strides, program.storage.of(input).size()});
    }
    const Attention& op = *node.as<Attention>();
    const int64_t features = node.input(0).dim(-1).constant_term();
    const int64_t value_features = node.dim(-1).constant_term();
    const std::string mask =
        operands_.size() > 3 ? memory_type(program.storage.of(node.input(3))) : "NoMask";
    const std::string config =
        text("AttentionConfig<", memory_type(type_), ", ", mask, ", ", features, ", ",
             value_features, ", ", op.causal, ", ", op.zero_when_masked, ">");
    auto& kernels = shared[config];
    if (!kernels) {
        const auto add = [&](const char* kind) {
            return &program.kernels.add({text("attention_", kind, ".cuh"), attention_threads,
                                         "const AttentionArguments args",
                                         text("    ", kind, "_attention<", config, ">(args);\n")});
        };
        const bool fits = may_use_tensor_cores && features % 8 == 0 && value_features % 8 == 0;
        kernels = std::make_shared<AttentionKernels>(
            AttentionKernels{add("plain"), fits ? add("tensor") : nullptr});
    }
    kernels_ = kernels;
}

void AttentionOperation::prepare(Stream& stream) {
    // A wrong idea of a fragment's layout could be the same in the kernel and in the simulator.
    if (kernels_->tensor && !kernels_->compared && !twins_agree(stream))
        kernels_->tensor = nullptr;
    kernels_->compared = true;
}

bool AttentionOperation::twins_agree(Stream& stream) const {
    // More than one tile of queries and of keys, and neither a whole number of them.
    constexpr int positions = 75, row = 128, tensor = positions * row;
    const size_t bytes = tensor * type_.size();
    const std::vector<char> inputs = random_elements(type_, 3 * tensor);
    cuda::Buffer memory;
    memory.reserve(6 * bytes);
    const auto operand = [&](int k) {
        return AttentionOperand{memory.address() + k * bytes, 0, 0, row, 1};
    };
    std::vector<char> outputs(2 * bytes);
    stream.finish([&] {
        CUDA_CALL(cuMemsetD8Async, memory.address(), 0, memory.size(), stream.get());
        CUDA_CALL(cuMemcpyHtoDAsync, memory.address(), inputs.data(), inputs.size(), stream.get());
        const AttentionOperand no_mask{operand(5).address, 0, 0, 0, 0};
        AttentionArguments arguments{operand(0), operand(1), operand(2), no_mask, operand(3),
                                     1,          positions,  positions,  0.5f};
        launch(*kernels_->plain, plain_attention_queries, 1, arguments, stream.get());
        arguments.output = operand(4);
        launch(*kernels_->tensor, tensor_attention_queries, 1, arguments, stream.get());
        CUDA_CALL(cuMemcpyDtoHAsync, outputs.data(), operand(3).address, outputs.size(),
                  stream.get());
    });

    double error = 0, norm = 0;
    for (size_t k = 0; k < tensor; ++k) {
        const double expected = real_from_bits(read_element(outputs.data(), type_, k));
        const double found = real_from_bits(read_element(outputs.data(), type_, tensor + k));
        error += (found - expected) * (found - expected);
        norm += expected * expected;
    }
    constexpr double tolerance = 2e-2;
    return error <= tolerance * tolerance * norm;
}

Launch AttentionOperation::bind(Binder& binder) const {
    AttentionOperand bound[4] = {};
    for (size_t k = 0; k < operands_.size(); ++k) {
        const Operand& operand = operands_[k];
        const std::vector<int64_t> strides = binder.evaluate(operand.strides);
        bound[k] = {binder.address(operand.base) +
                        binder.evaluate(operand.offset) * operand.element_size,
                    strides[0], strides[1], strides[2], strides[3]};
    }
    const std::vector<int64_t> dims = binder.evaluate(node_.dims());
    const int64_t batch = dims[0], queries = dims[1], heads = dims[2], features = dims[3];
    const int64_t keys = binder.evaluate(node_.input(1).dim(2));
    OPENVINO_ASSERT(std::max({queries, keys, heads}) < 1 << 30,
                    "Attention takes fewer than 2^30 queries, keys and heads.");
    const AttentionOperand output{binder.address(node_), queries * heads * features, features,
                                  heads * features, 1};
    const AttentionArguments arguments{
        bound[0],     bound[1],  bound[2],
        bound[3],     output,    int(heads),
        int(queries), int(keys), float(node_.as<Attention>()->scale)};
    return [kernels = *kernels_, batch, arguments, stream = binder.stream.get()] {
        if (kernels.tensor)
            launch(*kernels.tensor, tensor_attention_queries, batch, arguments, stream);
        else
            launch(*kernels.plain, plain_attention_queries, batch, arguments, stream);
    };
}

std::string AttentionOperation::implementation() const {
    return kernels_->tensor ? "attention_tensor_cores" : "attention_plain";
}

} // namespace ov::nvidia_gpu
