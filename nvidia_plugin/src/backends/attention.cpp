// The host's side of the attention kernels.
#include "backends/backends.hpp"
#include "backends/trial.hpp"
#include "ir/host_values.hpp"
#include "ir/strided.hpp"
#include "ir/views.hpp"
#include "kernels/attention/arguments.cuh"

namespace ov::nvidia_gpu {
namespace {

constexpr int64_t most_decode_queries = 4;
/// About one for each multiprocessor of a large GPU.
constexpr int64_t enough_blocks = 128;

struct AttentionKernel {
    const Kernel* kernel;
    /// How many a block takes, and whether those may be of several heads.
    int rows;
    bool groups_heads = false;
    /// Joins the results where the keys are split over blocks. Null where they never are.
    const Kernel* joiner = nullptr;

    int64_t blocks(int64_t batch, const AttentionArguments& given) const {
        return batch * (given.heads / given.group) * given.splits *
               ((int64_t(given.queries) * given.group + rows - 1) / rows);
    }

    /// The kernel, then any joiner.
    std::vector<KernelLaunch> over(int64_t batch, const AttentionArguments& given) const {
        std::vector<KernelLaunch> launches{{kernel, blocks(batch, given)}};
        if (given.splits > 1)
            launches.push_back({joiner, batch * given.heads * given.queries});
        return launches;
    }
};

/// The template arguments of `tensor_attention` after its rows.
struct Tiling {
    int keys, stages, shared_bytes;
};

/// The deepest that fits the shared memory of every GPU with such tensor cores.
std::optional<Tiling> tiling_for(int rows, int size, int features, int value_features) {
    constexpr int most_bytes = 99 << 10;
    const auto padded = [&](int n) { return (n * size + 31) / 32 * 32; };
    const int key_pitch = padded(features) + 16, value_pitch = padded(value_features) + 16;
    const int results = 64 * ((padded(value_features) / size + 31) / 32 * 32 + 8) * 4;
    for (const auto& [keys, stages] : {std::pair(64, 2), {32, 2}, {64, 1}, {32, 1}}) {
        const int bytes =
            std::max(rows * key_pitch + stages * keys * (key_pitch + value_pitch), results);
        // A warp's keys must fill a step of 32 bytes.
        if (bytes <= most_bytes && keys * rows / 64 * size >= 32)
            return Tiling{keys, stages, bytes};
    }
    return std::nullopt;
}

std::vector<uint64_t> words_of(const AttentionArguments& arguments) {
    const auto words = bit_cast<std::array<uint64_t, sizeof arguments / 8>>(arguments);
    return {words.begin(), words.end()};
}

/// A wrong idea of a fragment's layout could be the same in the kernel and in the simulator.
bool kernels_agree(const AttentionKernel& plain, const AttentionKernel& checked, Type type,
                   Type mask_type, Stream& stream) {
    // More than one tile of queries and of keys, and neither a whole number of them. Pairs of
    // heads share their keys, and each has its own mask.
    constexpr int heads = 4, queries = 67, keys = 75, row = 256, tensor = heads * keys * row;
    const size_t bytes = tensor * type.size();
    std::vector<char> masks = seeded_elements(mask_type, heads * queries * keys, 1);
    for (int k = 1; k < heads * queries * keys; k += 7)
        write_real(masks.data(), mask_type, k, -INFINITY);
    const std::vector<char> inputs = join(seeded_elements(type, 3 * tensor), masks);
    cuda::Buffer memory;
    constexpr size_t partial_bytes = heads * queries * 2 * (row + 4) * sizeof(float);
    memory.reserve(2 * bytes + aligned(inputs.size()) + partial_bytes);
    const auto operand = [&](int k, int head_run = 1) {
        return AttentionOperand{memory.address() + k * bytes, 0, row, heads * row, 1, head_run};
    };
    const AttentionOperand mask{operand(5).address, 0, queries * keys, keys, 1};
    CUDA_CALL(cuMemsetD8Async, memory.address(), 0, 2 * bytes, stream.get());
    upload(operand(2).address, inputs.data(), inputs.size(), stream);
    stream.finish([&] {
        LaunchChain chain{stream.get()};
        for (const int output : {0, 1}) {
            const AttentionKernel& kernel = output ? checked : plain;
            const AttentionArguments arguments{operand(2),
                                               operand(3, 2),
                                               operand(4, 2),
                                               mask,
                                               operand(output),
                                               heads,
                                               queries,
                                               keys,
                                               0.5f,
                                               kernel.groups_heads ? 2 : 1,
                                               kernel.joiner ? 2 : 1,
                                               operand(2).address + aligned(inputs.size())};
            for (const KernelLaunch& launch : kernel.over(1, arguments))
                Launch{launch, {}, words_of(arguments)}.enqueue(chain);
        }
    });
    const auto output = [&](int k) { return download({{}, operand(k).address, bytes}, stream); };
    return agree(output(0), output(1), type, 2e-2);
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
        OPENVINO_ASSERT(std::max(queries * heads, keys) < 1 << 30,
                        "Attention takes fewer than 2^30 keys, and queries in all heads.");
        AttentionOperand bound[4] = {};
        for (size_t k = 0; k < layouts_.size(); ++k) {
            const std::vector<int64_t> strides = evaluate(layouts_[k].strides);
            bound[k] = {0,          strides[0], strides[1],
                        strides[2], strides[3], int(heads / evaluate(node_.input(k).dim(1)))};
        }
        const AttentionOperand output{0, queries * heads * features, features, heads * features, 1};
        AttentionArguments arguments{bound[0],     bound[1],  bound[2],
                                     bound[3],     output,    int(heads),
                                     int(queries), int(keys), float(node_.as<Attention>()->scale)};
        spread(batch, arguments);

        std::vector<Operand> operands = each(words_of(arguments), number);
        // Each tensor's address is the first of its words.
        constexpr size_t word = sizeof(uint64_t);
        for (size_t k = 0; k < layouts_.size(); ++k)
            operands[k * sizeof(AttentionOperand) / word] =
                reads(node_.input(k), evaluate(layouts_[k].offset));
        operands[offsetof(AttentionArguments, output) / word] = writes(node_);
        operands[offsetof(AttentionArguments, partials) / word] = {Operand::Workspace};
        operands[offsetof(AttentionArguments, scalars) / word] = scalars_;
        const int64_t partials =
            arguments.splits > 1 ? batch * queries * heads * arguments.splits : 0;
        return Work{each(kernel_.over(batch, arguments),
                         [&](const KernelLaunch& launch) { return Launch{launch, operands}; }),
                    size_t(partials * (features + 4) * sizeof(float))};
    }

