// Reaches each pure virtual function of openvino_interface.hpp through OpenVINO's public classes.
// The library does not name those slots, so only a call shows that one is in its place.
#include <algorithm>
#include <future>
#include <iostream>
#include <unistd.h>

#include <nvidia/properties.hpp>
#include <openvino/runtime/core.hpp>

#define EXPECT(condition) OPENVINO_ASSERT(condition)

namespace {

const ov::Shape shape{2, 16};

ov::Tensor filled(const ov::Shape& extents) {
    ov::Tensor tensor(ov::element::f32, extents);
    std::fill_n(tensor.data<float>(), tensor.get_size(), 1.0f);
    return tensor;
}

float first_result(ov::CompiledModel model) {
    ov::InferRequest request = model.create_infer_request();
    request.set_input_tensor(filled(shape));
    request.infer();
    return request.get_output_tensor().data<float>()[0];
}

template <class Action> std::string error_of(const Action& action) {
    try {
        action();
    } catch (const ov::Exception& error) {
        return error.what();
    }
    return "";
}

#define EXPECT_ERROR(statement, text)                                                              \
    EXPECT(error_of([&] { statement; }).find(text) != std::string::npos)

void check_plugin(ov::Core& core, const std::shared_ptr<ov::Model>& model, float expected) {
    core.set_property("NVIDIA", ov::enable_profiling(true), ov::num_streams(2));
    EXPECT(core.get_property("NVIDIA", ov::num_streams) == 2);
    EXPECT(core.query_model(model, "NVIDIA").size() == model->get_ops().size());
    const ov::RemoteContext context = core.create_context("NVIDIA", {});
    EXPECT(context.get_device_name() == "NVIDIA.0");
    // Only `create_context` refuses this, which tells it from its neighbour.
    EXPECT_ERROR(core.create_context("NVIDIA", {ov::num_streams(1)}), "NUM_STREAMS");
    EXPECT(core.get_default_context("NVIDIA").get_device_name() == "NVIDIA.0");

    // Two exports in one stream: an import must stop at the end of its own.
    std::stringstream stream;
    core.compile_model(model, "NVIDIA").export_model(stream);
    std::string text = stream.str();
    const ov::Tensor bytes(ov::element::u8, {text.size()}, text.data());
    core.compile_model(model, context).export_model(stream);
    for (const auto& imported :
         {core.import_model(stream, "NVIDIA"), core.import_model(stream, context),
          core.import_model(bytes, "NVIDIA"), core.import_model(bytes, context)})
        EXPECT(std::abs(first_result(imported) - expected) < 1e-3);
    EXPECT(stream.peek() == EOF);
}

void check_model_and_request(ov::CompiledModel model) {
    EXPECT(model.get_property(ov::model_name) == "network");
    EXPECT_ERROR(model.set_property(ov::num_streams(1)), "cannot be set on a compiled model");
    EXPECT(model.get_runtime_model()->get_ops().size() == 4);
    std::ostream unwritable(nullptr);
    EXPECT_ERROR(model.export_model(unwritable), "could not be written");

    ov::InferRequest request = model.create_infer_request();
    const ov::Tensor input = filled(shape);
    request.set_input_tensor(input);
    EXPECT(request.get_input_tensor().data() == input.data());
    request.set_input_tensors({filled({1, 16}), filled({1, 16}), filled({1, 16})});
    EXPECT_ERROR(request.get_input_tensor(), "batched");
    request.start_async();
    request.wait();
    EXPECT(request.get_output_tensor().get_shape() == ov::Shape({3, 16}));
    EXPECT(request.get_profiling_info().size() == 2);
    EXPECT(request.query_state().empty());
    EXPECT(request.get_compiled_model().get_property(ov::model_name) == "network");
    request.set_input_tensor(filled(shape));
    request.get_input_tensor().set_shape({2, 3});
    EXPECT_ERROR(request.infer(), "Input 'x' has the shape");
}

void check_remote_tensors(ov::CompiledModel model, float expected) {
    ov::RemoteContext context = model.get_context();
    EXPECT(context.get_params().count(ov::nvidia_gpu::cuda_stream.name()));
    EXPECT(context.create_host_tensor(ov::element::f32, shape).data() != nullptr);
    ov::RemoteTensor tensor = context.create_tensor(ov::element::f32, {1});
    tensor.set_shape({1, 16});
    EXPECT(tensor.get_element_type() == ov::element::f32 && tensor.get_byte_size() == 64);
    EXPECT(tensor.get_strides() == ov::Strides({64, 4}) && tensor.get_device_name() == "NVIDIA.0");
    EXPECT_ERROR(static_cast<ov::Tensor&>(tensor).data(), "cannot read a remote tensor");
    filled({1, 16}).copy_to(tensor);

    const auto address = tensor.get_params().at(ov::nvidia_gpu::device_pointer.name());
    const ov::RemoteTensor alias = context.create_tensor(
        ov::element::f32, {1, 16}, {ov::nvidia_gpu::device_pointer(address.as<uint64_t>())});
    ov::InferRequest request = model.create_infer_request();
    request.set_input_tensors({filled({1, 16}), alias});
    request.set_output_tensor(context.create_tensor(ov::element::f32, {0}));
    request.infer();
    const ov::Tensor result(ov::element::f32, shape);
    request.get_output_tensor().copy_to(result);
    for (const size_t row : {0, 1})
        EXPECT(std::abs(result.data<float>()[16 * row] - expected) < 1e-3);
}

/// While set, the allocation of a profile of two steps fails.
std::atomic<bool> profile_fails = false;

/// A callback is given the plugin's own exception, where other calls would convert it.
void check_only_ov_exceptions_leave(ov::CompiledModel model) {
    ov::InferRequest request = model.create_infer_request();
    request.set_input_tensor(filled(shape));
    request.infer();
    profile_fails = true;
    std::promise<std::exception_ptr> reported;
    request.set_callback([&](std::exception_ptr error) { reported.set_value(error); });
    request.start_async();
    EXPECT_ERROR(std::rethrow_exception(reported.get_future().get()), "NVIDIA: std::bad_alloc");
    EXPECT_ERROR(request.wait(), "bad_alloc");
}

} // namespace

void* operator new(size_t bytes) {
    if (bytes == 2 * sizeof(ov::ProfilingInfo) && gettid() != getpid() &&
        profile_fails.exchange(false))
        throw std::bad_alloc();
    return std::malloc(bytes);
}

int main(int, char** arguments) {
    ov::Core core;
    const auto model = core.read_model(arguments[1]);
    const float expected = std::stof(arguments[2]);
    check_plugin(core, model, expected);
    const ov::CompiledModel compiled = core.compile_model(model, "NVIDIA");
    check_model_and_request(compiled);
    check_remote_tensors(compiled, expected);
    check_only_ov_exceptions_leave(compiled);
    std::cout << "All slots answered.\n";
}
