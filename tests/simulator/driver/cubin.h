// The stand-in NVRTC's CUBIN: a mark, and then the real NVRTC's PTX with a closing zero.
#pragma once

#include <string_view>

namespace sim {

// Holds a zero, so that a client which takes a CUBIN for a C string fails.
constexpr std::string_view cubin_mark{"\x7fSIM\0PTX", 8};

} // namespace sim
