// write_prebuilt_source ARCHITECTURE FILE: writes the kernels that nvcc builds ahead of time. They
// are those that the plugin asks for when it compiles the common forms of attention.
#include <fstream>

#include <openvino/op/ops.hpp>

#include "plugin/compile.hpp"

using namespace ov;
using namespace ov::nvidia_gpu;

namespace {

enum class Form { Unmasked, Masked, Causal, SpelledOut };

Model attention(Form form, int64_t features) {
    ParameterVector parameters;
    const auto input = [&](int64_t last) -> Output<ov::Node> {
        const PartialShape shape{-1, 2, -1, last};
        return parameters.emplace_back(std::make_shared<op::v0::Parameter>(element::f32, shape));
    };
    OutputVector inputs{input(features), input(features), input(features)};
    if (form == Form::Masked || form == Form::SpelledOut)
        inputs.push_back(input(-1));
    Output<ov::Node> result =
        std::make_shared<op::v13::ScaledDotProductAttention>(inputs, form == Form::Causal);
    if (form == Form::SpelledOut) {
        const auto scores = std::make_shared<op::v0::MatMul>(inputs[0], inputs[1], false, true);
        const auto masked = std::make_shared<op::v1::Add>(scores, inputs[3]);
        const auto weights = std::make_shared<op::v8::Softmax>(masked, -1);
        result = std::make_shared<op::v0::MatMul>(weights, inputs[2]);
    }
    return Model(OutputVector{result}, parameters);
}

} // namespace

int main(int, char** arguments) {
    std::set<std::string> programs;
    // The head size of BERT, GPT-2, ViT and Whisper, and that of most larger language models.
    for (const int64_t features : {64, 128})
        for (const Form form : {Form::Unmasked, Form::Masked, Form::Causal, Form::SpelledOut})
            for (const element::Type precision : {element::dynamic, element::f16}) {
                const Model model = attention(form, features);
                const Lowered lowered = lower(model);
                check_refusals(model, lowered.refusals);
                const Config config = Config().with({hint::inference_precision(precision)});
                const auto program =
                    assemble(lowered.graph, config, Gpu::typical(std::stoi(arguments[1])));
                for (const KernelSource& source : program->kernels->sources())
                    if (source.header.rfind("attention", 0) == 0)
                        programs.insert(program->kernels->program_text({source}));
            }
    std::ofstream file(arguments[2]);
    for (const std::string& text : programs)
        file << text;
    return file.flush() && !programs.empty() ? EXIT_SUCCESS : EXIT_FAILURE;
}
