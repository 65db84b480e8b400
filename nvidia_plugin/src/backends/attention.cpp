// The host's side of the attention kernels.
#include <random>

#include "backends/backends.hpp"
#include "ir/host_values.hpp"
#include "ir/strided.hpp"
#include "ir/views.hpp"
#include "kernels/attention/arguments.cuh"
#include "runtime/transfers.hpp"

namespace ov::nvidia_gpu {
namespace {

constexpr int64_t most_decode_queries = 4;

struct AttentionKernel {
    const Kernel* kernel;
    int block_queries;

    KernelLaunch over(int64_t batch, const AttentionArguments& arguments) const {
        return {kernel, batch * arguments.heads *
                            ((int64_t(arguments.queries) + block_queries - 1) / block_queries)};
    }
};

std::vector<uint64_t> words_of(const AttentionArguments& arguments) {
    const auto words = bit_cast<std::array<uint64_t, sizeof arguments / 8>>(arguments);
    return {words.begin(), words.end()};
}

/// Every `period`th is `hidden`, as in a mask.
std::vector<char> random_elements(Type type, size_t count, size_t period = 0, double hidden = 0) {
    std::mt19937 generator;
    std::uniform_real_distribution<float> uniform(-1, 1);
    std::vector<char> bytes(count * type.size());
    for (size_t k = 0; k < count; ++k)
        write_real(bytes.data(), type, k, period && k % period == 1 ? hidden : uniform(generator));
    return bytes;
}

/// A wrong idea of a fragment's layout could be the same in the kernel and in the simulator.
bool agree(const AttentionKernel& plain, const AttentionKernel& checked, Type type, Type mask_type,
           Stream& stream) {
    // More than one tile of queries and of keys, and neither a whole number of them. Pairs of
    // heads share their keys, and each has its own mask.
    constexpr int heads = 4, queries = 67, keys = 75, row = 128, tensor = heads * keys * row;
    const size_t bytes = tensor * type.size();
    const std::vector<char> inputs =
        join(random_elements(type, 3 * tensor),
             random_elements(mask_type, heads * queries * keys, 7, -INFINITY));
    cuda::Buffer memory;
    memory.reserve(2 * bytes + inputs.size());
    const auto operand = [&](int k, int head_run = 1) {
        return AttentionOperand{memory.address() + k * bytes, 0, row, heads * row, 1, head_run};
    };
    const AttentionOperand mask{operand(5).address, 0, queries * keys, keys, 1};
    CUDA_CALL(cuMemsetD8Async, memory.address(), 0, 2 * bytes, stream.get());
    upload(operand(2).address, inputs.data(), inputs.size(), stream);
    stream.finish([&] {
        for (const int output : {0, 1}) {
            const AttentionArguments arguments{
                operand(2), operand(3, 2), operand(4, 2), mask, operand(output),
                heads,      queries,       keys,          0.5f};
            Launch{(output ? checked : plain).over(1, arguments), {}, words_of(arguments)}.enqueue(
                stream.get());
        }
    });
    const std::vector<char> outputs = download({{}, memory.address(), 2 * bytes}, stream);

    double error = 0, norm = 0;
    for (size_t k = 0; k < tensor; ++k) {
        const double expected = real_from_bits(read_element(outputs.data(), type, k));
        const double found = real_from_bits(read_element(outputs.data(), type, tensor + k));
        error += (found - expected) * (found - expected);
        norm += expected * expected;
    }
    constexpr double tolerance = 2e-2;
    return error <= tolerance * tolerance * norm;
}

class AttentionCandidate : public Candidate {
public:
    /// It takes the shapes where `applies` holds, once `check`, if there is one, has passed.
    AttentionCandidate(const char* name, Program& program, Value node, AttentionKernel kernel,
                       const Expr& applies, std::function<bool(Stream&, Log&)> check = {})
        : Candidate(name), node_(node), kernel_(kernel), applies_(applies),
          check_(std::move(check)) {
        for (Value input : node->inputs) {
            layouts_.push_back(strided(input).value());
            layouts_.back().offset = layouts_.back().offset * program.storage.of(input).size();
        }
        const Dims changing =
            join({node.input(1).dim(2), layouts_[1].strides[2], layouts_[2].strides[2]},
                 layouts_.size() > 3 ? layouts_[3].strides : Dims(4));
        if (any_of(changing, [&](const Expr& e) { return program.scalars.on_device(e); }))
            scalars_ = device_scalar(program.scalars.add(changing));
    }

    bool prepare(Stream& stream, Log& log) override { return !check_ || check_(stream, log); }

