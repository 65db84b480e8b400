// Moves the libraries' operands between their stored types and the type of the arithmetic.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace sim {

// tf32 is stored as f32, and rounded when it is read.
enum class Element { f16, bf16, tf32, f32, f64 };

size_t size_of(Element element);

// Elements in memory. Reading and writing visit the last axis fastest.
struct StridedArray {
    Element element;
    std::vector<int64_t> shape;
    std::vector<int64_t> strides;

    size_t count() const;
    // From the first element to the end of the last.
    size_t span_bytes() const;

    template <class Real> std::vector<Real> read(const void* data) const;
    template <class Real> void write(void* data, const std::vector<Real>& values) const;
};

// Rounds each value as storing it would.
void round_to(Element element, std::vector<float>& values);

} // namespace sim