    std::optional<Grid> grid() const override {
        const Expr &heads = node_.dim(2), &keys = node_.input(1).dim(2);
        const Dims all = join(node_.dims(), {keys, node_.input(1).dim(1), node_.input(2).dim(1)});
        if (!is_static(all) || count(all) == 0)
            return std::nullopt;
        Evaluator evaluate;
        AttentionArguments arguments = {};
        arguments.key.head_run = evaluate(heads / node_.input(1).dim(1));
        arguments.value.head_run = evaluate(heads / node_.input(2).dim(1));
        arguments.heads = evaluate(heads);
        arguments.queries = evaluate(node_.dim(1));
        arguments.keys = evaluate(keys);
        spread(evaluate(node_.dim(0)), arguments);
        return Grid{kernel_.blocks(evaluate(node_.dim(0)), arguments), kernel_.kernel->threads};
    }

private:
    /// Chooses which heads share a block, and how many blocks share the keys.
    void spread(int64_t batch, AttentionArguments& arguments) const {
        if (kernel_.groups_heads)
            arguments.group = std::gcd(arguments.key.head_run, arguments.value.head_run);
        // A cache has room for at most this many while it holds up to 512 keys.
        constexpr int64_t most_unsplit_keys = 768, fewest_keys = 128, most_splits = 32;
        if (kernel_.joiner && arguments.keys > most_unsplit_keys)
            arguments.splits =
                std::clamp<int64_t>(std::min(2 * enough_blocks / kernel_.blocks(batch, arguments),
                                             arguments.keys / fewest_keys),
                                    1, most_splits);
    }

