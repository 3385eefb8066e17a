// The layout of containers and their entries, and decompression.
#include "fatbin/container.h"

#include "fatbin/bytes.h"
#include "support/budget.h"

#include <lz4.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <tuple>

namespace drywarp::fatbin {
namespace {

constexpr const char* container_noun = "the fat binary";

struct ContainerHeader {
  static constexpr uint32_t expected_magic = 0xBA55ED50;

  uint32_t magic;
  uint16_t version;
  uint16_t header_size;
  uint64_t entries_size;
};

// A place within an entry's header.
struct Extent {
  uint32_t offset;
  uint32_t size;
};

struct EntryHeader {
  static constexpr uint16_t ptx = 1;
  static constexpr uint16_t elf = 2;
  static constexpr uint64_t lz4_flag = 0x2000;
  static constexpr uint64_t zstd_flag = 0x8000;
  static constexpr uint64_t arch_specific_flag = 0x100000;
  static constexpr uint64_t family_specific_flag = 0x200000;

  uint16_t kind;
  uint16_t version;
  uint32_t header_size;
  uint64_t payload_size;  // With padding.
  uint32_t compressed_size;
  uint32_t options_offset;  // Of the Extent of the assembler's options, or 0.
  uint16_t minor_version;
  uint16_t major_version;
  uint32_t arch;
  Extent name;
  uint64_t flags;
  uint64_t reserved;
  uint64_t uncompressed_size;
};
static_assert(sizeof(EntryHeader) == 64);

Image read_image(const EntryHeader& entry, std::string_view header, std::string_view payload) {
  Image image{.kind = Image::Kind::other,
              .arch = entry.arch,
              .is_arch_specific = (entry.flags & EntryHeader::arch_specific_flag) != 0,
              .major_version = entry.major_version,
              .minor_version = entry.minor_version,
              .compression = Image::Compression::none,
              .stored = payload,
              .size = payload.size(),
              .is_family_specific = (entry.flags & EntryHeader::family_specific_flag) != 0};
  if (entry.kind == EntryHeader::ptx) image.kind = Image::Kind::ptx;
  if (entry.kind == EntryHeader::elf) image.kind = Image::Kind::cubin;
  if (image.kind == Image::Kind::ptx && entry.options_offset != 0) {
    const auto options = read_at<Extent>(header, entry.options_offset, container_noun);
    image.assembler_options = up_to_null(slice(header, options.offset, options.size, container_noun));
  }
  if ((entry.flags & (EntryHeader::lz4_flag | EntryHeader::zstd_flag)) != 0) {
    image.compression =
        (entry.flags & EntryHeader::zstd_flag) != 0 ? Image::Compression::zstd : Image::Compression::lz4;
    image.stored = slice(payload, 0, entry.compressed_size, container_noun);
    image.size = entry.uncompressed_size;
  }
  return image;
}

ContainerHeader read_header(std::string_view bytes) {
  const auto header = read_at<ContainerHeader>(bytes, 0, container_noun);
  if (header.magic != ContainerHeader::expected_magic || header.version != 1 || header.header_size < sizeof header) {
    throw Error("the fat binary is damaged or of an unknown format");
  }
  return header;
}

// For all the images of `stored` bytes together. Real ones shrink to a tenth or so, or are one large table of zeros.
Budget expansion_of(uint64_t stored) { return Budget(2 * Image::max_size + 64 * stored); }

Container read_entries(std::string_view bytes, Budget& expansion) {
  Container container;
  while (!bytes.empty()) {
    const auto entry = read_at<EntryHeader>(bytes, 0, container_noun);
    if (entry.header_size < sizeof entry) throw Error("the fat binary has an entry of an unknown format");
    const std::string_view payload = slice(bytes, entry.header_size, entry.payload_size, container_noun);
    container.images.push_back(read_image(entry, bytes.substr(0, entry.header_size), payload));
    if (!expansion.take(std::min(container.images.back().size, Image::max_size)))
      throw Error("the fat binary's images would expand to more than 2 GiB and 64 times their size");
    bytes.remove_prefix(entry.header_size + payload.size());
  }
  return container;
}

void append_containers(std::string_view bytes, Budget& expansion, std::vector<Container>& containers) {
  // The linker pads between containers with zeros.
  for (size_t start = 0; (start = bytes.find_first_not_of('\0', start)) != bytes.npos;) {
    const ContainerHeader header = read_header(bytes.substr(start));
    containers.push_back(
        read_entries(slice(bytes, start + header.header_size, header.entries_size, container_noun), expansion));
    start += header.header_size + header.entries_size;
  }
}

// Each of these two gives nothing for a damaged stream. What an entry claims is not trusted with memory.

std::optional<std::string> inflate_lz4(const Image& image) {
  constexpr uint64_t best_ratio = 255;
  if (image.size / best_ratio > image.stored.size()) return std::nullopt;
  std::string bytes(image.size, '\0');
  const int size = LZ4_decompress_safe(image.stored.data(), bytes.data(), int(image.stored.size()), int(bytes.size()));
  return size == int(bytes.size()) ? std::optional(std::move(bytes)) : std::nullopt;
}

// Starts again with more room each time that the stream proves to need it. Real images need one try.
std::optional<std::string> inflate_zstd(const Image& image) {
  for (uint64_t room = 64 * image.stored.size() + 4096;; room *= 8) {
    std::string bytes(std::min(room, image.size), '\0');
    const size_t size = ZSTD_decompress(bytes.data(), bytes.size(), image.stored.data(), image.stored.size());
    if (size == image.size) return bytes;
    if (ZSTD_getErrorCode(size) == ZSTD_error_memory_allocation) throw std::bad_alloc();
    if (room >= image.size || ZSTD_getErrorCode(size) != ZSTD_error_dstSize_tooSmall) return std::nullopt;
  }
}

std::string decompress(const Image& image) {
  if (image.size > Image::max_size || image.stored.size() > Image::max_size) {
    throw Error("the fat binary holds an image of more than 1 GiB");
  }
  auto bytes = image.compression == Image::Compression::zstd ? inflate_zstd(image) : inflate_lz4(image);
  if (!bytes) throw Error("the fat binary holds a compressed image that is damaged");
  return std::move(*bytes);
}

}  // namespace

std::string Image::contents() const {
  std::string bytes = compression == Compression::none ? std::string(stored) : decompress(*this);
  if (kind == Kind::ptx) bytes.resize(up_to_null(bytes).size());
  return bytes;
}

bool Image::fits(unsigned card_arch) const {
  if (is_arch_specific) return arch == card_arch;
  return arch <= card_arch && ((kind == Kind::ptx && !is_family_specific) || arch / 10 == card_arch / 10);
}

const Image* Container::best_ptx(unsigned card_arch) const {
  // Of two for one architecture a card takes the specific one, and programs rely on it: the other is often a stub.
  const auto unfitness = [&](const Image& image) {
    return std::tuple(image.kind != Image::Kind::ptx, !image.fits(card_arch), std::abs(int64_t{image.arch} - card_arch),
                      !image.is_arch_specific, !image.is_family_specific);
  };
  const auto best = std::ranges::min_element(images, {}, unfitness);
  return best != images.end() && best->kind == Image::Kind::ptx ? &*best : nullptr;
}

const Image* Container::best_cubin(unsigned card_arch) const {
  const Image* best = nullptr;
  for (const Image& image : images) {
    if (image.kind != Image::Kind::cubin || !image.fits(card_arch)) continue;
    if (best == nullptr || image.arch > best->arch) best = &image;
  }
  return best;
}

const Image* Container::nearest_cubin(unsigned card_arch) const {
  const auto nearest = std::ranges::min_element(images, {}, [&](const Image& image) {
    return std::pair(image.kind != Image::Kind::cubin, std::abs(int64_t{image.arch} - card_arch));
  });
  return nearest != images.end() && nearest->kind == Image::Kind::cubin ? &*nearest : nullptr;
}

std::vector<Container> read_containers(std::string_view bytes) {
  std::vector<Container> containers;
  Budget expansion = expansion_of(bytes.size());
  append_containers(bytes, expansion, containers);
  return containers;
}

std::vector<Container> read_containers(const ElfFile& file) {
  uint64_t stored = 0;
  for (const Section& section : file.sections()) stored += section.bytes.size();
  std::vector<Container> containers;
  Budget expansion = expansion_of(stored);
  for (const Section& section : file.sections()) {
    if (section.name == ".nv_fatbin" || section.name == "__nv_relfatbin")
      append_containers(section.bytes, expansion, containers);
  }
  return containers;
}

Container container_at(const void* start) {
  const auto* bytes = static_cast<const char*>(start);
  const ContainerHeader header = read_header({bytes, sizeof(ContainerHeader)});
  Budget expansion = expansion_of(header.entries_size);
  return read_entries({bytes + header.header_size, header.entries_size}, expansion);
}

}  // namespace drywarp::fatbin
