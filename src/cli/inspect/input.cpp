#include "inspect/input.h"

#include <ar.h>
#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>

#include "fatbin/bytes.h"
#include "fatbin/cubin.h"
#include "fatbin/device_code.h"
#include "ptx/syntax/parser.h"
#include "support/words.h"

namespace drywarp::inspect {
namespace {

using fatbin::Image;

constexpr std::string_view thin_archive_magic = "!<thin>\n";
constexpr std::string_view fat_binary_magic = "\x50\xED\x55\xBA";

uint64_t decimal_field(std::string_view field) {
  uint64_t value = 0;
  if (std::from_chars(field.begin(), field.end(), value).ec != std::errc()) throw Error("the archive is damaged");
  return value;
}

// Only comments may come before its version.
bool is_ptx(std::string_view text) {
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    const std::string_view end = text.starts_with("//") ? "\n" : text.starts_with("/*") ? "*/" : "";
    if (end.empty() || text.find(end, 2) == text.npos) return text.starts_with(".version");
    text.remove_prefix(text.find(end, 2) + end.size());
  }
}

}  // namespace

const char* kind_of(const Image& image) {
  return image.kind == Image::Kind::ptx ? "ptx" : image.kind == Image::Kind::cubin ? "cubin" : "other";
}

const char* compression_of(const Image& image) {
  constexpr std::array names{"none", "lz4", "zstd"};
  return names.at(size_t(image.compression));
}

std::string architecture_of(const Image& image) {
  return fmt::format("sm_{}{}", image.arch, image.is_arch_specific ? "a" : "");
}

std::string ptx_version_of(const Image& image) {
  return image.kind == Image::Kind::ptx ? fmt::format("{}.{}", image.major_version, image.minor_version) : "";
}

Input::Input(const std::filesystem::path& path) : path_(path) {
  const std::string_view bytes = files_.emplace_back(path).bytes();
  if (bytes.starts_with(ARMAG) || bytes.starts_with(thin_archive_magic)) {
    kind_ = Kind::archive;
    add_archive(bytes);
  } else if (const std::optional<Kind> kind = add(bytes, "")) {
    kind_ = *kind;
  } else {
    throw Error(
        fmt::format("it is {}\n  help: give an executable, shared library, object, archive, fat binary, cubin, "
                    "PTX or .cu file",
                    bytes.empty()             ? "empty"
                    : bytes.starts_with("#!") ? "a script"
                                              : "of no kind that holds CUDA code"));
  }
}

const char* Input::kind_name() const {
  constexpr std::array names{"executable", "shared library", "object", "archive", "fat binary", "cubin", "PTX"};
  return names.at(size_t(kind_));
}

std::string Input::file_name_of(const Image& image) const {
  size_t number = 1;
  for (const Part& part : parts_) {
    const std::vector<Image>& images = part.container.images;
    const auto place = std::ranges::find_if(images, [&](const Image& each) { return &each == &image; });
    number += place - images.begin();
    if (place != images.end()) break;
  }
  return fmt::format("{}.{}.{}.{}", path_.filename().native(), number, architecture_of(image), kind_of(image));
}

std::optional<Input::Kind> Input::add(std::string_view bytes, const std::string& member) {
  if (fatbin::ElfFile::has_magic(bytes)) return add_elf(bytes, member);
  if (bytes.starts_with(fat_binary_magic)) {
    for (fatbin::Container& each : fatbin::read_containers(bytes)) parts_.push_back({std::move(each), member});
    return Kind::fat_binary;
  }
  if (!is_ptx(bytes)) return std::nullopt;
  add_ptx(fatbin::up_to_null(bytes), member);
  return Kind::ptx;
}

Input::Kind Input::add_elf(std::string_view bytes, const std::string& member) {
  const fatbin::ElfFile elf(bytes);
  if (elf.machine() == EM_CUDA) {
    const Image image{
        .kind = Image::Kind::cubin, .arch = fatbin::cubin_architecture(bytes), .stored = bytes, .size = bytes.size()};
    parts_.push_back({{{image}}, member});
    return Kind::cubin;
  }
  for (const fatbin::Section& section : elf.sections()) {
    const bool is_relocatable = section.name == "__nv_relfatbin";
    if (section.name != ".nv_fatbin" && !is_relocatable) continue;
    for (const fatbin::Container& each : fatbin::read_containers(section.bytes))
      parts_.push_back({each, member, is_relocatable, is_relocatable && fatbin::is_device_runtime(each)});
  }
  host_files_.push_back(elf);
  return elf.type() == ET_REL ? Kind::object : elf.is_library() ? Kind::shared_library : Kind::executable;
}

void Input::add_archive(std::string_view bytes) {
  constexpr const char* what = "the archive";
  const bool is_thin = bytes.starts_with(thin_archive_magic);
  std::string_view long_names;
  for (size_t at = SARMAG; at < bytes.size(); at += at % 2) {
    const auto header = fatbin::read_at<ar_hdr>(bytes, at, what);
    at += sizeof header;
    std::string_view name = trimmed({header.ar_name, sizeof header.ar_name});
    const bool is_table = name == "/" || name == "//" || name == "/SYM64/";
    // A thin archive names files beside it.
    const uint64_t size = is_thin && !is_table ? 0 : decimal_field({header.ar_size, sizeof header.ar_size});
    const std::string_view contents = fatbin::slice(bytes, at, size, what);
    at += size;
    if (name == "//") long_names = contents;
    if (is_table) continue;
    if (name.starts_with('/')) {
      const uint64_t start = decimal_field(name.substr(1));
      name = fatbin::slice(long_names, start, std::min<uint64_t>(long_names.size() - start, PATH_MAX), what);
      name = name.substr(0, name.find('\n'));
    }
    const std::string member(name.substr(0, name.size() - name.ends_with('/')));
    add(is_thin ? files_.emplace_back(path_.parent_path() / member).bytes() : contents, member);
  }
}

void Input::add_ptx(std::string_view text, const std::string& member) {
  std::vector<ptx::Source> sources{{member.empty() ? path_.native() : member, std::string(text)}};
  const ptx::Module module = ptx::parse_module(std::move(sources));
  const ptx::Unit& unit = module.units.at(0);
  const Image image{.kind = Image::Kind::ptx,
                    .arch = unit.target,
                    .is_arch_specific = text.find(fmt::format(".target sm_{}a", unit.target)) != text.npos,
                    .major_version = unit.version / 10,
                    .minor_version = unit.version % 10,
                    .stored = text,
                    .size = text.size()};
  parts_.push_back({{{image}}, member});
}

}  // namespace drywarp::inspect
