// Whole lists at once, as C++17 has no ranges.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace ov::nvidia_gpu {

/// The elements [begin, end) of a list.
template <class T>
std::vector<T> part(const std::vector<T>& list, size_t begin, size_t end = SIZE_MAX) {
    return {list.begin() + begin, list.begin() + std::min(end, list.size())};
}

template <class T, class... Rest>
std::vector<T> join(std::vector<T> first, const std::vector<T>& second, const Rest&... rest) {
    first.insert(first.end(), second.begin(), second.end());
    (first.insert(first.end(), rest.begin(), rest.end()), ...);
    return first;
}

/// What `function` gives for each item, in order.
template <class List, class Function> auto each(const List& list, Function function) {
    std::vector<std::decay_t<decltype(function(*std::begin(list)))>> results;
    for (const auto& item : list)
        results.push_back(function(item));
    return results;
}

template <class T> std::vector<T> pick(const std::vector<T>& list, const std::vector<size_t>& at) {
    return each(at, [&](size_t position) { return list.at(position); });
}

template <class List, class Test> auto those(const List& list, Test holds) {
    std::vector<typename List::value_type> kept;
    std::copy_if(list.begin(), list.end(), std::back_inserter(kept), holds);
    return kept;
}

template <class List, class Test> void remove_where(List& list, Test holds) {
    list.erase(std::remove_if(list.begin(), list.end(), holds), list.end());
}

/// The list's length if it lacks the item.
template <class List, class T> size_t position_of(const List& list, const T& item) {
    return std::distance(list.begin(), std::find(list.begin(), list.end(), item));
}

/// The item's position, after appending it if it is new.
template <class T> size_t intern(std::vector<T>& list, const T& item) {
    const size_t position = position_of(list, item);
    if (position == list.size())
        list.push_back(item);
    return position;
}

template <class List, class T> bool contains(const List& list, const T& item) {
    return std::find(list.begin(), list.end(), item) != list.end();
}
template <class List, class Test> bool any_of(const List& list, Test holds) {
    return std::any_of(list.begin(), list.end(), holds);
}
template <class List, class Test> bool all_of(const List& list, Test holds) {
    return std::all_of(list.begin(), list.end(), holds);
}

} // namespace ov::nvidia_gpu
