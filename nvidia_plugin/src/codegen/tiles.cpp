#include "codegen/tiles.hpp"

namespace ov::nvidia_gpu {
namespace {

/// One side of a transposition: the block's threads take the packs of its tile in one order.
void emit_tile(Emitter& emitter, const Step& step, const Schedule& schedule, bool stages) {
    const Transposition& tile = schedule.transposition;
    const Dims& dims = step.root.dims();
    const Dims parts[] = {part(dims, 0, tile.across_axis),
                          part(dims, tile.across_axis, tile.along_axis),
                          part(dims, tile.along_axis)};
    const Expr tiles_across = ceil_div(count(parts[1]), tile.across),
               tiles_along = ceil_div(count(parts[2]), tile.along);
    const auto print = [&](const Expr& e) { return emitter.index.print(e); };
    emitter.line(text("if (block >= ", print(schedule.blocks), ") return;"));
    const Expr batch = emitter.named("batch", text("block / ", print(tiles_across * tiles_along)),
                                     count(parts[0]));
    emitter.named("tile1", text("block / ", print(tiles_along), " % ", print(tiles_across)), 1);
    emitter.named("tile2", text("block % ", print(tiles_along)), 1);

    const size_t inner = stages ? 1 : 2;
    const int width = stages ? tile.across_width : schedule.width;
    const int extents[] = {1, tile.across / (stages ? width : 1),
                           tile.along / (stages ? 1 : width)};
    const int packs = extents[1] * extents[2],
              turns = (packs + schedule.threads - 1) / schedule.threads;
    emitter.line("#pragma unroll 4");
    emitter.block(text("for (u32 turn = 0; turn < ", turns, "; ++turn) "), [&] {
        emitter.line(text("const u32 own = turn * ", schedule.threads, " + threadIdx.x;"));
        // Places outside the tensor repeat its last, so that no load waits for a branch.
        Coordinates at = unflatten(batch, parts[0]);
        std::string is_inside = text("own < ", packs), cell[3];
        for (const size_t k : {1, 2}) {
            const std::string within_tile =
                text("(own", k == inner ? " % " : " / ", extents[inner], ")");
            const std::string wanted = text("tile", k, " * ", extents[k], " + ", within_tile);
            const Expr limit = count(parts[k]) / (k == inner ? width : 1);
            const Expr place = emitter.named(
                text("place", k), text("minimum<index_t>(", wanted, ", ", print(limit - 1), ")"),
                limit);
            at =
                join(at, unflatten(k == inner ? place * width + emitter.element : place, parts[k]));
            is_inside += text(" && ", wanted, " == place", k);
            cell[k] = k == inner && width > 1 ? text(within_tile, " * ", width, " + element")
                                              : within_tile;
        }
        const auto over_staged =
            [&](const std::function<void(Value, const Coordinates&, const std::string&)>& body) {
                for (size_t k = 0; k < tile.staged.size(); ++k) {
                    Coordinates site = at;
                    for (Value view : tile.staged[k].views)
                        site = substitute(view.as<View>()->at, site);
                    body(tile.staged[k].value, site,
                         text("staged", k, "[", cell[2], "][", cell[1], "]"));
                }
            };
        if (stages)
            return over_staged([&](Value v, const Coordinates& site, const std::string& place) {
                const Register data = emitter.value(v, site);
                emitter.each_element(true, [&] {
                    emitter.line(
                        text("if (own < ", packs, ") ", place, " = ", data.in_element(), ";"));
                });
            });
        emitter.block("if (" + is_inside + ") ", [&] {
            over_staged([&](Value v, const Coordinates& site, const std::string& place) {
                emitter.give(v, site, emitter.define(register_type(v.type()), place, width > 1));
            });
            store_all(emitter, join({step.root}, step.side_outputs), at);
        });
    });
}

} // namespace

std::string tiles(KernelWriter& writer, const Step& step, const Schedule& schedule) {
    const Transposition& tile = schedule.transposition;
    std::string code = "{\n";
    // An odd pitch spreads a column over the banks.
    for (size_t k = 0; k < tile.staged.size(); ++k)
        code += text("    __shared__ ", register_type(tile.staged[k].value.type()), " staged", k,
                     "[", tile.along, "][", tile.across | 1, "];\n");
    code += "    " + writer.section(step, tile.across_width, [&](Emitter& emitter) {
        emit_tile(emitter, step, schedule, true);
    });
    code += "\n    __syncthreads();\n";
    code += "    " + writer.section(step, schedule.width, [&](Emitter& emitter) {
        emit_tile(emitter, step, schedule, false);
    });
    return code + "\n    }";
}

} // namespace ov::nvidia_gpu
