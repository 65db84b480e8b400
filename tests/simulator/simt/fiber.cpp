#include "simt/fiber.h"

#include <cstddef>
#include <sys/mman.h>

// Saves the registers that the System V x86-64 ABI has a callee preserve.
asm(R"(
    .pushsection .text
    .globl simt_switch_fiber
    .hidden simt_switch_fiber
    .type simt_switch_fiber, @function
simt_switch_fiber:
    .irp register, rbp, rbx, r12, r13, r14, r15
    push %\register
    .endr
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    .irp register, r15, r14, r13, r12, rbx, rbp
    pop %\register
    .endr
    ret
    .popsection
)");

namespace simt {

Fiber start_fiber(unsigned index, void (*entry)()) {
    // CUDA gives a thread at most 512 KB of local memory.
    constexpr size_t stack_bytes = 640 << 10, guard_bytes = 4096, saved_registers = 6;
    static char* stacks[1024];
    if (!stacks[index]) {
        stacks[index] = static_cast<char*>(mmap(nullptr, stack_bytes, PROT_READ | PROT_WRITE,
                                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0));
        mprotect(stacks[index], guard_bytes, PROT_NONE);
    }
    // Staggered, or the tops of all stacks would compete for the same cache sets.
    void** top = reinterpret_cast<void**>(stacks[index] + stack_bytes - index % 128 * 320);
    *--top = nullptr;
    *--top = reinterpret_cast<void*>(entry);
    return top - saved_registers;
}

} // namespace simt
