// The bytes of an exported model. docs/caching.md specifies them, and every later release must
// read what an earlier one wrote.
#pragma once

#include <functional>
#include <iosfwd>
#include <openvino/runtime/tensor.hpp>

namespace ov::nvidia_gpu {

/// The sections that come before the weights.
struct ExportTexts {
    std::string settings;
    std::string xml;
    std::string kernels;
};

struct Export {
    ExportTexts texts;
    /// Null if there are none.
    ov::Tensor weights;
};

using Writer = std::function<void(std::ostream&)>;

/// How many bytes `write` gives. They are not kept.
uint64_t written_size(const Writer& write);

/// The weights go straight to the stream, which need not be able to seek.
void write_export(std::ostream& stream, const ExportTexts& texts, uint64_t weight_bytes,
                  const Writer& write_weights);

/// Reads no byte past the export's end, and throws unless all of it is intact.
Export read_export(std::istream& stream);
/// The weights share the memory of `bytes`.
Export read_export(const ov::Tensor& bytes);

} // namespace ov::nvidia_gpu
