#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

namespace ov::nvidia_gpu {

/// A map that forgets the least recently used entry when it is full.
template <class Key, class T> class LruCache {
public:
    explicit LruCache(size_t capacity) : capacity_(capacity) {}

    T* find(const Key& key) {
        const auto found = entries_.find(key);
        if (found == entries_.end())
            return nullptr;
        found->second.used = ++clock_;
        return &found->second.value;
    }

    T& insert(const Key& key, T value) {
        if (is_full() && !entries_.count(key))
            entries_.erase(std::min_element(
                entries_.begin(), entries_.end(),
                [](const auto& a, const auto& b) { return a.second.used < b.second.used; }));
        return entries_.insert_or_assign(key, Entry{std::move(value), ++clock_})
            .first->second.value;
    }

    /// Keeps only the entry that was used last.
    void trim() {
        for (auto entry = entries_.begin(); entry != entries_.end();)
            entry = entry->second.used == clock_ ? std::next(entry) : entries_.erase(entry);
    }

    bool is_full() const { return entries_.size() == capacity_; }
    void clear() { entries_.clear(); }

    template <class Visit> void for_each(Visit visit) const {
        for (const auto& entry : entries_)
            visit(entry.second.value);
    }

private:
    struct Entry {
        T value;
        uint64_t used;
    };

    size_t capacity_;
    uint64_t clock_ = 0;
    std::map<Key, Entry> entries_;
};

} // namespace ov::nvidia_gpu
