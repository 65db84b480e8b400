#include "nvrtc/translate.h"

#include "core/call.h"

#include <regex>

namespace sim {
namespace {

// The text between the parenthesis at `position` and its partner. Moves `position` past them.
std::string take_parenthesized(const std::string& source, size_t& position) {
    const size_t begin = ++position;
    for (int depth = 1; depth > 0 && position < source.size(); ++position)
        depth += (source[position] == '(') - (source[position] == ')');
    return source.substr(begin, position - 1 - begin);
}

std::string on_one_line(const std::string& code) {
    static const auto& breaks = *new std::regex(R"(\\\n|(//.*)?\n)");
    return std::regex_replace(code, breaks, " ");
}

bool match_at(const std::string& source, size_t position, const std::regex& pattern,
              std::smatch& match) {
    return std::regex_search(source.begin() + position, source.end(), match, pattern,
                             std::regex_constants::match_continuous);
}

// Declares and exports the kernel whose head starts at `position`, and moves to its name.
std::string export_kernel(const std::string& source, size_t& position) {
    static const auto& head = *new std::regex(
        R"(extern[\s\\]+"C"[\s\\]+__global__[\s\\]+void[\s\\]+(__launch_bounds__)?)");
    static const auto& name = *new std::regex(R"([\s\\]*([\w#]+)\s*(?=\())");
    std::smatch match;
    if (!match_at(source, position, head, match))
        return "";
    const std::string line_breaks = std::regex_replace(match.str(), std::regex(R"([^\n\\])"), "");
    size_t cursor = position + match.length();
    const std::string bounds = match[1].matched ? take_parenthesized(source, cursor) : "1024";
    if (!match_at(source, cursor, name, match))
        return "";
    position = cursor;
    cursor += match.length();
    return text("static void ", match[1], '(', on_one_line(take_parenthesized(source, cursor)),
                "); SIMT_EXPORT(", match[1], ", ", bounds, ") static void ", line_breaks);
}

void replace_all(std::string& source, const std::string& from, const std::string& to) {
    for (size_t at = 0; (at = source.find(from, at)) != std::string::npos; at += to.size())
        source.replace(at, from.size(), to);
}

} // namespace

std::string translate(const std::string& source, int& kernels) {
    std::string result;
    size_t copied = 0;
    for (size_t at = 0; (at = source.find("extern", at)) != std::string::npos; ++at) {
        const size_t head = at;
        if (const std::string exported = export_kernel(source, at); !exported.empty()) {
            result += source.substr(copied, head - copied) + exported;
            copied = at;
            ++kernels;
        }
    }
    result += source.substr(copied);
    // `__shared__` becomes `static`, which may not be repeated or followed by `alignas`.
    replace_all(result, "static __shared__", "__shared__");
    replace_all(result, "__shared__ alignas(", "__shared__ __align__(");
    return result;
}

} // namespace sim
