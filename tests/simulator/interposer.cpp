// Preloaded by `run`: sends dlopen of NVIDIA's bare sonames to the stand-ins.
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

namespace {

using Dlopen = void* (*)(const char*, int) noexcept;

const char* const simulated[] = {"libcuda.so.1",     "libnvrtc.so.13",   "libcublasLt.so.13",
                                 "libcudnn.so.9",    "libcutensor.so.2", "libnvrtc.so.12",
                                 "libcublasLt.so.12"};
// These callers need far more of CUDA than the stand-ins have, so they see the machine as it is.
const char* const foreign_callers[] = {"libcu",    "libnv",  "libnccl",  "libonnxruntime",
                                       "libtorch", "libc10", "libcaffe2"};

char stand_ins[PATH_MAX];

__attribute__((constructor)) void locate_stand_ins() {
    Dl_info self;
    dladdr(stand_ins, &self);
    const int folder_length = static_cast<int>(basename(self.dli_fname) - self.dli_fname);
    snprintf(stand_ins, sizeof stand_ins, "%.*slibstand_ins.so", folder_length, self.dli_fname);
}

// Not inlined: a local whose address is taken would prevent the tail call below.
__attribute__((noinline)) bool is_foreign(const void* caller) {
    Dl_info library;
    if (!dladdr(caller, &library))
        return false;
    for (const char* prefix : foreign_callers)
        if (strncmp(basename(library.dli_fname), prefix, strlen(prefix)) == 0)
            return true;
    return false;
}

const char* redirect(const char* file, const void* caller) {
    for (const char* soname : simulated) {
        if (strcmp(basename(file), soname) != 0 || is_foreign(caller))
            continue;
        const char* missing = getenv("SIMULATOR_MISSING");
        if (missing && strstr(missing, soname))
            return "/hidden/by/SIMULATOR_MISSING";
        if (strcmp(file, soname) == 0)
            return stand_ins;
    }
    return file;
}

} // namespace

extern "C" __attribute__((visibility("default"))) void* dlopen(const char* file,
                                                               int mode) noexcept {
    const auto next = reinterpret_cast<Dlopen>(dlsym(RTLD_NEXT, "dlopen"));
    const char* target = file ? redirect(file, __builtin_return_address(0)) : nullptr;
    if (target == stand_ins)
        mode &= ~(RTLD_NOLOAD | RTLD_GLOBAL);
    // A tail call, because the loader takes RUNPATH and $ORIGIN from the return address.
    return next(target, mode);
}
