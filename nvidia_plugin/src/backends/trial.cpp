#include "backends/trial.hpp"

#include <chrono>
#include <random>

#include "ir/host_values.hpp"
#include "ir/strided.hpp"
#include "ir/views.hpp"

namespace ov::nvidia_gpu {

std::vector<char> seeded_elements(Type type, size_t count, size_t seed) {
    // A prime, so that no rows are alike.
    constexpr size_t period = 65521;
    std::mt19937 generator(seed);
    std::vector<char> bytes(count * type.size());
    for (size_t k = 0; k < std::min(count, period); ++k)
        if (type.is_real())
            write_real(bytes.data(), type, k, generator() / 0x1p31 - 1);
        else
            bytes[k * type.size()] = generator() % (type == element::boolean ? 2 : 4);
    for (size_t done = period * type.size(); done < bytes.size(); done *= 2)
        std::copy_n(bytes.begin(), std::min(done, bytes.size() - done), bytes.begin() + done);
    return bytes;
}

bool agree(const std::vector<char>& reference, const std::vector<char>& found, Type type,
           double tolerance) {
    const auto number = [&](const std::vector<char>& bytes, size_t k) {
        const int64_t bits = read_element(bytes.data(), type, k);
        return type.is_real() ? real_from_bits(bits) : double(bits);
    };
    double error = 0, length = 0;
    const size_t count = reference.size() / type.size();
    for (size_t k = 0; k < count; k += count >> 21 | 1)
        if (const double expected = number(reference, k); std::isfinite(expected)) {
            error += std::pow(number(found, k) - expected, 2);
            length += expected * expected;
        }
    return error <= tolerance * tolerance * length;
}

float time_on(Stream& stream, bool in_graph, const std::function<void()>& enqueue,
              const std::function<void()>& prepare) {
    using Clock = std::chrono::steady_clock;
    const auto graph = in_graph ? cuda::capture(stream.get(), enqueue).graph : nullptr;
    const auto start = cuda::make_event(), end = cuda::make_event();
    const auto enough = Clock::now() + std::chrono::milliseconds(20);
    float least = INFINITY;
    for (int round = 0; round == 0 || (round < 5 && Clock::now() < enough); ++round) {
        stream.finish([&] {
            if (prepare)
                prepare();
            CUDA_CALL(cuEventRecord, start.get(), stream.get());
            graph ? CUDA_CALL(cuGraphLaunch, graph.get(), stream.get()) : enqueue();
            CUDA_CALL(cuEventRecord, end.get(), stream.get());
        });
        least = std::min(least, cuda::milliseconds_between(start.get(), end.get()) * 1000);
    }
    return least;
}

bool Trial::start(const std::function<Bound(Binder&)>& bind, const Values& results) {
    for (bool accepted = false; !accepted;) {
        Binder binder{evaluate_, stream_};
        binder.is_trial = true;
        bound_ = bind(binder);
        if (!place(results))
            return false;
        accepted = true;
        stream_.finish([&] {
            LaunchChain chain{stream_.get()};
            for (auto& [task, work] : bound_)
                accepted = accepted && program_.enqueue(*task, work, chain);
        });
    }
    return true;
}

size_t Trial::enqueue(bool dependent_launch, size_t turns) {
    LaunchChain chain{stream_.get(), dependent_launch};
    for (size_t turn = 0; turn < turns; ++turn)
        for (auto& [task, work] : bound_)
            program_.enqueue(*task, work, chain, true);
    return chain.kernels_after_kernels;
}

std::vector<char> Trial::bytes_of(Value result) {
    const auto found = tensors_.find(memory_of(result));
    return found == tensors_.end() ? std::vector<char>() : download(found->second, stream_);
}

void Trial::spoil(const Values& results) {
    for (Value result : results)
        if (const auto found = tensors_.find(memory_of(result));
            found != tensors_.end() && !seeded_.count(found->first) && found->second.bytes != 0)
            CUDA_CALL(cuMemsetD8Async, found->second.address, 0xff, found->second.bytes,
                      stream_.get());
}

/// A cache is a tensor like any other here, so no state is touched.
Value Trial::memory_of(Value v) const {
    const auto* cache = v.as<KvCache>();
    return cache ? program_.graph->caches.list[cache->slot].append : program_.memory_of(v);
}

bool Trial::place(const Values& results) {
    constexpr size_t most_bytes = size_t{1} << 30;
    ValueMap<Lifetime> uses;
    seeded_.clear();
    for (size_t k = 0; k < bound_.size(); ++k)
        for (const Launch& launch : bound_[k].second.launches)
            for (const Operand& operand : launch.operands) {
                if (!operand.tensor || operand.tensor->constant)
                    continue;
                const Value v = memory_of(operand.tensor);
                // What is read first, or only written in part.
                if (!uses.count(v) &&
                    (operand.use == Operand::Reads || v.as<ConcatBuffer>() || v.as<Append>()))
                    seeded_.insert(v);
                uses.try_emplace(v, Lifetime{k, k}).first->second.last = k;
            }
    const Values kept = each(results, [&](Value v) { return memory_of(v); });
    for (auto& [v, lifetime] : uses)
        lifetime = {seeded_.count(v) ? 0 : lifetime.first,
                    seeded_.count(v) || contains(kept, v) ? bound_.size() : lifetime.last};
    Values order = each(uses, [](const auto& entry) { return entry.first; });
    std::stable_sort(order.begin(), order.end(),
                     [&](Value a, Value b) { return uses[a].first < uses[b].first; });
    const auto sizes = each(order, [&](Value v) {
        return byte_size(destination_of(v).dims, program_.storage.of(v), evaluate_);
    });
    const MemoryPlanner planner(each(order, [&](Value v) { return uses[v]; }));
    Placement places = planner.place(sizes);
    std::vector<size_t> workspaces;
    for (const auto& [task, work] : bound_)
        workspaces.push_back(
            planner.add_workspace(places, sizes, workspaces.size(), work.workspace_bytes));
    const std::vector<int64_t> scalars = evaluate_(program_.scalars.table());
    const size_t scalar_bytes = scalars.size() * sizeof(int64_t);
    if (places.bytes > most_bytes || !memory_.try_reserve(places.bytes + scalar_bytes))
        return false;

    upload(memory_.address() + places.bytes, scalars.data(), scalar_bytes, stream_);
    for (size_t k = 0; k < order.size(); ++k) {
        const Value v = order[k];
        const Type type = program_.storage.of(v);
        tensors_[v] = {{}, memory_.address() + places.offsets[k], sizes[k]};
        if (seeded_.count(v))
            upload(tensors_[v].address, seeded_elements(type, sizes[k] / type.size(), v->id).data(),
                   sizes[k], stream_);
    }
    for (size_t k = 0; k < bound_.size(); ++k)
        bound_[k].second.resolve(
            [&](Value v) {
                return v->constant ? program_.weight_addresses.at(v)
                                   : tensors_.at(memory_of(v)).address;
            },
            memory_.address() + workspaces[k], memory_.address() + places.bytes);
    return true;
}

} // namespace ov::nvidia_gpu
