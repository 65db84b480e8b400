#include "passes/packed_matmul.hpp"

#include "ir/strided.hpp"

namespace ov::nvidia_gpu {
namespace {

constexpr auto header = "gemm/packed_matmul.cuh";
constexpr int64_t most_rows = 8;
constexpr int64_t columns_per_team = 2;

// The kernel's first tensors and numbers. The data stands in for a tensor that is absent.
enum Operand { Data, Unpacked, Bias, Residual };
enum Number { HasBias, HasResidual, Activation };

Expr row_count(const Dims& dims) { return count(part(dims, 0, dims.size() - 1)); }

bool suits_wide_loads(const Matrices& data) {
    return data.row_major && divisible(data.offset, 8) &&
           (data.leading == data.columns || divisible(data.leading, 8));
}

std::vector<Expr> strides(Value matrix) {
    return {matrix.dim(0) == 1 ? 0 : matrix.dim(1), matrix.dim(1) != 1};
}

} // namespace

Expr has_few_rows(const Dims& dims) { return at_least(most_rows, row_count(dims)); }

Value packed_matmul(Value product, const CompressedWeights& weights, Value unpacked, Type storage) {
    Graph& graph = product.graph();
    const Epilogue& epilogue = product.as<MatMul>()->epilogue;
    Value x = product.input(0);
    if (!suits_wide_loads(as_matrices(x, true).value()))
        x = graph.add(Store{storage}, {x}, x.type(), x.dims());
    const Matrices data = as_matrices(x, true).value();

    const Packing packing = weights.format.packing;
    const Expr rows = row_count(x.dims()), columns = product.dim(-1);
    const int64_t depth = weights.dims[1].constant_term();
    const int64_t chunk = std::gcd(weights.format.group, 16 * packing.per_byte());
    int team = 1;
    while (team < 128 && team * chunk < depth)
        team *= 2;
    const int threads = team > 32 ? team : 128;

    std::string function = "packed_matmul<" + storage.get_type_name();
    for (int64_t number : std::vector<int64_t>{
             packing.bits, packing.is_signed, bool(weights.table), depth, weights.format.group,
             chunk, team, rows.constant().value_or(most_rows), columns_per_team})
        function += ", " + std::to_string(number);
    const Routine routine{header, function + ">",
                          join({epilogue.bias, epilogue.residual, int64_t(epilogue.activation),
                                rows, columns, data.offset, data.leading},
                               strides(weights.scales), strides(weights.zero_points)),
                          ceil_div(columns, columns_per_team * threads / team), threads};
    return graph.add(routine,
                     {x, unpacked ? unpacked : x, epilogue.bias ? product.input(2) : x,
                      epilogue.residual ? product->inputs.back() : x, weights.bytes,
                      weights.table ? weights.table : x, weights.scales, weights.zero_points},
                     storage, product.dims());
}

bool is_packed_matmul(Value v) { return v.as<Routine>() && v.as<Routine>()->header == header; }

Value unpacked_matmul(Value packed) {
    if (packed.input(Unpacked) == packed.input(Data))
        return {};
    const std::vector<Expr>& numbers = packed.as<Routine>()->numbers;
    const Epilogue epilogue{numbers[HasBias] == 1, numbers[HasResidual] == 1,
                            decltype(Epilogue::activation)(numbers[Activation].constant_term())};
    Values inputs{packed.input(Data), packed.input(Unpacked)};
    if (epilogue.bias)
        inputs.push_back(packed.input(Bias));
    if (epilogue.residual)
        inputs.push_back(packed.input(Residual));
    return packed.graph().add(MatMul{epilogue}, inputs, packed.type(), packed.dims());
}

} // namespace ov::nvidia_gpu
