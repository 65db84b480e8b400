#include "cudnn/engines.h"

#include <algorithm>
#include <cmath>

namespace sim::dnn {
namespace {

constexpr auto tensor_core = CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
constexpr auto down_converts = CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS;
constexpr auto reduces_coarsely = CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION;
constexpr auto nondeterministic = CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC;
constexpr auto winograd = CUDNN_NUMERICAL_NOTE_WINOGRAD;
constexpr auto large_tiles = CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_6x6;
constexpr auto capturable = CUDNN_BEHAVIOR_NOTE_SUPPORTS_CUDA_GRAPH_NATIVE_API;

// Those that a careful client skips come first. As on an H100, all of mode A's use tensor cores
// or have a worse note, so strict f32 must ask for the fallback.
struct Catalogue {
    Engine compiled{{tensor_core}, {CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION}, 0, 1};
    std::vector<Engine> mode_a{
        {{nondeterministic}, {}, 0, 1},      {{tensor_core, down_converts}, {}, 0, 1},
        {{reduces_coarsely}, {}, 0, 1},      {{tensor_core}, {capturable}, 48 << 10, 3},
        {{tensor_core}, {capturable}, 0, 4}, {{tensor_core}, {}, 192 << 10, 2},
        {{winograd, large_tiles}, {}, 0, 6},
    };
    std::vector<Engine> fallback{{{}, {}, 16 << 10, 6}, {{}, {capturable}, 0, 5}};
};

void perturb(std::vector<float>& values) {
    static unsigned runs = 0;
    const float direction = ++runs % 2 ? INFINITY : -INFINITY;
    for (float& value : values)
        value = std::nextafter(value, direction);
}

} // namespace

bool Engine::has(cudnnBackendNumericalNote_t note) const {
    return std::count(numerical_notes.begin(), numerical_notes.end(), note);
}

bool Engine::compiles_at_run_time() const { return this == &immortal<Catalogue>().compiled; }

void Engine::run(const Graph& graph, const std::map<int64_t, void*>& data) const {
    const auto read_factor = [&](const Tensor& tensor) {
        StridedArray array = tensor.channels_last();
        if (array.element == Element::f32 && has(tensor_core) && card().architecture >= 80)
            array.element = Element::tf32;
        std::vector<float> values = array.read<float>(data.at(tensor.uid));
        if (has(down_converts))
            round_to(Element::bf16, values);
        return values;
    };
    const ConvolutionOperation& convolution = *graph.convolution;
    const auto input = read_factor(convolution.input()), w = read_factor(convolution.w);
    std::vector<float> values = convolution.backward ? convolution.geometry.backward_data(input, w)
                                                     : convolution.geometry.forward(input, w);
    if (has(reduces_coarsely))
        round_to(Element::bf16, values);
    if (has(large_tiles))
        round_to(Element::f16, values);
    if (has(nondeterministic))
        perturb(values);
    for (const PointwiseOperation& operation : graph.epilogue) {
        round_to(operation.x.element, values);
        if (const auto& b = operation.b)
            add_to(values, b->channels_last(operation.y.shape).read<float>(data.at(b->uid)));
        if (operation.mode == CUDNN_POINTWISE_RELU_FWD)
            apply_relu(values);
    }
    graph.output().channels_last().write(data.at(graph.output().uid), values);
}

std::vector<const Engine*> engines_for(const Graph& graph, int64_t heuristics_mode) {
    const Catalogue& catalogue = immortal<Catalogue>();
    const bool is_fallback = heuristics_mode == CUDNN_HEUR_MODE_FALLBACK;
    std::vector<const Engine*> engines;
    if (switched_on("NO_ALGORITHMS") ||
        ((graph.attention || graph.output().element == Element::bf16) && card().architecture < 80))
        return engines;
    if (!is_fallback)
        engines.push_back(&catalogue.compiled);
    if (graph.has_precompiled_engines())
        for (const Engine& engine : is_fallback ? catalogue.fallback : catalogue.mode_a)
            engines.push_back(&engine);
    return engines;
}

} // namespace sim::dnn
