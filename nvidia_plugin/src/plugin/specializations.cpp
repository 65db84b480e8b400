#include "plugin/specializations.hpp"

#include <openvino/core/graph_util.hpp>
#include <openvino/op/constant.hpp>
#include <openvino/op/util/multi_subgraph_base.hpp>

#include "backends/race.hpp"
#include "plugin/compile.hpp"

namespace ov::nvidia_gpu {
namespace {

/// Timing each step takes events between the steps, which a graph would hide.
bool uses_graphs(const Config& config) { return config.use_graphs && !config.profiling; }

/// With CACHE_DIR, they are kept in the model's entry there.
std::shared_ptr<Choices> choices_for(const SavedModel& source, const cuda::Device& device) {
    const auto choices = std::make_shared<Choices>(
        text(device.name, ' ', device.multiprocessors, ' ', device.driver_version, ' ', release),
        source.config.cache_folder.empty() ? user_cache_folder() : "");
    choices->adopt(source.choices);
    return choices;
}

std::shared_ptr<const Program> load(const std::shared_ptr<Graph>& graph, const SavedModel& source,
                                    const Config& config,
                                    const std::shared_ptr<const cuda::Device>& device,
                                    const std::shared_ptr<Choices>& choices, WeightIndex& weights) {
    const auto program = cuda::owned_on(device, assemble(graph, config, *device, choices));
    for (const Binary& binary : source.binaries)
        program->kernels->offer(binary);
    const cuda::ContextScope scope(*device);
    program->load(weights);
    race(*program,
         {config.kernels != Config::Kernels::Auto, uses_graphs(config), config.dependent_launch,
          config.cache_folder.empty() ? user_cache_folder()
                                      : std::filesystem::path(config.cache_folder)});
    size_t steps = 0;
    for (const SegmentPlan& segment : program->segments)
        for (const Task& task : segment.tasks)
            steps += !task.stands_aside();
    program->log->info(text("Loaded '", source.model->get_friendly_name(), "' on ", device->name,
                            ". Steps: ", steps, ". Segments: ", program->segments.size(),
                            ". Kernels: ", program->kernels->sources().size(), "."));
    return program;
}

std::string variant_key(const std::map<size_t, FixedInput>& inputs, const Answers& answers,
                        bool wide) {
    std::string key = wide ? "f32" : "";
    for (const auto& answer : answers)
        key += answer.second ? 'y' : 'n';
    for (const auto& [position, input] : inputs) {
        if (input.fixed == Fixed::Answer)
            continue;
        const ov::Shape& shape = input.tensor.get_shape();
        key += input.fixed == Fixed::Rank ? std::to_string(shape.size()) + "," : shape.to_string();
        if (input.fixed == Fixed::Values) {
            ov::Tensor dense(input.tensor.get_element_type(), shape);
            input.tensor.copy_to(dense);
            key.append(static_cast<const char*>(dense.data()), dense.get_byte_size());
        }
    }
    return key;
}

/// Weights may be mapped from a file, which could change before a later compilation reads them.
void detach_from_files(ov::Model& model) {
    for (const auto& node : model.get_ops()) {
        if (const auto holder = ov::as_type_ptr<ov::op::util::MultiSubGraphOp>(node))
            for (const auto& body : holder->get_functions())
                detach_from_files(*body);
        const auto constant = ov::as_type_ptr<ov::op::v0::Constant>(node);
        if (!constant || constant->get_byte_size() == 0)
            continue;
        const auto copy = std::make_shared<ov::op::v0::Constant>(
            constant->get_element_type(), constant->get_shape(), constant->get_data_ptr());
        copy->set_friendly_name(constant->get_friendly_name());
        copy->get_rt_info() = constant->get_rt_info();
        ov::replace_node(constant, copy);
    }
}

bool holds_nan(const Argument& input) {
    const auto* tensor = std::get_if<ov::Tensor>(&input);
    if (!tensor || tensor->get_element_type() != element::f32)
        return false;
    std::vector<float> numbers(tensor->get_size());
    copy_densely(*tensor, reinterpret_cast<char*>(numbers.data()));
    return any_of(numbers, [](float x) { return std::isnan(x); });
}

} // namespace

Executable::Executable(const std::shared_ptr<Graph>& graph, const SavedModel& source,
                       const Config& config, const std::shared_ptr<const cuda::Device>& device,
                       const std::shared_ptr<Choices>& choices, HostPool& pool,
                       WeightIndex& weights)
    : program(load(graph, source, config, device, choices, weights)),
      streams(device, program, {uses_graphs(config), config.profiling, &pool}, config.streams()) {}

Specializations::Specializations(SavedModel source, std::shared_ptr<const cuda::Device> device)
    : source_(std::move(source)), device_(std::move(device)),
      choices_(choices_for(source_, *device_)),
      account_(device_->ordinal, source_.config.memory_limit, [this] {
          // A thread that holds the lock may be compiling, and waiting for memory itself.
          if (const std::unique_lock lock(mutex_, std::try_to_lock); lock)
              release_memory();
      }) {
    const std::lock_guard lock(mutex_);
    const cuda::MemoryAccount::Scope charged(account_);
    cuda::check_architecture(device_->name, device_->architecture);
    const Lowered lowered = lower(*source_.model);
    check_refusals(*source_.model, lowered.refusals);
    learn(lowered);
    if (!needs_.empty()) {
        const std::shared_ptr<ov::Model> copy = source_.model->clone();
        detach_from_files(*copy);
        source_.model = copy;
        return;
    }
    latest_ = compile(lowered, {}, {}, false);
    source_.binaries.clear();
    latest_->streams.use([](StreamContext& stream) { stream.warm_up(); });
}

std::shared_ptr<Executable> Specializations::infer(Call& call) {
    const auto run = [&](std::shared_ptr<Executable> executable) {
        executable->streams.use([&](StreamContext& stream) { stream.infer(call); });
        return executable;
    };
    try {
        return run(for_inputs(call.inputs, false));
    } catch (const Overflow&) {
        // A NaN that came in looks like an overflow, and is no reason to slow later inferences.
        if (!call.states && any_of(call.inputs, holds_nan))
            return run(for_inputs(call.inputs, true));
    }
    std::unique_lock lock(mutex_);
    widen();
    try {
        const auto executable = for_inputs(call.inputs, true);
        lock.unlock();
        return run(executable);
    } catch (...) {
        // If f32 does not fit the GPU, other inputs can still run in f16.
        if (lock)
            is_wide_ = false;
        throw;
    }
}

void Specializations::widen() {
    if (std::exchange(is_wide_, true))
        return;
    Log(source_.config.log_level)
        .warn_once(
            text("A number in '", source_.model->get_friendly_name(),
                 "' does not fit f16, so the model runs in f32 from now on. "
                 "INFERENCE_PRECISION_HINT bf16 has the range of f32 and the speed of f16."));
    variants_.clear();
    latest_.reset();
}

std::shared_ptr<Executable> Specializations::compile(const Lowered& lowered,
                                                     const std::map<size_t, FixedInput>& fixed,
                                                     const Answers& answers, bool wide) {
    Config config = source_.config;
    config.precision = wide ? element::f32 : config.precision;
    try {
        return variants_.insert(variant_key(fixed, answers, wide),
                                std::make_shared<Executable>(lowered.graph, source_, config,
                                                             device_, choices_, pool_, weights_));
    } catch (const Overflow&) {
        // In the weights.
        widen();
        return compile(lower(*source_.model, fixed, answers), fixed, answers, true);
    }
}

std::shared_ptr<Executable> Specializations::for_inputs(const std::vector<Argument>& inputs,
                                                        bool wide) {
    const std::lock_guard lock(mutex_);
    wide |= is_wide_;
    // Fixing one input may show that another must be fixed too.
    for (;;) {
        std::map<size_t, FixedInput> fixed;
        for (const auto& [position, what] : needs_) {
            const auto* tensor = std::get_if<ov::Tensor>(&inputs[position]);
            if (!tensor && what != Fixed::Answer)
                OPENVINO_THROW("Input ", position,
                               " decides the structure of the computation, so "
                               "it must be in host memory.");
            fixed[position] = {what, tensor ? *tensor : ov::Tensor()};
        }
        Answers answers;
        for (const Expr& question : questions_)
            answers[question] = Evaluator(extents_of(*asking_, inputs))(question);
        if (const auto* known = variants_.find(variant_key(fixed, answers, wide)))
            return latest_ = *known;
        const Lowered lowered = lower(*source_.model, fixed, answers);
        check_refusals(*source_.model, lowered.refusals);
        if (lowered.needs.empty())
            return latest_ = compile(lowered, fixed, answers, wide);
        learn(lowered);
    }
}

void Specializations::learn(const Lowered& lowered) {
    variants_.clear();
    questions_ = join(questions_, lowered.questions);
    asking_ = questions_.empty() ? nullptr : lowered.graph;
    for (const auto& [position, what] : lowered.needs) {
        // Fixing more of an input gives the extents other symbols.
        if (what > std::max(needs_[position], Fixed::Answer))
            questions_.clear();
        needs_[position] = std::max(needs_[position], what);
    }
}

std::shared_ptr<Executable> Specializations::latest() const {
    const std::lock_guard lock(mutex_);
    return latest_;
}

size_t Specializations::graph_count() const {
    const std::lock_guard lock(mutex_);
    size_t total = 0;
    variants_.for_each([&](const auto& executable) { total += executable->streams.graph_count(); });
    return total;
}

void Specializations::release_memory() {
    const std::lock_guard lock(mutex_);
    pool_.release_idle();
    variants_.trim();
    variants_.for_each([](const auto& executable) { executable->streams.release_idle(); });
}

SavedModel Specializations::snapshot() const {
    const std::lock_guard lock(mutex_);
    SavedModel saved = source_;
    saved.choices = choices_->line();
    std::set<std::vector<std::string>> known;
    for (const Binary& binary : saved.binaries)
        known.insert(binary.kernels);
    variants_.for_each([&](const auto& executable) {
        for (Binary& binary : executable->program->kernels->binaries())
            if (known.insert(binary.kernels).second)
                saved.binaries.push_back(std::move(binary));
    });
    return saved;
}

} // namespace ov::nvidia_gpu
