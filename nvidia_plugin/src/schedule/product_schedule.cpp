#include "ir/strided.hpp"
#include "schedule/products.hpp"
#include "schedule/schedule.hpp"

namespace ov::nvidia_gpu {
namespace {

using Choice = std::optional<ProductSchedule>;

/// What reductions and a table of codes may take.
constexpr int static_shared_bytes = 2048;

int64_t parts_of(int64_t total, int64_t size) { return (total + size - 1) / size; }

/// The widest aligned run of the data's channels, up to `most`.
int data_width(const OwnProduct& product, int most) {
    int width = std::gcd<int64_t>(product.channels, most);
    while (width > 1 && !has_aligned_rows(product.anchor.input(0), width))
        width /= 2;
    return width;
}

/// The widest pack of columns that no part of the epilogue divides.
int result_width(const FusedProduct& fused, int64_t most) {
    int64_t width = std::gcd(std::gcd(fused.product.columns, fused.distance), most);
    for (const EpiloguePart& part : fused.epilogue)
        width = std::gcd(std::gcd(width, part.first_column),
                         part.column_axes.empty()
                             ? 1
                             : part.step.root.dim(part.column_axes.back()).constant_term());
    return width;
}

Choice narrow(const FusedProduct& fused, int64_t rows, const Gpu& gpu) {
    const OwnProduct& product = fused.product;
    const int size = product.type.size(), inputs = product.channels / product.groups;
    const int64_t outputs = product.columns / product.groups;
    if (data_width(product, std::min(inputs, 16 / size)) < std::min(inputs, 16 / size))
        return std::nullopt;
    ProductSchedule schedule{ProductSchedule::Narrow};
    int& width = schedule.result_width;
    width = result_width(fused, inputs * outputs == 1 ? data_width(product, 16 / size)
                                                      : std::gcd<int64_t>(outputs, 16 / size));
    // The compiler widens the filters once, so each weight takes a register.
    while (width > 1 && width * product.depth() > 100)
        width /= 2;
    const int64_t packs = product.columns / width;
    schedule.rows = std::clamp<int64_t>(rows * packs / (512 * gpu.multiprocessors), 1, 8);
    schedule.blocks = ceil_div(ceil_div(product.rows, schedule.rows) * packs, schedule.threads);
    return schedule;
}

Choice vector(const FusedProduct& fused, int64_t rows, const Gpu& gpu) {
    const OwnProduct& product = fused.product;
    const int size = product.type.size();
    const auto* packed = product.anchor.input(1).as<Dequantize>();
    ProductSchedule schedule{ProductSchedule::Vector};
    // A team that stages a row is a part of a warp, or the whole block.
    schedule.rows = rows == 1 ? 1 : OwnProduct::most_vector_rows;
    // A chunk has up to 16 bytes, and lies within one group.
    const int chunk = schedule.weight_width =
        packed ? std::gcd(packed->group, 128 / packed->packing.bits)
               : std::gcd(product.channels, 16 / size);
    schedule.data_width = std::min(chunk, 16 / size);
    // Beside widened weights the data has twice their bytes, and its loads would hold theirs up.
    const bool is_widened = packed && !product.has_codes && schedule.rows * product.depth() <= 8192;
    schedule.staged = fused.prologue || is_widened ||
                      data_width(product, schedule.data_width) < schedule.data_width;
    const int64_t chunks = product.depth() / chunk;
    const int64_t bytes =
        schedule.rows * (product.depth() * size + (chunk * size > 16) * chunks * 16);

    if (schedule.staged && bytes > gpu.shared_bytes - static_shared_bytes)
        return std::nullopt;
    schedule.shared_bytes = schedule.staged ? bytes : 0;
    schedule.team = chunks > 128
                        ? schedule.threads
                        : power_of_two_from(std::max<int64_t>(chunks, 2 * schedule.rows), 32);
    schedule.batch = std::min<int64_t>(parts_of(chunks, schedule.team), schedule.rows > 1 ? 1
                                                                        : packed          ? 2
                                                                                          : 4);
    // Blocks that stay for several pairs of columns stage their rows only once.
    const int64_t passes = parts_of(parts_of(product.columns, 2), schedule.threads / schedule.team);
    schedule.blocks = parts_of(passes, parts_of(passes, 4 * gpu.multiprocessors));
    return schedule;
}

/// Completes a schedule whose tile and split are set. Gives false if it cannot fit.
bool fit_tiles(ProductSchedule& s, const OwnProduct& product, const Gpu& gpu) {
    const int64_t depth_bytes = parts_of(product.depth() * product.type.size(), s.split);
    const int tile_warps = parts_of(s.rows, 32) * (s.columns / 32);
    s.parts = std::max((depth_bytes > 128 && s.split < 4 ? 8 : 4) / tile_warps, 1);
    s.threads = 32 * tile_warps * s.parts;
    s.step_bytes = std::max(32 * s.parts, 128);
    const int64_t turns = parts_of(depth_bytes, s.step_bytes);
    const int64_t whole_rows = s.staged ? s.rows * (turns * s.step_bytes + 16) : 0;
    const int64_t stage = (s.columns + (s.staged ? 0 : s.rows)) * (s.step_bytes + 16);
    const int64_t room = gpu.shared_bytes - static_shared_bytes;
    // Half of a multiprocessor leaves room for the next kernel to start early.
    const int64_t budget = std::min<int64_t>(room, 108 << 10);
    s.stages = std::min(
        std::clamp<int64_t>((budget - whole_rows) / stage, 3, product.packed ? 3 : 12), turns);
    const int64_t bytes =
        std::max<int64_t>(whole_rows + s.stages * stage, s.parts * s.rows * (s.columns + 8) * 4);
    if (bytes > (s.rows == 16 && s.columns == 32 ? room : budget))
        return false;
    s.shared_bytes = bytes;
    return true;
}

/// The tile that has one multiprocessor move the fewest bytes.
Choice tiles(const FusedProduct& fused, int64_t rows, const Gpu& gpu) {
    const OwnProduct& product = fused.product;
    const int size = product.type.size();
    ProductSchedule s{ProductSchedule::Tiles};
    s.weight_width = std::gcd(product.depth(), 16 / size);
    s.staged = fused.prologue || data_width(product, 16 / size) * size < 4;
    s.data_width =
        s.staged ? std::gcd(product.channels, 16 / size) : data_width(product, 16 / size);
    const bool splits =
        gpu.has_clusters_and_dependent_launch() && !s.staged && product.depth() >= 1024;
    const auto blocks_for = [&](int tile_rows, int tile_columns) {
        return parts_of(rows, tile_rows) * parts_of(product.columns, tile_columns);
    };
    // As long as it takes to load so many bytes.
    constexpr double cluster_barriers = 40e3, wave = 30e3;
    Choice best;
    double least = INFINITY;
    for (s.rows = 16; s.rows <= 128; s.rows *= 2)
        for (s.columns = 32; s.columns <= 64; s.columns *= 2)
            for (s.split = 1; s.split <= (splits ? 8 : 1); s.split *= 2) {
                const int64_t blocks = blocks_for(s.rows, s.columns) * s.split;
                if (blocks < std::min<int64_t>(blocks_for(16, 32), 64) ||
                    !fit_tiles(s, product, gpu))
                    continue;
                const double operands = ((s.staged ? 2 : 1) * s.rows + s.columns) *
                                        parts_of(product.depth(), s.split) * size;
                const double cost = parts_of(blocks, gpu.multiprocessors) *
                                        (operands + s.rows * s.columns * 4 + wave) +
                                    (s.split > 1) * cluster_barriers;
                if (cost < least) {
                    least = cost;
                    best = s;
                }
            }
    if (best) {
        const bool is_large = best->rows * best->columns >= 8 * best->threads * best->split;
        best->result_width = result_width(fused, is_large && size == 2 ? 8 : 4);
        best->blocks = ceil_div(product.rows, best->rows) *
                       (parts_of(product.columns, best->columns) * best->split);
    }
    return best;
}

} // namespace

std::vector<ProductSchedule> schedules_for(const FusedProduct& fused,
                                           const std::vector<Sample>& samples, const Gpu& gpu) {
    const OwnProduct& product = fused.product;
    std::map<int64_t, std::optional<Sample>> by_rows;
    for (const Sample& sample : samples)
        by_rows.emplace(Evaluator(sample)(product.rows), sample);
    // Unpacking all the weights for a few rows is too slow to risk.
    if (product.has_codes && !product.rows.is_constant())
        by_rows.emplace(OwnProduct::most_vector_rows, std::nullopt);
    std::vector<ProductSchedule> schedules;
    for (const auto& [rows, sample] : by_rows) {
        if (rows < 1 || (!schedules.empty() && rows <= schedules.back().most_rows) ||
            double(rows) * product.columns > largest_32_bit_range)
            continue;
        Choice choice = product.is_narrow            ? narrow(fused, rows, gpu)
                        : product.takes_vector(rows) ? vector(fused, rows, gpu)
                        : product.takes_tiles(rows)  ? tiles(fused, rows, gpu)
                                                     : std::nullopt;
        if (!choice)
            continue;
        choice->most_rows = choice->kind == ProductSchedule::Vector
                                ? choice->rows
                                : std::max<int64_t>(2 * rows, 32);
        choice->sample = sample;
        schedules.push_back(*choice);
    }
    return schedules;
}

} // namespace ov::nvidia_gpu
