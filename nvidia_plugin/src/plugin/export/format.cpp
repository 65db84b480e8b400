#include "plugin/export/format.hpp"

#include <cstring>
#include <istream>
#include <ostream>

#include "plugin/export/crc32.hpp"

namespace ov::nvidia_gpu {
namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

constexpr std::string_view magic = "OVNVIDIA";
constexpr uint32_t format_version = 1;

struct Header {
    char magic[8];
    uint32_t version;
    /// Of `sizes`, which decide what is allocated before the whole can be checked.
    uint32_t sizes_checksum;
    /// Of the settings, the XML, the kernels and the weights.
    uint64_t sizes[4];
};
static_assert(sizeof(Header) == 48);

template <class T> std::string_view bytes_of(const T& value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// Counts what is written. With a target, it passes that on and keeps its checksum.
class Meter : public std::streambuf {
public:
    explicit Meter(std::ostream* target) : target_(target) {}

    uint64_t size = 0;
    uint32_t checksum = 0;

private:
    std::streamsize xsputn(const char* data, std::streamsize count) override {
        size += count;
        if (!target_)
            return count;
        checksum = crc32({data, size_t(count)}, checksum);
        return target_->write(data, count) ? count : 0;
    }
    int_type overflow(int_type value) override {
        const char byte = value;
        return xsputn(&byte, 1) ? value : traits_type::eof();
    }
    // OpenVINO's serializer asks for the position of each constant.
    pos_type seekoff(off_type offset, std::ios::seekdir from, std::ios::openmode) override {
        return offset == 0 && from == std::ios::cur ? off_type(size) : -1;
    }

    std::ostream* const target_;
};

[[noreturn]] void refuse(const char* reason) {
    OPENVINO_THROW("NVIDIA cannot import this model: ", reason, ".");
}

[[noreturn]] void refuse_truncated() { refuse("the export is truncated"); }

void check_checksum(uint32_t computed, uint32_t stored) {
    if (computed != stored)
        refuse("the export is damaged, as its checksum shows");
}

/// `next` gives that many bytes, and is never asked for none.
Export read_with(const std::function<ov::Tensor(size_t)>& next) {
    uint32_t checksum = 0;
    ov::Tensor latest;
    const auto read = [&](size_t size) {
        latest = size ? next(size) : ov::Tensor();
        const std::string_view bytes(
            size ? static_cast<const char*>(std::as_const(latest).data()) : "", size);
        checksum = crc32(bytes, checksum);
        return bytes;
    };
    Header header;
    std::memcpy(&header, read(sizeof header).data(), sizeof header);
    if (bytes_of(header.magic) != magic)
        refuse("it is not an export of this device");
    if (header.version != format_version)
        OPENVINO_THROW("NVIDIA cannot import this model: its format has version ", header.version,
                       ", and this release reads version ", format_version,
                       ". Upgrade openvino-nvidia.");
    check_checksum(crc32(bytes_of(header.sizes)), header.sizes_checksum);

    Export result;
    result.texts.settings = read(header.sizes[0]);
    result.texts.xml = read(header.sizes[1]);
    result.texts.kernels = read(header.sizes[2]);
    read(header.sizes[3]);
    result.weights = latest;
    const uint32_t computed = checksum;
    uint32_t stored;
    std::memcpy(&stored, read(sizeof stored).data(), sizeof stored);
    check_checksum(computed, stored);
    return result;
}

} // namespace

uint64_t written_size(const Writer& write) {
    Meter meter(nullptr);
    std::ostream stream(&meter);
    write(stream);
    return meter.size;
}

void write_export(std::ostream& stream, const ExportTexts& texts, uint64_t weight_bytes,
                  const Writer& write_weights) {
    Header header{{},
                  format_version,
                  0,
                  {texts.settings.size(), texts.xml.size(), texts.kernels.size(), weight_bytes}};
    magic.copy(header.magic, magic.size());
    header.sizes_checksum = crc32(bytes_of(header.sizes));

    Meter meter(&stream);
    std::ostream metered(&meter);
    metered << bytes_of(header) << texts.settings << texts.xml << texts.kernels;
    meter.size = 0;
    write_weights(metered);
    if (!metered || !stream.write(bytes_of(meter.checksum).data(), sizeof meter.checksum).flush())
        OPENVINO_THROW("The exported model could not be written to its stream.");
    OPENVINO_ASSERT(meter.size == weight_bytes, "The weights changed while they were exported.");
}

Export read_export(std::istream& stream) {
    return read_with([&](size_t size) {
        ov::Tensor bytes(ov::element::u8, {size});
        if (!stream.read(static_cast<char*>(bytes.data()), size))
            refuse_truncated();
        return bytes;
    });
}

Export read_export(const ov::Tensor& bytes) {
    if (bytes.get_element_type() != ov::element::u8 || bytes.get_shape().size() != 1 ||
        !bytes.is_continuous())
        refuse("the tensor must be a dense vector of u8");
    size_t position = 0;
    return read_with([&](size_t size) {
        if (size > bytes.get_size() - position)
            refuse_truncated();
        position += size;
        return ov::Tensor(bytes, {position - size}, {position});
    });
}

} // namespace ov::nvidia_gpu
