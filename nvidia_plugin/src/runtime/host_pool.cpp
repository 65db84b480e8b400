#include "runtime/host_pool.hpp"

#include <sys/mman.h>

namespace ov::nvidia_gpu {

constexpr size_t most_pinned_bytes = 512 << 20;

struct HostPool::Blocks {
    struct Block {
        size_t bytes;
        cuda::Owned<void*> memory;
        bool is_idle = false;
        std::shared_ptr<cuda::Owned<void*>> pin = {};
        size_t forks_when_pinned = 0;
    };

    size_t pinned_bytes() const {
        size_t total = 0;
        for (const auto& [start, block] : by_start)
            total += block.pin ? block.bytes : 0;
        return total;
    }

    void drop_idle() {
        for (auto entry = by_start.begin(); entry != by_start.end();)
            entry = entry->second.is_idle ? by_start.erase(entry) : std::next(entry);
    }

    void* take(size_t bytes) {
        const std::lock_guard lock(mutex);
        for (auto& [start, block] : by_start)
            if (block.is_idle && block.bytes >= bytes && block.bytes <= 2 * bytes) {
                block.is_idle = false;
                return block.memory.get();
            }
        // So that a tensor which grows a little moves back into its block.
        size_t size = large_tensor_bytes;
        while (size < bytes && size < most_pinned_bytes)
            size = (size + size / 4) >> 12 << 12;
        size = std::max(size, bytes);
        void* const start =
            mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (start == MAP_FAILED)
            throw std::bad_alloc();
        by_start.emplace(static_cast<char*>(start),
                         Block{size, {start, [size](void* own) { munmap(own, size); }}});
        return start;
    }

    void give_back(void* start) {
        const std::lock_guard lock(mutex);
        const auto entry = by_start.find(static_cast<char*>(start));
        // Only pinning is slow enough to be worth keeping.
        if (!(entry->second.is_idle = bool(entry->second.pin)))
            by_start.erase(entry);
    }

    std::mutex mutex;
    std::map<const char*, Block> by_start;
};

/// In a forked child the lock may belong to a thread that is gone, so nothing is freed.
struct HostPool::Allocator {
    std::shared_ptr<Blocks> blocks;

    void* allocate(size_t bytes, size_t alignment) {
        return bytes < large_tensor_bytes || cuda::is_forked()
                   ? ov::Allocator().allocate(bytes, alignment)
                   : blocks->take(bytes);
    }

    void deallocate(void* data, size_t bytes, size_t alignment) noexcept {
        if (!blocks_hold(data))
            ov::Allocator().deallocate(data, bytes, alignment);
        else if (!cuda::is_forked())
            blocks->give_back(data);
    }

    bool is_equal(const Allocator& other) const { return blocks == other.blocks; }

private:
    bool blocks_hold(void* data) const {
        if (cuda::is_forked())
            return true;
        const std::lock_guard lock(blocks->mutex);
        return blocks->by_start.count(static_cast<char*>(data));
    }
};

HostPool::HostPool(std::shared_ptr<const cuda::Device> device)
    : device_(std::move(device)), blocks_(std::make_shared<Blocks>()) {}

HostPool::~HostPool() {
    if (cuda::is_forked())
        return;
    const std::lock_guard lock(blocks_->mutex);
    blocks_->drop_idle();
    for (auto& [start, block] : blocks_->by_start)
        block.pin.reset();
}

ov::Allocator HostPool::allocator() const { return Allocator{blocks_}; }

bool HostPool::pin(const void* data, size_t bytes) {
    const char* const first = static_cast<const char*>(data);
    const std::lock_guard lock(blocks_->mutex);
    auto entry = blocks_->by_start.upper_bound(first);
    if (entry == blocks_->by_start.begin() ||
        (--entry, first + bytes > entry->first + entry->second.bytes))
        return false;
    Blocks::Block& block = entry->second;
    // Before Linux 5.9, a write after a fork moves a page, and the GPU would keep the old one.
    if (block.pin && block.forks_when_pinned != cuda::forks_so_far()) {
        cuda::synchronize_device();
        block.pin.reset();
    }
    if (!block.pin && blocks_->pinned_bytes() + block.bytes > most_pinned_bytes)
        blocks_->drop_idle();
    if (!block.pin && blocks_->pinned_bytes() + block.bytes <= most_pinned_bytes) {
        block.forks_when_pinned = cuda::forks_so_far();
        if (auto pin = cuda::pin(block.memory.get(), block.bytes))
            block.pin =
                cuda::owned_on(device_, std::make_unique<cuda::Owned<void*>>(std::move(pin)));
        // The driver may have kept it from children.
        madvise(block.memory.get(), block.bytes, MADV_DOFORK);
    }
    return bool(block.pin);
}

void HostPool::release_idle() {
    const std::lock_guard lock(blocks_->mutex);
    blocks_->drop_idle();
}

} // namespace ov::nvidia_gpu
