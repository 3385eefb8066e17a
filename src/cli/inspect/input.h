// A file of any kind that holds device code, taken apart into its containers of images.
#pragma once

#include <deque>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "fatbin/container.h"
#include "support/file.h"

namespace drywarp::inspect {

// The device code of one translation unit, or of one device link.
struct Part {
  fatbin::Container container;
  std::string member;  // of an archive
  bool is_relocatable = false;
  bool is_device_runtime = false;
};

// "ptx", "cubin", or "other" for the likes of link-time optimisation's code.
const char* kind_of(const fatbin::Image& image);
const char* compression_of(const fatbin::Image& image);
// "sm_90a"
std::string architecture_of(const fatbin::Image& image);
// "9.0"; empty for the other kinds.
std::string ptx_version_of(const fatbin::Image& image);

// Throws an Error for a file of no such kind, and for damage.
class Input {
 public:
  enum class Kind { executable, shared_library, object, archive, fat_binary, cubin, ptx };

  explicit Input(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  Kind kind() const { return kind_; }
  const char* kind_name() const;
  // Whether the host's linker has been through it.
  bool is_linked() const { return kind_ == Kind::executable || kind_ == Kind::shared_library; }

  const std::vector<Part>& parts() const { return parts_; }
  // "a.out.2.sm_90.ptx" for the second image of all, which must be one of the parts' own.
  std::string file_name_of(const fatbin::Image& image) const;
  // The file itself, or an archive's members.
  const std::vector<fatbin::ElfFile>& host_files() const { return host_files_; }

 private:
  // Empty for bytes that hold no kind of device code.
  std::optional<Kind> add(std::string_view bytes, const std::string& member);
  Kind add_elf(std::string_view bytes, const std::string& member);
  void add_archive(std::string_view bytes);
  void add_ptx(std::string_view text, const std::string& member);

  std::filesystem::path path_;
  std::deque<MappedFile> files_;  // everything else points into these
  Kind kind_;
  std::vector<Part> parts_;
  std::vector<fatbin::ElfFile> host_files_;
};

}  // namespace drywarp::inspect
