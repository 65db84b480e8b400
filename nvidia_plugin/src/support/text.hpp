#pragma once

#include <sstream>

namespace ov::nvidia_gpu {

template <class... Parts> std::string text(const Parts&... parts) {
    std::ostringstream stream;
    stream.imbue(std::locale::classic());
    (stream << ... << parts);
    return stream.str();
}

} // namespace ov::nvidia_gpu
