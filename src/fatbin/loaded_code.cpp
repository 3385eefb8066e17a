#include "fatbin/loaded_code.h"

#include "fatbin/bytes.h"
#include "fatbin/grid_barrier.h"
#include "support/cache.h"
#include "support/hash.h"

#include <ar.h>
#include <elf.h>

#include <fmt/core.h>
#include <algorithm>
#include <charconv>
#include <map>
#include <mutex>

namespace drywarp::fatbin {
namespace {

constexpr std::string_view container_magic = "\x50\xed\x55\xba";
constexpr std::string_view wrapper_magic = "\xb1\x43\x62\x46";
// Precedes each unit of a linked text. It is a comment, so a text with one unit is ordinary PTX.
constexpr std::string_view unit_mark = "// drywarp: linked unit, version 1\n";
// Likewise before what the assembler is to be given for a unit.
constexpr std::string_view options_mark = "// drywarp: assembler options:";

// A cubin ends with its tables.
uint64_t cubin_size(const Elf64_Ehdr& header) {
  return std::max(header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize,
                  header.e_phoff + uint64_t{header.e_phnum} * header.e_phentsize);
}

class KnownCubins {
 public:
  static KnownCubins& get() {
    static auto& instance = *new KnownCubins;
    return instance;
  }

  void remember(std::string_view cubin, std::string_view text) {
    const std::string key = key_of(cubin);
    on_disk_.store(key, text);
    const std::scoped_lock lock(mutex_);
    in_process_.insert_or_assign(key, std::string(text));
  }

  std::optional<std::string> recall(std::string_view cubin) {
    const std::string key = key_of(cubin);
    const std::scoped_lock lock(mutex_);
    const auto entry = in_process_.find(key);
    return entry != in_process_.end() ? entry->second : on_disk_.load(key);
  }

 private:
  static std::string key_of(std::string_view cubin) {
    const uint64_t size = cubin_size(read_at<Elf64_Ehdr>(cubin, 0, "the cubin"));
    return Hasher().add("version 1").add(slice(cubin, 0, size, "the cubin")).hex();
  }

