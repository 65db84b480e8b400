#include "backends/attention.hpp"

#include <random>

#include "codegen/source_text.hpp"
#include "ir/host_values.hpp"
#include "ir/strided.hpp"
#include "ir/views.hpp"

namespace ov::nvidia_gpu {
namespace {

constexpr int64_t most_decode_queries = 4;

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
    for (size_t k = 0; k < count; ++k)
        write_real(bytes.data(), type, k, uniform(generator));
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
    kernels_ = kernels = kernels ? kernels : std::make_shared<AttentionKernels>();
    const auto add = [&](const char* kind, int threads) {
        return &program.kernels.add({text("attention/", kind, ".cuh"), threads,
                                     "const AttentionArguments args",
                                     text("    ", kind, "_attention<", config, ">(args);\n")});
    };
    const bool aligned = features % 8 == 0 && value_features % 8 == 0;
    const Expr& queries = node.dim(1);
    // Self-attention over so few positions is not worth a kernel of its own.
    const bool may_decode = aligned && !provably_at_least(queries, most_decode_queries + 1) &&
                            queries != node.input(1).dim(2);
    if (may_decode)
        decode_ = add("decode", decode_attention_threads);
    if (!may_decode || !provably_at_least(most_decode_queries, queries)) {
        kernels_->plain = add("plain", attention_threads);
        if (aligned && may_use_tensor_cores)
            kernels_->tensor = add("tensor", attention_threads);
    }

    const Dims changing =
        join({node.input(1).dim(2), operands_[1].strides[2], operands_[2].strides[2]},
             operands_.size() > 3 ? operands_[3].strides : Dims(4));
    if (std::any_of(changing.begin(), changing.end(),
                    [&](const Expr& e) { return program.live.is_live(e); }))
        live_position_ = program.live.add(changing);
}

void AttentionOperation::prepare(Stream& stream, Log& log) {
    // A wrong idea of a fragment's layout could be the same in the kernel and in the simulator.
    if (kernels_->tensor && !kernels_->compared && !twins_agree(stream)) {
        kernels_->tensor = nullptr;
        log.warn_once("Attention runs without tensor cores, which is slow, because that kernel's "
                      "result differs from the plain one's on this GPU. Please report this.");
    }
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
                    strides[0],
                    strides[1],
                    strides[2],
                    strides[3],
                    int(binder.evaluate(node_.dim(2)) / binder.evaluate(node_.input(k).dim(1)))};
    }
    const std::vector<int64_t> dims = binder.evaluate(node_.dims());
    const int64_t batch = dims[0], queries = dims[1], heads = dims[2], features = dims[3];
    const int64_t keys = binder.evaluate(node_.input(1).dim(2));
    OPENVINO_ASSERT(std::max({queries, keys, heads}) < 1 << 30,
                    "Attention takes fewer than 2^30 queries, keys and heads.");
    const AttentionOperand output{binder.address(node_), queries * heads * features, features,
                                  heads * features, 1};
    const AttentionArguments arguments{bound[0],
                                       bound[1],
                                       bound[2],
                                       bound[3],
                                       output,
                                       int(heads),
                                       int(queries),
                                       int(keys),
                                       float(node_.as<Attention>()->scale),
                                       live_position_ ? binder.live_address(*live_position_) : 0};
    const auto with = [&](const Kernel* kernel, int block_queries, const char* name) {
        return Launch{[=, stream = binder.stream.get()] {
                          launch(*kernel, block_queries, batch, arguments, stream);
                      },
                      name};
    };
    if (decode_ && queries <= most_decode_queries)
        return with(decode_, 1, "attention_decode");
    return kernels_->tensor
               ? with(kernels_->tensor, tensor_attention_queries, "attention_tensor_cores")
               : with(kernels_->plain, plain_attention_queries, "attention_plain");
}

std::string AttentionOperation::implementation() const {
    const std::string tiled = kernels_->tensor ? "attention_tensor_cores" : "attention_plain";
    return !kernels_->plain ? "attention_decode" : decode_ ? tiled + "_or_decode" : tiled;
}

} // namespace ov::nvidia_gpu
