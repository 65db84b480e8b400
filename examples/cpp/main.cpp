// Runs a model with one static f32 input on NVIDIA, on a tensor of ones.
#include <algorithm>
#include <iostream>

#include <nvidia/properties.hpp>
#include <openvino/runtime/core.hpp>

int main(int count, char** arguments) {
    if (count != 2) {
        std::cerr << "Usage: " << arguments[0] << " MODEL\n";
        return 2;
    }
    try {
        ov::Core core;
        ov::CompiledModel model = core.compile_model(std::filesystem::path(arguments[1]), "NVIDIA",
                                                     ov::nvidia_gpu::use_cuda_graph(true));
        ov::InferRequest request = model.create_infer_request();
        ov::Tensor input = request.get_input_tensor();
        std::fill_n(input.data<float>(), input.get_size(), 1.0f);
        request.infer();

        const ov::Tensor output = request.get_output_tensor(0);
        std::cout << "GPU: " << core.get_property("NVIDIA", ov::device::full_name)
                  << "\nCUDA Graphs: " << model.get_property(ov::nvidia_gpu::number_of_cuda_graphs)
                  << "\nFirst values:";
        for (size_t k = 0; k < std::min<size_t>(output.get_size(), 8); ++k)
            std::cout << ' ' << output.data<float>()[k];
        std::cout << '\n';
    } catch (const ov::Exception& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
