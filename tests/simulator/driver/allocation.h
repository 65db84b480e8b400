// Device and pinned memory.
//
// Device memory is mapped without access. Device work opens the chunks that it touches, which
// poisons them the first time, and they close when the work ends. So the host cannot read it,
// and a large allocation costs nothing until it is used.
#pragma once

#include "driver/context.h"

namespace sim {

// Reads as NaN in every floating-point type, and as -1 in every signed one.
constexpr unsigned char poison = 0xff;

class Allocation {
public:
    enum class Kind { device, pinned };

    Allocation(Kind kind, size_t size, Context& context);
    Allocation(const Allocation&) = delete;
    ~Allocation();

    const Kind kind;
    const size_t size;
    Context& context;

    char* data() const { return data_; }
    bool freed() const { return freed_; }
    bool holds(const void* address, size_t bytes) const;
    // Whether the address is in the allocation or the guards around it.
    bool surrounds(const void* address) const;
    // Where an address lies, for a message.
    std::string locate(const void* address) const;

    void open(const void* address, size_t bytes);
    void close();
    // For pinned memory: whether the host left the bytes between the data and the guards alone.
    bool has_intact_margins() const;
    // Gives the memory back and keeps the addresses, so that a later use faults.
    void free();

private:
    char* pages_end() const { return pages_ + pages_size_; }

    size_t pages_size_;
    char* pages_;
    char* data_;
    bool freed_ = false;
    std::vector<bool> poisoned_chunks_;
    std::vector<bool> open_chunks_;
};

Allocation& allocate(Allocation::Kind kind, size_t size);
void release(Allocation::Kind kind, const void* address);

// The live or lately freed allocation that surrounds the address, or null.
Allocation* find_allocation(const void* address);

// Requires that the range lies in one live device allocation of the current context.
void require_device_range(const void* address, size_t bytes, const char* what);

// Lets the running device work use a range. Returns false if no live allocation holds it.
bool open_for_device(const void* address, size_t bytes);

// Closes what device work opened.
void close_device_memory();

} // namespace sim
