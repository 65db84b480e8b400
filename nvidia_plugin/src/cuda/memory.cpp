#include "cuda/memory.hpp"

#include <atomic>
#include <map>
#include <set>
#include <utility>

#include "cuda/driver.hpp"
#include "support/text.hpp"

namespace ov::nvidia_gpu::cuda {

struct MemoryUse {
    /// By place.
    std::atomic<size_t> bytes[2] = {};
    std::atomic<size_t> lasting = 0;
};

namespace {

template <class T> struct Locked {
    std::mutex mutex;
    T value;
};

/// Never destroyed, since other threads may still be running at exit.
template <class T> Locked<T>& process_wide() {
    static auto* const instance = new Locked<T>;
    return *instance;
}

using Accounts = std::set<const MemoryAccount*>;
thread_local const MemoryAccount* current_account = nullptr;

MemoryUse& use_of(int gpu) {
    auto& uses = process_wide<std::map<int, MemoryUse>>();
    const std::lock_guard lock(uses.mutex);
    return uses.value[gpu];
}

/// Counts bytes for the current GPU and account, for as long as it lives.
class Charge {
public:
    Charge(Buffer::Place place, size_t bytes, bool is_lasting = false)
        : place_(place), bytes_(bytes), lasting_(is_lasting ? bytes : 0),
          gpu_(use_of(ContextScope::current_gpu())),
          model_(current_account ? current_account->use : std::make_shared<MemoryUse>()),
          model_total_(model_->bytes[place] += bytes) {
        gpu_.bytes[place] += bytes;
        gpu_.lasting += lasting_;
        model_->lasting += lasting_;
    }
    Charge(const Charge&) = delete;
    ~Charge() {
        gpu_.bytes[place_] -= bytes_;
        model_->bytes[place_] -= bytes_;
        gpu_.lasting -= lasting_;
        model_->lasting -= lasting_;
    }

