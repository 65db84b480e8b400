#include "cudnn/attention.h"

#include "numerics/gemm.h"

#include <algorithm>
#include <cmath>

namespace sim::dnn {

AttentionOperation::AttentionOperation(const Descriptor& descriptor)
    : q(descriptor.child(CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC)),
      k(descriptor.child(CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC)),
      v(descriptor.child(CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC)),
      o(descriptor.child(CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC)),
      scale(descriptor.child(CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC)) {
    for (const Tensor& tensor : {q, k, v, o}) {
        require(tensor.shape.size() == 4 && tensor.shape[0] == q.shape[0] &&
                    q.shape[1] % tensor.shape[1] == 0,
                bad_param, "tensor ", tensor.uid, " is not [batch, head, position, feature]");
        require(size_of(tensor.element) == 2 && tensor.element == q.element &&
                    tensor.strides[3] == 1 && tensor.shape[3] % 8 == 0,
                CUDNN_STATUS_NOT_SUPPORTED, "tensor ", tensor.uid,
                " lacks rows of 8 elements of 16 bits");
    }
    require(k.shape[3] == q.shape[3] && v.shape[2] == k.shape[2] &&
                o.shape == std::vector{q.shape[0], q.shape[1], q.shape[2], v.shape[3]},
            bad_param, "the shapes of Q, K, V and O do not fit each other");
    require(scale.element == Element::f32 && scale.shape == std::vector<int64_t>(4, 1) &&
                scale.is_by_value,
            bad_param, "only a scale of one f32 on the host is simulated");
}

double AttentionOperation::operations() const {
    return 2.0 * q.shape[0] * q.shape[1] * q.shape[2] * k.shape[2] * (q.shape[3] + v.shape[3]);
}

void AttentionOperation::run(const std::map<int64_t, void*>& data, float factor) const {
    const auto array = [](const Tensor& tensor) {
        return StridedArray{tensor.element, tensor.shape, tensor.strides};
    };
    const auto read = [&](const Tensor& tensor) {
        return array(tensor).read<float>(data.at(tensor.uid));
    };
    const std::vector<float> queries = read(q), keys = read(k), values = read(v);
    const int64_t rows = q.shape[2], columns = k.shape[2];
    std::vector<float> output(array(o).count()), weights(rows * columns);
    for (int64_t head = 0; head < q.shape[0] * q.shape[1]; ++head) {
        const auto matrix = [&](const Tensor& tensor, const std::vector<float>& all,
                                bool transposed) {
            const int64_t own = head / (q.shape[1] / tensor.shape[1]);
            return Operand<float>{&all[own * tensor.shape[2] * tensor.shape[3]], tensor.shape[3],
                                  transposed};
        };
        gemm(rows, columns, q.shape[3], matrix(q, queries, false), matrix(k, keys, true),
             weights.data(), columns);
        for (auto row = weights.begin(); row != weights.end(); row += columns) {
            float peak = -INFINITY, total = 0;
            std::for_each(row, row + columns,
                          [&](float& x) { peak = std::max(peak, x *= factor); });
            std::for_each(row, row + columns, [&](float& x) { total += x = std::exp(x - peak); });
            std::for_each(row, row + columns, [&](float& x) { x /= total; });
        }
        gemm(rows, v.shape[3], columns, {weights.data(), columns, false}, matrix(v, values, false),
             &output[head * rows * v.shape[3]], v.shape[3]);
    }
    array(o).write(data.at(o.uid), output);
}

} // namespace sim::dnn
