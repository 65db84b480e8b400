// ld, st, atom, red and cvta.
#include "instructions/table.h"
#include "ptx/memory.h"

#include <algorithm>
#include <cstring>

namespace ptx {
namespace {

// The address of a `.const` variable has its window already, as that of a `.global` one has.
constexpr std::pair<const char*, Space> spaces[] = {
    {"", Space::generic},     {".global", Space::global},   {".shared", Space::shared},
    {".local", Space::local}, {".param", Space::parameter}, {".const", Space::global}};

char* locate(Warp& warp, const Instruction& instruction, size_t operand, unsigned lane, Space space,
             unsigned bytes, Access access) {
    const u64 address = warp.address(instruction.operands[operand], lane, instruction.offset);
    return warp.memory->locate(space, address, bytes, access, warp, lane);
}

template <class T> T element(const char* data, size_t k) {
    T value;
    std::memcpy(&value, data + k * sizeof(T), sizeof(T));
    return value;
}

template <class T> Semantics load(Space space, size_t count, Access access) {
    const auto run = [=](Warp& warp, const Instruction& instruction) {
        const auto data_of = [&](unsigned lane) {
            return locate(warp, instruction, count, lane, space, count * sizeof(T), access);
        };
        if (space == Space::parameter && instruction.operands[count].is_constant) {
            const char* data = data_of(0);
            for (size_t k = 0; k < count; ++k)
                warp.assign(instruction.operands[k],
                            [value = element<T>(data, k)](unsigned) { return value; });
            return;
        }
        for_each_lane(warp.active, [&](unsigned lane) {
            const char* data = data_of(lane);
            for (size_t k = 0; k < count; ++k)
                warp.set(instruction.operands[k], lane, element<T>(data, k));
        });
    };
    return {run, count + 1};
}

template <class T> Semantics store(Space space, size_t count) {
    const auto run = [=](Warp& warp, const Instruction& instruction) {
        for_each_lane(warp.active, [&](unsigned lane) {
            char* data =
                locate(warp, instruction, 0, lane, space, count * sizeof(T), Access::write);
            for (size_t k = 0; k < count; ++k) {
                const T value = warp.get<T>(instruction.operands[k + 1], lane);
                std::memcpy(data + k * sizeof(T), &value, sizeof(T));
            }
        });
    };
    return {run, count + 1};
}

template <class T> void add_loads_and_stores(Table& table, const std::string& type) {
    for (const size_t count : {1, 2, 4, 8}) {
        const std::string shape = (count == 1 ? "" : ".v" + std::to_string(count)) + type;
        for (const auto& [name, space] : spaces) {
            table["ld" + (name + shape)] = load<T>(space, count, Access::read);
            table["st" + (name + shape)] = store<T>(space, count);
        }
        table["ld.volatile.global" + shape] = load<T>(Space::global, count, Access::read);
        table["ld.global.nc" + shape] = load<T>(Space::global, count, Access::invariant_read);
    }
}

// `update` takes the old value and the instruction's one or two. `red` gives no result.
template <class T>
void define_atomic(Table& table, const std::string& operation, T (*update)(T, T, T)) {
    const size_t values = operation.rfind(".cas", 0) == 0 ? 2 : 1;
    for (const auto& [name, space] : spaces)
        for (const size_t results : {0, 1}) {
            const auto run = [=, space = space](Warp& warp, const Instruction& instruction) {
                for_each_lane(warp.active, [&](unsigned lane) {
                    char* data =
                        locate(warp, instruction, results, lane, space, sizeof(T), Access::atomic);
                    const T old = element<T>(data, 0);
                    const T next = update(old, warp.get<T>(instruction.operands[results + 1], lane),
                                          warp.get<T>(instruction.operands.back(), lane));
                    std::memcpy(data, &next, sizeof(T));
                    if (results)
                        warp.set(instruction.operands[0], lane, old);
                });
            };
            // NVRTC spells the default order and scope out for the later cards.
            for (const std::string order : {"", ".relaxed.gpu"})
                table[(results ? "atom" : "red") + order + name + operation] = {run, results + 1 +
                                                                                         values};
        }
}

// Only on integers: a sum of reals would depend on the order of threads.
template <class T> void add_atomics(Table& table) {
    const std::string type = suffix<T>(), bits = bits_suffix<T>();
    define_atomic<T>(table, ".add" + type, [](T old, T x, T) { return T(u64(old) + u64(x)); });
    define_atomic<T>(table, ".min" + type, [](T old, T x, T) { return std::min(old, x); });
    define_atomic<T>(table, ".max" + type, [](T old, T x, T) { return std::max(old, x); });
    if constexpr (std::is_unsigned_v<T>) {
        define_atomic<T>(table, ".and" + bits, [](T old, T x, T) { return old & x; });
        define_atomic<T>(table, ".or" + bits, [](T old, T x, T) { return old | x; });
        define_atomic<T>(table, ".xor" + bits, [](T old, T x, T) { return old ^ x; });
        define_atomic<T>(table, ".exch" + bits, [](T, T x, T) { return x; });
        define_atomic<T>(table, ".cas" + bits,
                         [](T old, T expected, T x) { return old == expected ? x : old; });
    }
}

} // namespace

void add_memory_accesses(Table& table) {
    for_types<s8, u8, s16, u16, s32, u32, s64, u64>([&](auto t) {
        using T = decltype(t);
        add_loads_and_stores<T>(table, suffix<T>());
        if constexpr (std::is_unsigned_v<T>)
            add_loads_and_stores<T>(table, bits_suffix<T>());
    });
    add_loads_and_stores<u32>(table, ".f32");
    add_loads_and_stores<u64>(table, ".f64");
    for_types<s32, u32, s64, u64>([&](auto t) { add_atomics<decltype(t)>(table); });

    for (const auto& [name, space] : spaces) {
        const u64 start = window(space);
        table["cvta" + std::string(name) + ".u64"] =
            lanewise([=](u64 address) { return address + start; });
        table["cvta.to" + std::string(name) + ".u64"] =
            lanewise([=](u64 address) { return address - start; });
    }
}

} // namespace ptx
