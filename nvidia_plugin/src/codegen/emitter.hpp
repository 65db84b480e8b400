// Writes the statements that compute a node at given coordinates, for the few neighbouring
// elements that one thread takes.
#pragma once

#include "codegen/index_printer.hpp"
#include "ir/storage.hpp"
#include "schedule/fusion.hpp"

namespace ov::nvidia_gpu {

/// A variable or literal. One that varies is an array over the thread's elements.
struct Register {
    std::string name;
    bool varies = false;
    std::string in_element() const { return varies ? name + "[element]" : name; }
};

class Emitter {
public:
    Emitter(const Step& step, const Storage& storage, int width);

    Register value(Value v, const Coordinates& at);
    void store(Value output, const Coordinates& at, const Register& data);
    /// Declares the accumulator of a reduction.
    Register start_reduction(Value v, bool varies);
    /// Folds `term` in. With `across_elements`, every element goes into the one accumulator.
    void accumulate(Value v, const Register& total, const Register& term, bool across_elements);
    /// The register then stands for `v` everywhere.
    void give(Value v, const Register& data) { given_[v] = data; }
    /// The same at these coordinates, until the block ends.
    void give(Value v, const Coordinates& at, const Register& data) {
        scopes_.back()[{v->id, at}] = data;
    }
    /// From here on, a dynamic extent is taken not to broadcast, which keeps positions simple.
    void assume_no_broadcast() { assumes_no_broadcast_ = true; }
    /// The conditions on shapes under which the code is right.
    const std::vector<Expr>& assumptions() const { return assumptions_; }

    /// `reader` stands for computing `v`.
    void give_by_position(Value v, std::function<Register(const Coordinates&)> reader) {
        readers_[v] = std::move(reader);
    }
    /// The name of a `Pack` of `data`, in the type that `v` has in memory.
    std::string pack(Value v, const Register& data);
    /// The name of the address of a value in memory.
    std::string pointer(Value v);
    /// The address of one of its elements.
    std::string address(Value v, const Expr& position);

    bool checks_range() const { return checks_range_; }

    void line(const std::string& statement);
    /// What is computed in a block is forgotten after it.
    void block(const std::string& head, const std::function<void()>& body);

    /// Runs `body` once, or in a loop over the elements, where all values are scalars.
    void each_element(bool needed, const std::function<void()>& body);
    Register declare(const std::string& type, bool varies);
    void assign(const Register& target, const std::string& expression);
    Register define(const std::string& type, const std::string& expression, bool varies);
    /// An index that is computed once, under a name.
    Expr named(const std::string& name, const std::string& value, const Expr& extent);

    IndexPrinter index;
    const Expr element;
    const std::string& code() const { return code_; }
    /// The values whose addresses are the kernel's first parameters, p0, p1, ….
    const Values& buffers() const { return buffers_; }

private:
    using Key = std::pair<size_t, Coordinates>;

    Register compute(Value v, const Coordinates& at);
    Register load(Value v, const Coordinates& at);
    /// `number`, an element of `v`. If `v` may overflow, a non-finite one sets `overflowed`.
    std::string checked(Value v, const std::string& number);
    /// `data` in the type that `v` has in memory.
    std::string narrowed(Value v, const Register& data);
    Register map(Value v, const Coordinates& at);
    Register piecewise(Value v, const Piecewise& op, const Coordinates& at);
    Register gather(Value v, const Gather& op, const Coordinates& at);
    Register serial_reduction(Value v, const Reduce& op, Coordinates at);

    bool varies(const Expr& e) const { return !in_one_element_ && index.varies(e); }
    bool varies(const Coordinates& at) const;
    /// The position of element 0, if the elements lie side by side in an aligned pack.
    std::optional<Expr> pack_position(const Expr& position) const;
    Coordinates coordinates_of(Value view);
    Expr equal_extent(Expr extent) const;

    const Step& step_;
    const Storage& storage_;
    const int width_;
    std::string code_;
    Values buffers_;
    ValueMap<int64_t> slice_starts_;
    std::vector<std::map<Key, Register>> scopes_{1};
    ValueMap<Register> given_;
    ValueMap<std::function<Register(const Coordinates&)>> readers_;
    bool assumes_no_broadcast_ = false;
    std::vector<Expr> assumptions_;
    std::map<Expr, Expr> equal_extents_;
    bool in_one_element_ = false;
    bool checks_range_ = false;
    int registers_ = 0;
};

} // namespace ov::nvidia_gpu
