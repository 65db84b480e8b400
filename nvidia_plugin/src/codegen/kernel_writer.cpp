#include "codegen/kernel_writer.hpp"

namespace ov::nvidia_gpu {

KernelWriter::KernelWriter(const Step& step, const Storage& storage, const DeviceScalars& scalars,
                           bool index_in_64_bits)
    : step_(step), storage_(storage), scalars_(scalars), index_bits_(index_in_64_bits ? 64 : 32) {}

std::string KernelWriter::section(const Step& step, int width,
                                  const std::function<void(Emitter&)>& emit) {
    Emitter emitter(step, storage_, width);
    emit(emitter);
    std::string code = "{\n";
    for (size_t k = 0; k < emitter.buffers().size(); ++k)
        code += text("    const auto p", k, " = ", tensor(emitter.buffers()[k]), ";\n");
    for (size_t k = 0; k < emitter.index.arguments().size(); ++k) {
        const Expr& value = emitter.index.arguments()[k];
        code +=
            text("    const i64 n", k, " = ", argument(value, scalars_.on_device(value)), ";\n");
    }
    kernel_.assumptions = join(kernel_.assumptions, emitter.assumptions());
    kernel_.checks_range |= emitter.checks_range();
    if (!emitter.checks_range())
        return code + emitter.code() + "    }";
    return code + "    bool overflowed = false;\n" + emitter.code() +
           "    report_overflow(overflowed, flag);\n    }";
}

std::string KernelWriter::number(const Expr& value) {
    return value.is_constant() ? text(value.constant_term()) : argument(value, false);
}

void KernelWriter::run_in_passes(const Expr& passes, const Expr& workspace_bytes) {
    kernel_.passes = passes;
    kernel_.workspace_bytes = workspace_bytes;
}

std::string KernelWriter::argument(const Expr& value, bool on_device) {
    kernel_.numbers.push_back({value, on_device});
    return text(on_device ? "*" : "", "number", kernel_.numbers.size() - 1);
}

FusedKernel KernelWriter::finish(KernelSource source, const Expr& blocks) {
    source.body = text("    using index_t = u", index_bits_, ";\n",
                       "    using signed_t [[maybe_unused]] = i", index_bits_, ";\n", source.body);
    // With `__restrict__`, ptxas may move a load to before the wait for earlier kernels.
    for (size_t k = 0; k < kernel_.buffers.size(); ++k) {
        const Value v = kernel_.buffers[k];
        const bool is_read = step_.inputs.count(v);
        source.parameters +=
            text(k ? ", " : "", is_read ? "const " : "", memory_type(storage_.of(v)),
                 is_read && v->constant ? "* __restrict__ tensor" : "* tensor", k);
    }
    for (size_t k = 0; k < kernel_.numbers.size(); ++k)
        source.parameters +=
            text(kernel_.numbers[k].on_device ? ", const i64* number" : ", i64 number", k);
    source.parameters += kernel_.checks_range ? ", u32* flag" : "";
    source.parameters += kernel_.passes != 1 ? ", char* workspace, i64 pass" : "";
    kernel_.source = std::move(source);
    kernel_.blocks = blocks;
    return kernel_;
}

void store_all(Emitter& emitter, const Values& outputs, const Coordinates& at,
               const std::string& guard) {
    const auto results = each(outputs, [&](Value output) { return emitter.value(output, at); });
    emitter.block(guard, [&] {
        for (size_t k = 0; k < results.size(); ++k)
            emitter.store(outputs[k], at, results[k]);
    });
}

} // namespace ov::nvidia_gpu
