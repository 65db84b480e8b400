// What goes into the sections of an export, and what an import makes of them.
#pragma once

#include <openvino/core/model.hpp>

#include "plugin/config.hpp"
#include "plugin/export/format.hpp"
#include "runtime/jit/kernel_set.hpp"

namespace ov::nvidia_gpu {

/// All that a compiled model is made from.
struct SavedModel {
    std::shared_ptr<const ov::Model> model;
    Config config;
    /// Machine code that need not be compiled again.
    std::vector<Binary> binaries = {};
    /// What need not be raced again, as `Choices::line` gives it.
    std::string choices = {};
};

/// Machine code serves only where this text is the same: it names the GPU's kind and our release.
std::string kernel_target(const cuda::Device& device);

void save(std::ostream& stream, const SavedModel& saved, const cuda::Device& device);

/// `config` includes `given`, the caller's own properties, which override those of the export.
SavedModel restore(const Export& exported, const Config& config, const ov::AnyMap& given,
                   const cuda::Device& device);

} // namespace ov::nvidia_gpu