  std::mutex mutex_;
  std::map<std::string, std::string> in_process_;  // the cache may be unusable
  Cache on_disk_{"ptx-of-cubins"};
};

unsigned arch_of_cubin(std::string_view cubin) {
  constexpr unsigned first_abi_with_arch_in_second_byte = 8;
  const auto header = read_at<Elf64_Ehdr>(cubin, 0, "the cubin");
  return header.e_flags >> (header.e_ident[EI_ABIVERSION] >= first_abi_with_arch_in_second_byte ? 8 : 0) & 0xff;
}

// As in ".target sm_90a".
bool targets_one_arch(std::string_view text) {
  const size_t name = text.find("sm_", text.find(".target"));
  const size_t suffix = name == text.npos ? name : text.find_first_not_of("0123456789", name + 3);
  return suffix != text.npos && text[suffix] == 'a';
}

Image plain_image(Image::Kind kind, unsigned arch, std::string_view bytes) {
  return {.kind = kind, .arch = arch, .compression = Image::Compression::none, .stored = bytes, .size = bytes.size()};
}

}  // namespace

void remember_ptx(std::string_view cubin, std::string_view text) { KnownCubins::get().remember(cubin, text); }

void LoadedCode::add(std::string_view bytes) {
  if (bytes.starts_with(container_magic)) return add_containers(read_containers(bytes));
  if (bytes.starts_with(ARMAG)) return add_archive(bytes);
  if (ElfFile::has_magic(bytes)) {
    const ElfFile file(bytes);
    return file.machine() == EM_CUDA ? add_cubin(bytes) : add_containers(read_containers(file));
  }
  if (up_to_null(bytes).find(".version") == bytes.npos) throw Error("it is no PTX, cubin or fat binary");
  has_foreign_text_ = true;
  add_text(up_to_null(bytes));
}

void LoadedCode::add(const void* image) {
  const auto* start = static_cast<const char*>(image);
  const std::string_view magic(start, strnlen(start, 4));
  if (magic == wrapper_magic) return add_images(DeviceCode::from_wrapper(image));
  if (magic == container_magic) return add_containers(std::array{container_at(image)});
  if (magic != ELFMAG) return add(std::string_view(start));
  add(std::string_view(start, cubin_size(read_at<Elf64_Ehdr>({start, sizeof(Elf64_Ehdr)}, 0, "the cubin"))));
}

void LoadedCode::add_assembler_options(std::string_view options) {
  for (Unit& unit : units_) unit.assembler_options.append(options);
}

DeviceCode LoadedCode::device_code() const {
  Container whole;
  if (!cubin_.empty() && units_in_cubin_ == units_.size())
    whole.images = {plain_image(Image::Kind::cubin, arch_of_cubin(cubin_), cubin_)};
  std::vector<Container> objects;
  for (const Unit& unit : units_) {
    Image image = plain_image(Image::Kind::ptx, card_arch_, unit.text);
    image.is_arch_specific = targets_one_arch(unit.text);
    image.assembler_options = unit.assembler_options;
    objects.push_back({{image}});
  }
  return DeviceCode(std::move(whole), std::move(objects));
}

std::string LoadedCode::linked_text(std::string_view assembler_options) const {
  std::string text;
  for (const Unit& unit : units_) {
    text.append(unit_mark).append(unit.text).append("\n");
    if (!assembler_options.empty()) text.append(options_mark).append(assembler_options).append("\n");
  }
  return text;
}

void LoadedCode::add_text(std::string_view text) {
  if (!text.starts_with(unit_mark)) return units_.push_back({std::string(text)});
  while (!text.empty()) {
    text.remove_prefix(unit_mark.size());
    units_.push_back({std::string(text.substr(0, text.find(unit_mark))), "--compile-only"});
    Unit& unit = units_.back();
    text.remove_prefix(unit.text.size());
    if (const size_t mark = unit.text.rfind(options_mark); mark != unit.text.npos) {
      const size_t start = mark + options_mark.size();
      unit.assembler_options += unit.text.substr(start, unit.text.find('\n', start) - start);
    }
  }
}

void LoadedCode::add_cubin(std::string_view cubin) {
  const std::optional<std::string> text = KnownCubins::get().recall(cubin);
  if (!text) {
    throw MissingPtx(
        "it is a cubin, and drywarp runs PTX\n"
        "  help: load PTX, or a fat binary that holds some. A cubin will do if ptxas, NVRTC or nvJitLink made it\n"
        "        under drywarp; if the program keeps such cubins from other runs, clear its cache");
  }
  if (!plain_image(Image::Kind::cubin, arch_of_cubin(cubin), cubin).fits(card_arch_))
    throw NoImage(fmt::format("it is a cubin for sm_{}, and the card is sm_{}", arch_of_cubin(cubin), card_arch_));
  const bool is_first = units_.empty();
  add_text(*text);
  if (!is_first) return;
  cubin_ = cubin;
  units_in_cubin_ = units_.size();
}

void LoadedCode::add_containers(std::span<const Container> containers) {
  for (const Container& container : containers) {
    if (is_device_runtime(container)) {
      units_.push_back({std::string(grid_barrier_ptx), "--compile-only"});
      continue;
    }
    const Image* cubin = container.best_cubin(card_arch_);
    if (!DeviceCode(container).runs_on(card_arch_) && cubin != nullptr &&
        KnownCubins::get().recall(cubin->contents())) {
      add_cubin(cubin->contents());
      continue;
    }
    add_images(DeviceCode(container));
    if (cubin == nullptr || units_.size() != 1) continue;
    cubin_ = cubin->contents();
    units_in_cubin_ = 1;
  }
}

void LoadedCode::add_archive(std::string_view archive) {
  for (uint64_t offset = SARMAG; offset < archive.size();) {
    const auto header = read_at<ar_hdr>(archive, offset, "the archive");
    uint64_t size = 0;
    std::from_chars(std::begin(header.ar_size), std::end(header.ar_size), size);
    const std::string_view member = slice(archive, offset + sizeof header, size, "the archive");
    if (ElfFile::has_magic(member)) add(member);
    offset += sizeof header + size + size % 2;
  }
}

void LoadedCode::add_images(const DeviceCode& code) {
  for (const Image* image : code.ptx_images(card_arch_))
    units_.push_back({image->contents(), std::string(image->assembler_options)});
}

}  // namespace drywarp::fatbin
