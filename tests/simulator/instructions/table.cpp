#include "instructions/table.h"

#include "instructions/float_mode.h"

namespace ptx {

const std::pair<const char*, unsigned> roundings[4] = {{".rn", FloatMode::nearest},
                                                       {".rz", FloatMode::toward_zero},
                                                       {".rm", FloatMode::down},
                                                       {".rp", FloatMode::up}};

Semantics in_mode(unsigned mode, const Semantics& semantics) {
    if (mode == FloatMode::nearest)
        return semantics;
    const auto run = [mode, inner = semantics.run](Warp& warp, const Instruction& instruction) {
        const FloatMode scope(mode);
        inner(warp, instruction);
    };
    return {run, semantics.operand_count};
}

const Semantics& semantics_of(const std::string& spelling) {
    static const Table& table = *[] {
        Table* all = new Table;
        for (const auto add :
             {add_integer_arithmetic, add_bit_operations, add_real_arithmetic, add_comparisons,
              add_conversions, add_memory_accesses, add_synchronization, add_asynchronous_copies,
              add_matrix_products, add_printf, add_conditions})
            add(*all);
        return all;
    }();
    const auto found = table.find(spelling);
    if (found == table.end())
        throw Refusal("the instruction " + spelling + " is not simulated");
    return found->second;
}

} // namespace ptx