    bool exceeds_limit() const {
        return place_ == Buffer::OnDevice && current_account && current_account->limit != 0 &&
               model_total_ > current_account->limit;
    }

private:
    const Buffer::Place place_;
    const size_t bytes_, lasting_;
    MemoryUse& gpu_;
    const std::shared_ptr<MemoryUse> model_;
    const size_t model_total_;
};

struct Attempt {
    Owned<void*> memory;
    bool over_limit = false;
};

const char* allocator(Buffer::Place place) {
    return place == Buffer::Pinned ? "cuMemHostAlloc" : "cuMemAlloc";
}

/// Gives no memory where there is too little.
Attempt allocate(Buffer::Place place, size_t bytes, bool is_lasting) {
    const auto charge = std::make_shared<Charge>(place, bytes, is_lasting);
    if (charge->exceeds_limit())
        return {nullptr, true};
    void* host = nullptr;
    CUdeviceptr address = 0;
    const CUresult status = place == Buffer::Pinned ? CUDA_FUNCTION(cuMemHostAlloc)(&host, bytes, 0)
                                                    : CUDA_FUNCTION(cuMemAlloc)(&address, bytes);
    if (status == CUDA_ERROR_OUT_OF_MEMORY)
        return {};
    check(status, allocator(place));
    if (place == Buffer::Pinned)
        return {{host, [charge](void* p) { CUDA_FUNCTION(cuMemFreeHost)(p); }}};
    return {{reinterpret_cast<void*>(address),
             [charge](void* p) { CUDA_FUNCTION(cuMemFree)(reinterpret_cast<CUdeviceptr>(p)); }}};
}

/// Whether so many bytes would fit, were all streams to free their memory.
bool could_fit(Buffer::Place place, size_t bytes, bool over_limit) {
    if (over_limit)
        return bytes + current_account->use->lasting <= current_account->limit;
    if (place == Buffer::Pinned)
        return true;
    size_t free = 0, total = 0;
    CUDA_CALL(cuMemGetInfo, &free, &total);
    const MemoryUse& ours = use_of(ContextScope::current_gpu());
    return bytes + ours.lasting <= free + ours.bytes[place];
}

std::string shortage(Buffer::Place place, size_t bytes, bool over_limit) {
    if (over_limit)
        return text("Out of memory: ", bytes, " bytes are wanted, and the model holds ",
                    current_account->in_use(place), " of the ", current_account->limit,
                    " that NVIDIA_MEMORY_LIMIT allows.");
    const size_t ours = memory_in_use(ContextScope::current_gpu(), place);
    if (place == Buffer::Pinned)
        return text("Out of pinned host memory in ", allocator(place), ": ", bytes,
                    " bytes are wanted, and the plugin holds ", ours, ".");
    size_t free = 0, total = 0;
    CUDA_CALL(cuMemGetInfo, &free, &total);
    return text("Out of memory in ", allocator(place), ": ", bytes, " bytes are wanted, and ", free,
                " of the GPU's ", total, " are free. The plugin holds ", ours, ".");
}

} // namespace

void Buffer::reserve(size_t bytes) {
    if (!lacks(bytes))
        return;
    // Headroom after the first growth, so that ever larger shapes move the memory only rarely.
    size_t wanted = size_ ? bytes + bytes / 5 : bytes;
    // Assigned, not reset, since the deleter holds the charge.
    memory_ = Owned<void*>();
    size_ = 0;
    Attempt attempt = allocate(place_, wanted, is_lasting_);
    if (!attempt.memory && wanted != bytes)
        attempt = allocate(place_, wanted = bytes, is_lasting_);
    if (!attempt.memory && could_fit(place_, bytes, attempt.over_limit)) {
        if (attempt.over_limit)
            current_account->release_idle();
        else
            release_idle_memory();
        attempt = allocate(place_, bytes, is_lasting_);
    }
    if (!attempt.memory)
        throw OutOfMemory(shortage(place_, bytes, attempt.over_limit));
    memory_ = std::move(attempt.memory);
    size_ = wanted;
}

bool Buffer::try_reserve(size_t bytes) {
    if (lacks(bytes)) {
        memory_ = Owned<void*>();
        size_ = 0;
        memory_ = allocate(place_, bytes, is_lasting_).memory;
        size_ = memory_ ? bytes : 0;
    }
    return !lacks(bytes);
}

Owned<void*> pin(void* data, size_t bytes) {
    const auto charge = std::make_shared<Charge>(Buffer::Pinned, bytes);
    const CUresult status = CUDA_FUNCTION(cuMemHostRegister)(data, bytes, 0);
    note_if_sticky(status, "cuMemHostRegister");
    if (status != CUDA_SUCCESS)
        return {};
    return {data, [charge](void* p) { CUDA_FUNCTION(cuMemHostUnregister)(p); }};
}

size_t memory_in_use(int gpu, Buffer::Place place) { return use_of(gpu).bytes[place]; }

void release_idle_memory() {
    auto& accounts = process_wide<Accounts>();
    const std::lock_guard lock(accounts.mutex);
    for (const MemoryAccount* account : accounts.value)
        if (account->gpu == ContextScope::current_gpu())
            account->release_idle();
}

MemoryAccount::MemoryAccount(int gpu, size_t limit, std::function<void()> release_idle)
    : gpu(gpu), limit(limit), release_idle(std::move(release_idle)),
      use(std::make_shared<MemoryUse>()) {
    auto& accounts = process_wide<Accounts>();
    const std::lock_guard lock(accounts.mutex);
    accounts.value.insert(this);
}

MemoryAccount::~MemoryAccount() {
    if (is_forked())
        return;
    auto& accounts = process_wide<Accounts>();
    const std::lock_guard lock(accounts.mutex);
    accounts.value.erase(this);
}

size_t MemoryAccount::in_use(Buffer::Place place) const { return use->bytes[place]; }

MemoryAccount::Scope::Scope(const MemoryAccount& account)
    : outer_(std::exchange(current_account, &account)) {}

MemoryAccount::Scope::~Scope() { current_account = outer_; }

} // namespace ov::nvidia_gpu::cuda
