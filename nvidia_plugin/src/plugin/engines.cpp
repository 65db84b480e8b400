#include "plugin/engines.hpp"

namespace ov::nvidia_gpu {
namespace {

std::shared_ptr<const Program> load(const std::shared_ptr<Graph>& graph, const Config& config,
                                    const std::shared_ptr<const cuda::Device>& device) {
    const auto program = cuda::owned_on(device, assemble(graph, config, device->architecture));
    const cuda::ContextScope scope(*device);
    program->load();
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

} // namespace

Engine::Engine(const std::shared_ptr<Graph>& graph, const Config& config,
               const std::shared_ptr<const cuda::Device>& device)
    : program(load(graph, config, device)),
      // Timing each step takes events between the steps, which a graph would hide.
      workers(device, program, {config.use_graphs && !config.profiling, config.profiling},
              config.streams()) {}

Engines::Engines(const ov::Model& model, const Config& config,
                 std::shared_ptr<const cuda::Device> device)
    : config_(config), device_(std::move(device)) {
    cuda::check_architecture(device_->name, device_->architecture);
    const Lowered lowered = lower(model);
    check_refusals(lowered.refusals);
    needs_ = lowered.needs;
    if (!needs_.empty()) {
        model_ = model.clone();
        return;
    }
    latest_ = variants_.insert("", std::make_shared<Engine>(lowered.graph, config, device_));
    latest_->workers.use([](Worker& worker) { worker.warm_up(); });
}

std::shared_ptr<Engine> Engines::for_inputs(const std::vector<Argument>& inputs) {
    if (!model_)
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
        const Lowered lowered = lower(*model_, fixed);
        check_refusals(lowered.refusals);
        if (lowered.needs.empty())
            return latest_ = variants_.insert(
                       key, std::make_shared<Engine>(lowered.graph, config_, device_));
        for (const auto& [position, what] : lowered.needs)
            needs_[position] = what;
        variants_.clear();
    }
}

std::shared_ptr<Engine> Engines::latest() const {
    const std::lock_guard lock(mutex_);
    return latest_;
}

size_t Engines::graph_count() const {
    const std::lock_guard lock(mutex_);
    size_t total = 0;
    variants_.for_each([&](const auto& engine) { total += engine->workers.graph_count(); });
    return total;
}

} // namespace ov::nvidia_gpu
