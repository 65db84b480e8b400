#include "driver/allocation.h"

#include "core/controls.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <memory>
#include <set>
#include <sys/mman.h>

namespace sim {
namespace {

constexpr size_t page_bytes = 4096;
constexpr size_t alignment = 256;
constexpr size_t guard_bytes = 1 << 20;
constexpr size_t chunk_bytes = 2 << 20;
constexpr size_t remembered_frees = 256;
constexpr int anonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

struct Heap {
    std::map<const char*, std::unique_ptr<Allocation>> by_address;
    std::deque<const char*> freed;
    std::set<Allocation*> opened;
};

Heap& heap() { return immortal<Heap>(); }

size_t round_up(size_t value, size_t step) { return (value + step - 1) / step * step; }

bool is_poison(const char* begin, const char* end) {
    return std::all_of(begin, end, [](unsigned char byte) { return byte == poison; });
}

int64_t& live_bytes(Allocation::Kind kind) {
    return counter(kind == Allocation::Kind::device ? "live_device_bytes" : "live_pinned_bytes");
}

} // namespace

Allocation::Allocation(Kind kind, size_t size, Context& context)
    : kind(kind), size(size), context(context), pages_size_(round_up(size, page_bytes)) {
    void* mapping = mmap(nullptr, pages_size_ + 2 * guard_bytes, PROT_NONE, anonymous, -1, 0);
    if (mapping == MAP_FAILED)
        throw Failure<CUresult>{CUDA_ERROR_OUT_OF_MEMORY};
    pages_ = static_cast<char*>(mapping) + guard_bytes;
    data_ = pages_end() - round_up(size, alignment);
    poisoned_chunks_.resize(round_up(pages_size_, chunk_bytes) / chunk_bytes);
    open_chunks_ = poisoned_chunks_;
    if (kind == Kind::pinned) {
        // The host's accesses cannot be trapped, so only the ends of a large buffer are poisoned.
        mprotect(pages_, pages_size_, PROT_READ | PROT_WRITE);
        std::memset(pages_, poison, std::min(pages_size_, 32 * chunk_bytes));
        std::memset(pages_end() - page_bytes, poison, page_bytes);
    }
}

Allocation::~Allocation() { munmap(pages_ - guard_bytes, pages_size_ + 2 * guard_bytes); }

bool Allocation::holds(const void* address, size_t bytes) const {
    const size_t offset = static_cast<const char*>(address) - data_;
    return !freed_ && offset <= size && bytes <= size - offset;
}

bool Allocation::surrounds(const void* address) const {
    return address >= pages_ - guard_bytes && address < pages_end() + guard_bytes;
}

std::string Allocation::locate(const void* address) const {
    return text("offset ", static_cast<const char*>(address) - data_, " of a ",
                freed_ ? "freed " : "", kind == Kind::device ? "device" : "pinned",
                " allocation of ", size, " bytes");
}

void Allocation::open(const void* address, size_t bytes) {
    const size_t offset = static_cast<const char*>(address) - pages_;
    for (size_t chunk = offset / chunk_bytes; chunk * chunk_bytes < offset + bytes; ++chunk) {
        if (open_chunks_[chunk])
            continue;
        char* begin = pages_ + chunk * chunk_bytes;
        const size_t length = std::min<size_t>(chunk_bytes, pages_end() - begin);
        mprotect(begin, length, PROT_READ | PROT_WRITE);
        if (!poisoned_chunks_[chunk])
            std::memset(begin, poison, length);
        open_chunks_[chunk] = poisoned_chunks_[chunk] = true;
    }
}

void Allocation::close() {
    mprotect(pages_, pages_size_, PROT_NONE);
    open_chunks_.assign(open_chunks_.size(), false);
}

bool Allocation::has_intact_margins() const {
    return is_poison(pages_, data_) && is_poison(data_ + size, pages_end());
}

void Allocation::free() {
    mmap(pages_, pages_size_, PROT_NONE, anonymous | MAP_FIXED, -1, 0);
    freed_ = true;
}

Allocation& allocate(Allocation::Kind kind, size_t size) {
    Context& context = current_context();
    const bool on_device = kind == Allocation::Kind::device;
    if (size > card().memory_bytes - (on_device ? context.allocated_bytes : 0))
        throw Failure<CUresult>{CUDA_ERROR_OUT_OF_MEMORY};
    auto allocation = std::make_unique<Allocation>(kind, size, context);
    context.allocated_bytes += on_device ? size : 0;
    live_bytes(kind) += size;
    ++counter(on_device ? "device_allocations" : "pinned_allocations");
    const char* address = allocation->data();
    return *(heap().by_address[address] = std::move(allocation));
}

void release(Allocation::Kind kind, const void* address) {
    current_context();
    Allocation* allocation = find_allocation(address);
    require(allocation && allocation->data() == address && allocation->kind == kind &&
                !allocation->freed(),
            CUDA_ERROR_INVALID_VALUE, address, " is not the start of a live allocation");
    if (kind == Allocation::Kind::device)
        allocation->context.allocated_bytes -= allocation->size;
    if (kind == Allocation::Kind::pinned && !allocation->has_intact_margins())
        report_violation(text("something wrote just outside these ", allocation->size, " bytes"));
    live_bytes(kind) -= allocation->size;
    allocation->free();
    heap().freed.push_back(allocation->data());
    if (heap().freed.size() > remembered_frees) {
        heap().by_address.erase(heap().freed.front());
        heap().freed.pop_front();
    }
}

Allocation* find_allocation(const void* address) {
    const auto& all = heap().by_address;
    auto found = all.upper_bound(static_cast<const char*>(address));
    if (found != all.end() && found->second->surrounds(address))
        return found->second.get();
    if (found != all.begin() && (--found)->second->surrounds(address))
        return found->second.get();
    return nullptr;
}

void require_device_range(const void* address, size_t bytes, const char* what) {
    const Allocation* allocation = find_allocation(address);
    require(allocation && allocation->kind == Allocation::Kind::device, CUDA_ERROR_INVALID_VALUE,
            what, " (", address, ") is not device memory");
    if (!allocation->holds(address, bytes))
        violate(CUDA_ERROR_INVALID_VALUE, what, " takes ", bytes, " bytes at ",
                allocation->locate(address));
    require(&allocation->context == &current_context(), CUDA_ERROR_INVALID_VALUE, what,
            " is on another GPU");
}

bool open_for_device(const void* address, size_t bytes) {
    Allocation* allocation = find_allocation(address);
    if (!allocation || !allocation->holds(address, bytes))
        return false;
    if (allocation->kind == Allocation::Kind::device) {
        allocation->open(address, bytes);
        heap().opened.insert(allocation);
    }
    return true;
}

void close_device_memory() {
    for (Allocation* allocation : heap().opened)
        allocation->close();
    heap().opened.clear();
}

} // namespace sim
