// vprintf, the system call behind a kernel's printf.
#include "instructions/table.h"
#include "ptx/memory.h"

#include <cstdio>
#include <cstring>

namespace ptx {
namespace {

// The operands are the local addresses of the result, the format and the buffer of arguments.
void print(Warp& warp, const Instruction& instruction, unsigned lane) {
    const auto read = [&](auto value, u64 address) {
        std::memcpy(
            &value,
            warp.memory->locate(Space::generic, address, sizeof value, Access::read, warp, lane),
            sizeof value);
        return value;
    };
    const auto read_text = [&](u64 address) {
        std::string text;
        while (const char c = read(char{}, address++))
            text += c;
        return text;
    };
    const auto parameter = [&](size_t k) {
        return read(u64{}, window(Space::local) + warp.get<u64>(instruction.operands[k], lane));
    };
    // Each argument is aligned to its size.
    auto argument = [&, cursor = parameter(2)](auto type) mutable {
        cursor = (cursor + sizeof type - 1) / sizeof type * sizeof type + sizeof type;
        return read(type, cursor - sizeof type);
    };

    const std::string format = read_text(parameter(1));
    for (size_t at = 0; at < format.size(); ++at) {
        if (format[at] != '%' || format[++at] == '%') {
            std::putchar(format[at]);
            continue;
        }
        const size_t end = format.find_first_not_of("0123456789.+- #lh", at);
        const std::string field = format.substr(at - 1, end - at + 2);
        at = end;
        if (field.back() == 's')
            std::printf(field.c_str(), read_text(argument(u64{})).c_str());
        else if (std::strchr("aAeEfgG", field.back()))
            std::printf(field.c_str(), argument(f64{}));
        else if (field.find_first_of("lp") != std::string::npos)
            std::printf(field.c_str(), argument(u64{}));
        else
            std::printf(field.c_str(), argument(u32{}));
    }
    std::fflush(stdout);
}

} // namespace

void add_printf(Table& table) {
    const auto run = [](Warp& warp, const Instruction& instruction) {
        warp.memory->note_output();
        for_each_lane(warp.active, [&](unsigned lane) { print(warp, instruction, lane); });
    };
    table["vprintf"] = {run, 3};
}

} // namespace ptx
