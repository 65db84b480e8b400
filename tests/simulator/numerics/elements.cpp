#include "numerics/elements.h"

#include "numerics/number_formats.h"

#include <functional>
#include <numeric>

namespace sim {
namespace {

template <class Real> Real load(Element element, const void* data, int64_t offset) {
    switch (element) {
    case Element::f16:
        return f16_to_f32(static_cast<const uint16_t*>(data)[offset]);
    case Element::bf16:
        return bf16_to_f32(static_cast<const uint16_t*>(data)[offset]);
    case Element::tf32:
        return bits_as<float>(f32_to_tf32(static_cast<const float*>(data)[offset]));
    case Element::f32:
        return static_cast<const float*>(data)[offset];
    default:
        return static_cast<const double*>(data)[offset];
    }
}

template <class Real> void store(Element element, void* data, int64_t offset, Real value) {
    if (element == Element::f16)
        static_cast<uint16_t*>(data)[offset] = f32_to_f16(value);
    else if (element == Element::bf16)
        static_cast<uint16_t*>(data)[offset] = f32_to_bf16(value);
    else if (element == Element::f64)
        static_cast<double*>(data)[offset] = value;
    else
        static_cast<float*>(data)[offset] = value;
}

template <class Visit>
void for_each_offset(const StridedArray& array, size_t axis, int64_t offset, const Visit& visit) {
    const int64_t extent = array.shape[axis], stride = array.strides[axis];
    if (axis + 1 == array.shape.size())
        for (int64_t i = 0; i < extent; ++i)
            visit(offset + i * stride);
    else
        for (int64_t i = 0; i < extent; ++i)
            for_each_offset(array, axis + 1, offset + i * stride, visit);
}

} // namespace

size_t size_of(Element element) {
    return element == Element::f64                               ? 8
           : element == Element::f16 || element == Element::bf16 ? 2
                                                                 : 4;
}

size_t StridedArray::count() const {
    return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies<>());
}

size_t StridedArray::span_bytes() const {
    size_t last = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis)
        last += (shape[axis] - 1) * strides[axis];
    return count() == 0 ? 0 : (last + 1) * size_of(element);
}

template <class Real> std::vector<Real> StridedArray::read(const void* data) const {
    std::vector<Real> values(count());
    Real* next = values.data();
    for_each_offset(*this, 0, 0,
                    [&](int64_t offset) { *next++ = load<Real>(element, data, offset); });
    return values;
}

template <class Real> void StridedArray::write(void* data, const std::vector<Real>& values) const {
    const Real* next = values.data();
    for_each_offset(*this, 0, 0, [&](int64_t offset) { store(element, data, offset, *next++); });
}

template std::vector<float> StridedArray::read(const void*) const;
template std::vector<double> StridedArray::read(const void*) const;
template void StridedArray::write(void*, const std::vector<float>&) const;
template void StridedArray::write(void*, const std::vector<double>&) const;

void round_to(Element element, std::vector<float>& values) {
    if (element == Element::f16)
        for (float& value : values)
            value = f16_to_f32(f32_to_f16(value));
    if (element == Element::bf16)
        for (float& value : values)
            value = bf16_to_f32(f32_to_bf16(value));
}

} // namespace sim