    std::optional<Work> bind(Binder& binder) const override {
        Evaluator& evaluate = binder.evaluate;
        if (!evaluate(applies_))
            return std::nullopt;
        const std::vector<int64_t> dims = evaluate(node_.dims());
        const int64_t batch = dims[0], queries = dims[1], heads = dims[2], features = dims[3];
        const int64_t keys = evaluate(node_.input(1).dim(2));
        OPENVINO_ASSERT(std::max({queries, keys, heads}) < 1 << 30,
                        "Attention takes fewer than 2^30 queries, keys and heads.");
        AttentionOperand bound[4] = {};
        for (size_t k = 0; k < layouts_.size(); ++k) {
            const std::vector<int64_t> strides = evaluate(layouts_[k].strides);
            bound[k] = {0,          strides[0], strides[1],
                        strides[2], strides[3], int(heads / evaluate(node_.input(k).dim(1)))};
        }
        const AttentionOperand output{0, queries * heads * features, features, heads * features, 1};
        const AttentionArguments arguments{
            bound[0],     bound[1],  bound[2],
            bound[3],     output,    int(heads),
            int(queries), int(keys), float(node_.as<Attention>()->scale)};
        Launch launch{kernel_.over(batch, arguments), {}};
        for (const uint64_t word : words_of(arguments))
            launch.operands.push_back(number(word));
        // Each tensor's address is the first of its words.
        constexpr size_t stride = sizeof(AttentionOperand) / sizeof(uint64_t);
        for (size_t k = 0; k < layouts_.size(); ++k)
            launch.operands[k * stride] = reads(node_.input(k), evaluate(layouts_[k].offset));
        launch.operands[offsetof(AttentionArguments, output) / sizeof(uint64_t)] = writes(node_);
        launch.operands[offsetof(AttentionArguments, scalars) / sizeof(uint64_t)] = scalars_;
        return Work{{launch}};
    }

private:
    const Value node_;
    const AttentionKernel kernel_;
    const Expr applies_;
    const std::function<bool(Stream&, Log&)> check_;
    /// Of the query, the key, the value and any mask, with offsets in bytes.
    std::vector<Strided> layouts_;
    Operand scalars_ = number(0);
};

} // namespace

Candidates attention(Program& program, Value node, const std::shared_ptr<Backends>& backends) {
    const Attention& op = *node.as<Attention>();
    const Type type = program.storage.of(node);
    const int64_t features = node.input(0).dim(-1).constant_term(),
                  value_features = node.dim(-1).constant_term();
    const bool masked = node->inputs.size() > 3;
    const Type mask_type = program.storage.of(masked ? node.input(3) : node);
    const std::string mask = masked ? memory_type(mask_type) : "NoMask";
    const std::string config =
        text("AttentionConfig<", memory_type(type), ", ", mask, ", ", features, ", ",
             value_features, ", ", op.causal, ", ", op.zero_when_masked, ", ", op.mask_replaces,
             ", ", program.storage.may_overflow(node), ">");
    const auto kernel = [&](const char* kind, int threads, int block_queries) {
        return AttentionKernel{
            &program.kernels->add({text("attention/", kind, ".cuh"), threads,
                                   "const AttentionArguments args",
                                   text("    ", kind, "_attention<", config, ">(args);\n")}),
            block_queries};
    };
    const bool aligned = features % 8 == 0 && value_features % 8 == 0;
    // Self-attention over so few positions is not worth a kernel of its own.
    const Expr decodes = aligned && node.dim(1) != node.input(1).dim(2)
                             ? at_least(most_decode_queries, node.dim(1))
                             : 0;

    Candidates list;
    if (decodes != 1) {
        const AttentionKernel plain = kernel("plain", attention_threads, plain_attention_queries);
        if (aligned && (type == element::f32 ? backends->precision.tf32
                                             : backends->precision.device_has_bf16)) {
            const AttentionKernel tensor =
                kernel("tensor", attention_threads, tensor_attention_queries);
            const auto check = [=](Stream& stream, Log& log) {
                auto& known = backends->attention_agrees;
                if (!known.count(config) &&
                    !(known[config] = agree(plain, tensor, type, mask_type, stream)))
                    log.warn_once(
                        "Attention runs without tensor cores, which is slow, because that kernel's "
                        "result differs from the plain one's on this GPU. Please report this.");
                return known[config];
            };
            list.push_back(std::make_unique<AttentionCandidate>("attention_tensor_cores", program,
                                                                node, tensor, 1 - decodes, check));
        }
        list.push_back(std::make_unique<AttentionCandidate>("attention_plain", program, node, plain,
                                                            1 - decodes));
    }
    if (decodes != 0)
        list.push_back(std::make_unique<AttentionCandidate>(
            "attention_decode", program, node, kernel("decode", decode_attention_threads, 1),
            decodes));
    return list;
}

} // namespace ov::nvidia_gpu
