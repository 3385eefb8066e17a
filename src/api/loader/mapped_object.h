// An executable or library that the dynamic loader has mapped, with the file that it came from.
#pragma once

#include "fatbin/elf.h"
#include "support/file.h"

#include <link.h>

#include <memory>
#include <span>

namespace drywarp::loader {

// Pages of an object's code or tables, with the access that its file gives them.
struct Pages {
  uintptr_t start = 0;
  size_t size = 0;
  int access = 0;
};

// Lets this process change its own copy of the pages for a while. Throws Error where the system forbids that.
class WritablePages {
 public:
  explicit WritablePages(Pages pages);
  WritablePages(const WritablePages&) = delete;
  WritablePages& operator=(const WritablePages&) = delete;
  ~WritablePages();

 private:
  Pages pages_;
};

class MappedObject {
 public:
  // Null for what the loader accepts and we cannot read, such as a packed or execute-only program.
  static std::unique_ptr<MappedObject> open(const link_map& map);
  MappedObject(const link_map& map, const std::filesystem::path& path);

  const link_map& map() const { return map_; }
  const fatbin::ElfFile& elf() const { return elf_; }
  bool is_executable() const { return *map_.l_name == 0; }

  // One of its tables, where the loader reads it.
  template <class Entry>
  std::span<Entry> table(uint32_t section_type) const {
    for (const fatbin::Section& section : elf_.sections()) {
      if (section.type == section_type && section.address != 0)
        return {reinterpret_cast<Entry*>(map_.l_addr + section.address), section.size / sizeof(Entry)};
    }
    return {};
  }
  std::span<Elf64_Sym> symbols() const { return symbols_; }
  // At this offset among the names of its symbols, libraries and versions.
  const char* name_at(uint32_t offset) const { return names_ + offset; }

  // The address of a function that it exports, or 0.
  uintptr_t find_function(std::string_view name) const;

  // What each thread needs of it, at most.
  size_t thread_storage_size() const;

  // The addresses must lie within one segment.
  Pages pages_of(const void* start, size_t size) const;

 private:
  const link_map& map_;
  MappedFile file_;
  fatbin::ElfFile elf_;
  std::span<const Elf64_Phdr> segments_;
  std::span<Elf64_Sym> symbols_;
  const char* names_ = nullptr;
};

}  // namespace drywarp::loader