    const Value node_;
    const AttentionKernel kernel_;
    const Expr applies_;
    const std::function<bool(Stream&, Log&)> check_;
    /// Of the query, the key, the value and any mask, with offsets in bytes.
    std::vector<Strided> layouts_;
    Operand scalars_ = number(0);
};

} // namespace

Candidates attention(Program& program, Value node) {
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
    const auto kernel = [&](const std::string& header, const std::string& function, int threads,
                            const std::string& more = "", int shared_bytes = 0) {
        return &program.kernels->add(
            {"attention/" + header + ".cuh", threads, "const AttentionArguments args",
             text("    ", function, "_attention<", config, more, ">(args);\n"), shared_bytes});
    };
    const auto plain = [&] {
        const int rows = std::max(features, value_features) > 128 ? 8 : 16;
        return AttentionKernel{kernel("plain", "plain", attention_threads, text(", ", rows)), rows};
    };
    const bool aligned = features % 8 == 0 && value_features % 8 == 0;
    const Expr &queries = node.dim(1), &keys = node.input(1).dim(2);
    // Self-attention over so few positions is not worth a kernel of its own.
    const Expr decodes = aligned && queries != keys ? at_least(most_decode_queries, queries) : 0;
    const auto joiner = [&](const char* header) {
        return decodes == 0 || provably_at_least(512, keys) ? nullptr : kernel(header, "join", 64);
    };

    Candidates list;
    const auto add = [&](const char* name, const Expr& applies, const auto& make,
                         const auto&... check) {
        if (applies != 0)
            list.push_back(std::make_unique<AttentionCandidate>(name, program, node, make(),
                                                                applies, check...));
    };
    const auto add_tensor = [&](const char* name, const Expr& applies, int rows, bool splits) {
        const auto tiling = tiling_for(rows, type.size(), features, value_features);
        if (!tiling || applies == 0)
            return;
        const std::string more =
            text(", ", rows, ", ", tiling->keys, ", ", tiling->stages, ", ", tiling->shared_bytes);
        const AttentionKernel tensor{
            kernel("tensor", "tensor", attention_threads, more, tiling->shared_bytes), rows, true,
            splits ? joiner("tensor") : nullptr};
        add(
            name, applies, [&] { return tensor; },
            [=, reference = plain(), choices = program.choices](Stream& stream, Log& log) {
                const std::string key = text(tensor.kernel->name, bool(tensor.joiner));
                const auto known = choices->find(key);
                const bool agrees = known
                                        ? *known
                                        : choices->keep(key, kernels_agree(reference, tensor, type,
                                                                           mask_type, stream));
                if (!agrees)
                    log.warn_once(
                        "Attention runs without tensor cores, which is slow, because that kernel's "
                        "result differs from the plain one's on this GPU. Please report this.");
                return agrees;
            });
    };
    const Precision& precision = program.storage.precision();
    const bool tensor_cores =
        aligned && (type == element::f32 ? precision.tf32 : precision.device_has_bf16);
    if (tensor_cores) {
        const Expr fills_gpu =
            tiling_for(64, type.size(), features, value_features)
                ? at_least(queries, 48) *
                      at_least(node.dim(0) * node.dim(2) * ceil_div(queries, 64), enough_blocks)
                : 0;
        add_tensor("attention_decode", decodes, 16, true);
        add_tensor("attention_tensor_cores", fills_gpu, 64, false);
        add_tensor("attention_tensor_cores", (1 - decodes) * (1 - fills_gpu), 16, false);
    } else {
        add("attention_decode", decodes, [&] {
            return AttentionKernel{kernel("decode", "decode", decode_attention_threads), 1, false,
                                   joiner("decode")};
        });
    }
    add("attention_plain", tensor_cores ? 1 : 1 - decodes, plain);
    return list;
}

} // namespace ov::nvidia_gpu
