#include "runtime/state/cache_memory.hpp"

#include "ir/host_values.hpp"
#include "ir/views.hpp"

namespace ov::nvidia_gpu {
namespace {

void copy_elements(char* to, Type to_type, const char* from, Type from_type, size_t count) {
    if (to_type == from_type) {
        std::copy_n(from, count * to_type.size(), to);
        return;
    }
    for (size_t k = 0; k < count; ++k) {
        const double x = real_from_bits(read_element(from, from_type, k));
        if (to_type == element::f16 && std::abs(x) > largest_f16 && std::isfinite(x))
            throw Overflow{};
        write_real(to, to_type, k, x);
    }
}

/// Each growth costs a copy and a new CUDA Graph, so it is by half and never small.
int64_t capacity_for(int64_t length) {
    constexpr int64_t granule = 256;
    return (length + length / 2) / granule * granule + granule;
}

} // namespace

KernelSource cache_mover() {
    return {"ops/cache.cuh", 256,
            "u8* to, const u8* from, const i64* order, i64 runs, i64 to_pitch, i64 from_pitch, "
            "i64 used, i64 chunk",
            "    move_cache(to, from, order, runs, to_pitch, from_pitch, used, chunk);\n"};
}

CacheView CacheMemory::prepare(const Program& program, const std::vector<Argument>& inputs,
                               Stream& stream) {
    const Graph& graph = *program.graph;
    Evaluator evaluate(extents_of(graph, inputs));

    next_ = {
        {}, current_.length + evaluate(graph.caches.added), current_.capacity, current_.buffer};
    bool same_shapes = !current_.slabs.empty();
    for (const KvCacheLayout& cache : graph.caches.list) {
        const std::vector<int64_t> dims = evaluate(cache.dims);
        Slab slab{{dims.begin(), dims.end()}, cache.axis, program.storage.of(cache.append)};
        slab.shape[cache.axis] = 1;
        if (!current_.slabs.empty()) {
            const Slab& old = current_.slabs[next_.slabs.size()];
            const size_t first = graph.caches.order_input ? 1 : 0;
            if (current_.length > 0 &&
                !std::equal(old.shape.begin() + first, old.shape.end(), slab.shape.begin() + first))
                OPENVINO_THROW("The states hold entries of the shape ", old.shape,
                               ", and the inputs give ", slab.shape, ". Reset the states first.");
            same_shapes &= old.shape == slab.shape;
            slab.offset = old.offset;
        }
        next_.slabs.push_back(std::move(slab));
    }

    if (current_.length == 0) {
        drop_unless_suited(next_, stream);
        same_shapes &= !current_.slabs.empty();
        next_.capacity = current_.capacity;
    }

    const std::vector<int64_t> order = batch_order(program, inputs, stream);
    reordered_ = !order.empty();
    if (!same_shapes || next_.length > current_.capacity || reordered_) {
        next_.buffer ^= current_.length > 0;
        lay_out(next_, next_.length, stream);
        if (current_.length > 0)
            move(program, order, stream);
        else
            current_ = {next_.slabs, 0, next_.capacity, next_.buffer};
    }
    CacheView view{current_.length, next_.capacity, next_.capacity - next_.length, {}};
    for (const Slab& slab : next_.slabs)
        view.addresses.push_back(buffers_[next_.buffer].address() + slab.offset);
    return view;
}

bool CacheMemory::has_types_of(const Program& program) const {
    for (size_t k = 0; k < current_.slabs.size(); ++k)
        if (current_.slabs[k].type != program.storage.of(program.graph->caches.list[k].append))
            return false;
    return true;
}

void CacheMemory::commit() {
    if (next_.buffer != current_.buffer && !reordered_)
        buffers_[current_.buffer] = cuda::Buffer::lasting();
    current_ = std::move(next_);
}

void CacheMemory::drop_unless_suited(const Contents& wanted, Stream& stream) {
    const auto shapes = [](const Contents& contents) {
        return each(contents.slabs, [](const Slab& slab) { return slab.shape; });
    };
    if (current_.capacity == 0 || (shapes(current_) == shapes(wanted) &&
                                   current_.capacity <= 4 * capacity_for(wanted.length)))
        return;
    stream.wait();
    current_ = {{}, 0, 0, current_.buffer};
    for (cuda::Buffer& buffer : buffers_)
        buffer = cuda::Buffer::lasting();
}

void CacheMemory::lay_out(Contents& contents, int64_t needed, Stream& stream) {
    const auto place = [&] {
        size_t bytes = 0;
        for (Slab& slab : contents.slabs) {
            slab.offset = bytes;
            bytes += aligned(slab.runs() * contents.capacity * slab.entry() * slab.type.size());
        }
        return bytes;
    };
    if (needed > contents.capacity || contents.capacity == 0)
        contents.capacity = capacity_for(needed);
    // If this fails, what the buffer held is gone.
    if (contents.buffer == current_.buffer)
        current_ = {{}, 0, 0, current_.buffer};
    cuda::Buffer& buffer = buffers_[contents.buffer];
    if (buffer.lacks(place()) && buffer.size() != 0)
        stream.wait();
    // Short of memory, the headroom goes first. What is left of it may take half of the rest.
    bool is_short = false;
    while (contents.capacity > needed && !buffer.try_reserve(place())) {
        contents.capacity = needed + (contents.capacity - needed) / 2;
        is_short = true;
    }
    if (is_short) {
        contents.capacity = needed + (contents.capacity - needed) / 2;
        buffer = cuda::Buffer::lasting();
    }
    buffer.reserve(place());
}

/// Empty where the items stay as they are.
std::vector<int64_t> CacheMemory::batch_order(const Program& program,
                                              const std::vector<Argument>& inputs,
                                              Stream& stream) const {
    const auto input = program.graph->caches.order_input;
    if (!input || current_.length == 0)
        return {};
    const std::vector<char> bytes = bytes_of(inputs[*input], stream);
    const Type type = program.graph->segments[0].inputs[*input].value.type();
    const int64_t items = current_.slabs[0].shape[0];
    std::vector<int64_t> order(bytes.size() / type.size());
    bool unchanged = int64_t(order.size()) == items;
    for (size_t k = 0; k < order.size(); ++k) {
        const int64_t given = read_element(bytes.data(), type, k);
        if (given < -items || given >= items)
            OPENVINO_THROW("The beam index ", given, " is outside the states' batch of ", items,
                           ".");
        order[k] = given < 0 ? given + items : given;
        unchanged &= order[k] == int64_t(k);
    }
    return unchanged ? std::vector<int64_t>() : order;
}

void CacheMemory::move(const Program& program, const std::vector<int64_t>& order, Stream& stream) {
    if (!order.empty()) {
        const size_t bytes = order.size() * sizeof order[0];
        stream.reserve(order_, bytes);
        // From pageable memory, so the call has taken the data when it returns.
        CUDA_CALL(cuMemcpyHtoDAsync, order_.address(), order.data(), bytes, stream.get());
    }
    constexpr size_t chunk = 16384;
    for (size_t k = 0; k < next_.slabs.size(); ++k) {
        const Slab& slab = next_.slabs[k];
        const size_t entry = slab.entry() * slab.type.size(), used = current_.length * entry;
        if (slab.runs() * used == 0)
            continue;
        std::vector<uint64_t> arguments{buffers_[next_.buffer].address() + slab.offset,
                                        buffers_[current_.buffer].address() +
                                            current_.slabs[k].offset,
                                        order.empty() ? 0 : order_.address(),
                                        slab.runs() / slab.shape[0],
                                        next_.capacity * entry,
                                        current_.capacity * entry,
                                        used,
                                        chunk};
        program.cache_mover->launch(slab.runs() * ((used + chunk - 1) / chunk), arguments,
                                    stream.get(), false);
    }
}

void CacheMemory::upload(const Program& program, const std::vector<ov::Tensor>& tensors,
                         int64_t room, Stream& stream) {
    const std::vector<KvCacheLayout>& caches = program.graph->caches.list;
    const auto length = [&](size_t k) -> int64_t {
        return tensors[k] ? tensors[k].get_shape()[caches[k].axis] : 0;
    };
    Contents contents{{}, length(0), current_.capacity, current_.buffer};
    for (size_t k = 0; k < caches.size(); ++k)
        if (length(k) != contents.length)
            OPENVINO_THROW("The model's caches must have one length, and two have ",
                           contents.length, " and ", length(k),
                           ". Set or reset all of the states.");
    if (contents.length == 0) {
        current_.length = 0;
        if (!has_types_of(program))
            current_.slabs.clear();
        return;
    }
    for (size_t k = 0; k < caches.size(); ++k) {
        contents.slabs.push_back(
            {tensors[k].get_shape(), caches[k].axis, program.storage.of(caches[k].append)});
        contents.slabs[k].shape[caches[k].axis] = 1;
        if (program.graph->caches.order_input &&
            contents.slabs[k].shape[0] != contents.slabs[0].shape[0])
            OPENVINO_THROW("The model's caches must have one batch size, and two have ",
                           contents.slabs[0].shape[0], " and ", contents.slabs[k].shape[0], ".");
    }
    drop_unless_suited(contents, stream);
    contents.capacity = current_.capacity;
    lay_out(contents, contents.length + room, stream);
    for (size_t k = 0; k < caches.size(); ++k) {
        const Slab& slab = contents.slabs[k];
        const Type given = tensors[k].get_element_type();
        const size_t used = contents.length * slab.entry();
        const size_t pitch = contents.capacity * slab.entry() * slab.type.size();
        std::vector<char> image(slab.runs() * pitch);
        for (size_t run = 0; run < slab.runs(); ++run)
            copy_elements(image.data() + run * pitch, slab.type,
                          static_cast<const char*>(tensors[k].data()) + run * used * given.size(),
                          given, used);
        ov::nvidia_gpu::upload(buffers_[contents.buffer].address() + slab.offset, image.data(),
                               image.size(), stream);
    }
    current_ = std::move(contents);
}

ov::Tensor CacheMemory::download(size_t cache, Type type, Stream& stream) const {
    if (current_.length == 0)
        return {};
    const Slab& slab = current_.slabs[cache];
    const size_t used = current_.length * slab.entry();
    const size_t pitch = current_.capacity * slab.entry() * slab.type.size();
    const std::vector<char> image = ov::nvidia_gpu::download(
        {{}, buffers_[current_.buffer].address() + slab.offset, slab.runs() * pitch}, stream);
    ov::Shape shape = slab.shape;
    shape[slab.axis] = current_.length;
    ov::Tensor tensor(type, shape);
    for (size_t run = 0; run < slab.runs(); ++run)
        copy_elements(static_cast<char*>(tensor.data()) + run * used * type.size(), type,
                      image.data() + run * pitch, slab.type, used);
    return tensor;
}

} // namespace ov::nvidia_gpu
