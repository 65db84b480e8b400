// Stack switching. swapcontext would make a system call for every switch.
#pragma once

namespace simt {

// A suspended stack.
using Fiber = void*;

// Prepares the `index`th of 1024 stacks to call `entry`, which must never return.
Fiber start_fiber(unsigned index, void (*entry)());

// Suspends the caller into `*from`, and resumes `to`.
extern "C" void simt_switch_fiber(Fiber* from, Fiber to);

} // namespace simt
