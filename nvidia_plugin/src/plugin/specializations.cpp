#include "plugin/specializations.hpp"

#include "plugin/compile.hpp"

namespace ov::nvidia_gpu {
namespace {

std::shared_ptr<const Program> load(const std::shared_ptr<Graph>& graph, const SavedModel& source,
                                    const std::shared_ptr<const cuda::Device>& device) {
    const auto program =
        cuda::owned_on(device, assemble(graph, source.config, device->architecture));
    for (const Binary& binary : source.binaries)
        program->kernels->offer(binary);
    const cuda::ContextScope scope(*device);
    program->load();
    size_t steps = 0;
    for (const SegmentPlan& segment : program->segments)
        steps += segment.tasks.size();
    program->log->info(text("Loaded '", source.model->get_friendly_name(), "' on ", device->name,
                            ". Steps: ", steps, ". Segments: ", program->segments.size(),
                            ". Kernels: ", program->kernels->sources().size(), "."));
    return program;
}

std::string variant_key(const std::map<size_t, FixedInput>& inputs) {
    std::string key;
    for (const auto& [position, input] : inputs) {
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

RunOptions run_options(const Config& config) {
    // Timing each step takes events between the steps, which a graph would hide.
    return {config.use_graphs && !config.profiling, config.profiling};
}

} // namespace

Executable::Executable(const std::shared_ptr<Graph>& graph, const SavedModel& source,
                       const std::shared_ptr<const cuda::Device>& device)
    : program(load(graph, source, device)),
      streams(device, program, run_options(source.config), source.config.streams()) {}

Specializations::Specializations(SavedModel source, std::shared_ptr<const cuda::Device> device)
    : source_(std::move(source)), device_(std::move(device)),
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
    needs_ = lowered.needs;
    compiles_lazily_ = !needs_.empty();
    if (compiles_lazily_)
        return;
    latest_ = variants_.insert("", std::make_shared<Executable>(lowered.graph, source_, device_));
    source_.binaries.clear();
    latest_->streams.use([](StreamContext& stream) { stream.warm_up(); });
}

std::shared_ptr<Executable> Specializations::for_inputs(const std::vector<Argument>& inputs) {
    if (!compiles_lazily_)
        return latest_;
    const std::lock_guard lock(mutex_);
    // Fixing one input may show that another must be fixed too.
    for (;;) {
        std::map<size_t, FixedInput> fixed;
        for (const auto& [position, what] : needs_) {
            const auto* tensor = std::get_if<ov::Tensor>(&inputs[position]);
            if (!tensor)
                OPENVINO_THROW("Input ", position,
                               " decides the structure of the computation, so "
                               "it must be in host memory.");
            fixed[position] = {what, *tensor};
        }
        const std::string key = variant_key(fixed);
        if (const auto* known = variants_.find(key))
            return latest_ = *known;
        const Lowered lowered = lower(*source_.model, fixed);
        check_refusals(*source_.model, lowered.refusals);
        if (lowered.needs.empty())
            return latest_ = variants_.insert(
                       key, std::make_shared<Executable>(lowered.graph, source_, device_));
        for (const auto& [position, what] : lowered.needs)
            needs_[position] = what;
        variants_.clear();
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
    variants_.trim();
    variants_.for_each([](const auto& executable) { executable->streams.release_idle(); });
}

SavedModel Specializations::snapshot() const {
    const std::lock_guard lock(mutex_);
    SavedModel saved = source_;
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
