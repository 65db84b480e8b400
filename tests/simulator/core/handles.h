// Opaque handles. None is ever reused, so a destroyed one is always recognised.
#pragma once

#include "core/call.h"
#include "core/controls.h"

#include <memory>

namespace sim {

inline uintptr_t next_handle() {
    static uintptr_t last = 0;
    return last += 16;
}

inline constexpr char live_handles[] = "live_handles", live_libraries[] = "live_libraries";

// The live objects of one type. `invalid` is the status for a handle that names none of them.
// `kind` is the counter that they add to.
template <class Object, auto invalid, const char* kind = live_handles> class Handles {
public:
    using Table = std::map<const void*, std::shared_ptr<Object>>;

    template <class Handle> static void create(Handle* handle, Object object) {
        require(handle, invalid, "the place for the new handle is null");
        *handle = reinterpret_cast<Handle>(next_handle());
        all()[*handle] = std::make_shared<Object>(std::move(object));
        ++counter(kind);
    }

    static std::shared_ptr<Object> share(const void* handle) {
        const auto found = all().find(handle);
        require(found != all().end(), invalid, "a handle is null, destroyed or of another kind");
        return found->second;
    }

    static Object& get(const void* handle) { return *share(handle); }

    static void destroy(const void* handle) {
        get(handle);
        all().erase(handle);
        --counter(kind);
    }

    static Table& all() { return immortal<Table>(); }
};

} // namespace sim
