#include "lowering/builders/ordering.hpp"

namespace ov::nvidia_gpu {
namespace {

int64_t bits_to_count(int64_t n) {
    int64_t bits = 0;
    while (bits < 62 && int64_t{1} << bits < n)
        ++bits;
    return bits;
}

const HostFunction ceil_log2{"ceil_log2", [](int64_t n, int64_t) { return bits_to_count(n); }};
const HostFunction ceil_power_of_two{
    "ceil_power_of_two", [](int64_t n, int64_t) { return int64_t{1} << bits_to_count(n); }};

Dims leading(Value x) { return part(x.dims(), 0, x.rank() - 1); }

void require_32_bit_positions(Graph& graph, const Expr& length) {
    graph.require(less(length, UINT32_MAX), "{} elements are too many to sort", {length});
}

Type key_type(Value x) { return x.type().size() == 8 ? element::u64 : element::u32; }

Value sort_keys(Value x, Order order) {
    return map(text("sort_key<", order == Order::Descending, ">($0)"), {x}, key_type(x));
}

/// The keys are [batch..., length, columns].
Value sort(Value keys, Order order, const Expr& wanted) {
    constexpr int tile = 1024;
    const Dims batch = part(keys.dims(), 0, keys.rank() - 2);
    const Expr rows = count(batch), length = keys.dim(-2);
    require_32_bit_positions(keys.graph(), length);
    const Expr width = clamp(call(ceil_power_of_two, length), 2, tile);
    // Where few entries are left of each run, one pass merges all the runs.
    constexpr int64_t most_merged_at_once = 32768;
    const Expr runs = ceil_div(length, width);
    const Expr at_once = at_least(runs, 3) * at_least(most_merged_at_once, runs * wanted) *
                         at_least(tile / 4, wanted);
    const Expr merges = choose(at_once, 1, call(ceil_log2, runs));
    CustomCall kernel{"ops/sort.cuh",
                      text("sort_rows<", tile, ", ", order == Order::Descending, ">"),
                      {rows, length, keys.dim(-1), wanted, width, merges},
                      ceil_div(rows * runs * width, tile),
                      tile / 2,
                      merges + 1};
    const int64_t entry_bytes = 2 * key_type(keys).size();
    kernel.scratch_bytes = max(min(merges, 2) * rows * length, 1) * entry_bytes;
    return keys.graph().add(kernel, {keys}, element::i64, join(batch, {wanted}));
}

} // namespace

Value ranking(Value x, Order order, const Expr& wanted) {
    return wanted == 1 ? first_in_order(x, x.rank() - 1, order) : sort(as_column(x), order, wanted);
}

Value ranking_of_rows(Value matrix) {
    // Rows without columns are all equal, and the kernel reads a first one.
    const Expr missing = equal(matrix.dim(1), 0);
    return sort(pad(matrix, {0, 0}, {0, missing}, literal_like(matrix, 0)), Order::Ascending,
                matrix.dim(0));
}

Value first_in_order(Value x, size_t axis, Order order) {
    const Value keys = sort_keys(x, order), positions = iota(x.graph(), x.dims(), axis);
    if (keys.type() == element::u64) {
        const Value is_first = test(Scalar::Equal, {keys, reduce(Reduce::Min, keys, {axis})});
        return reduce(Reduce::Min, select(is_first, positions, formula(x.graph(), {}, x.dim(axis))),
                      {axis});
    }
    require_32_bit_positions(x.graph(), x.dim(axis));
    const Value packed = map("u64($0) << 32 | u64($1)", {keys, positions}, element::u64);
    return map("u32($0)", {reduce(Reduce::Min, packed, {axis})}, element::i64);
}

Value running_sum(Value x, Type type) {
    Graph& graph = x.graph();
    const Expr rows = count(leading(x)), length = x.dim(-1);
    // A short row fuses with its neighbours, and a shape stays shape arithmetic.
    constexpr int64_t longest_fused = 16;
    if (provably_at_least(longest_fused, length)) {
        const Dims square = join(x.dims(), {length});
        const Coordinates own = indices(square);
        const Value terms = convert(x, type);
        return component(
            sum(view_or(terms, square, join(part(own, 0, x.rank() - 1), {own.back()}),
                        at_least(own[x.rank() - 1], own.back()), literal_like(terms, 0)),
                {x.rank()}),
            0);
    }
    // Every chunk adds up the totals of those before it, so their number is bounded.
    constexpr int64_t shortest_chunk = 1024, most_chunks = 4096;
    const Expr chunk = max(ceil_div(length, shortest_chunk * most_chunks), 1) * shortest_chunk;
    const Expr chunks = ceil_div(length, chunk);
    CustomCall kernel{"ops/scan.cuh",
                      "scan_rows",
                      {rows, length, chunk},
                      ceil_div(rows * chunks * 32, flat_block)};
    kernel.passes = 1 + at_least(chunks, 2);
    kernel.scratch_bytes = (rows * chunks + 1) * int64_t(sizeof(int64_t));
    return graph.add(kernel, {x}, type, x.dims());
}

Value insertion_points(Value sorted, Value values, bool after_equal) {
    const Expr total = count(values.dims());
    const CustomCall kernel{"ops/search.cuh",
                            after_equal ? "search_rows<true>" : "search_rows<false>",
                            {sorted.dim(-1), sorted.rank() == 1 ? total : values.dim(-1), total},
                            ceil_div(total, flat_block)};
    return sorted.graph().add(kernel, {sorted, values}, element::i64, values.dims());
}

Value true_positions(Value mask, const Expr& wanted) {
    const Dims dims = join(leading(mask), {wanted});
    return insertion_points(running_sum(mask, element::i64),
                            formula(mask.graph(), dims, indices(dims).back()), true);
}

Expr true_count(const Op& op, Value mask) {
    const Expr length = mask.dim(0);
    const Value last = view_or(running_sum(mask, element::i64), {}, {max(length - 1, 0)},
                               at_least(length, 1), literal(op.graph, element::i64, 0));
    return clamp(op.symbolic(last).at(0), 0, length);
}

Value take(Value x, Value positions) {
    const size_t axis = positions.rank() - 1;
    const Dims dims = join(positions.dims(), part(x.dims(), axis + 1));
    const Coordinates own = indices(dims);
    return gather(x, dims, own, {axis}, {view(positions, dims, part(own, 0, axis + 1))});
}

} // namespace ov::nvidia_gpu
