// The sections and symbols of a 64-bit little-endian ELF file: a host program or a cubin.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace drywarp::fatbin {

struct Section {
  std::string_view name;
  uint32_t type;
  uint32_t link;
  uint64_t address;
  uint64_t size;
  std::string_view bytes;  // Empty for a section that takes no room in the file.
};

struct Symbol {
  std::string_view name;
  uint64_t address;
  uint64_t size;
  bool is_function;
  bool is_defined;
  uint8_t other;  // Visibility, and flags whose meaning belongs to the processor.
  bool is_weak;
  uint16_t section;
};

// Views into `bytes`, which must outlive it. Damage throws Error.
class ElfFile {
 public:
  enum class Table { full, dynamic };

  // Whether the bytes start like an ELF file, of any word size.
  static bool has_magic(std::string_view bytes);

  explicit ElfFile(std::string_view bytes);

  // ET_* and EM_* of <elf.h>.
  uint16_t type() const { return type_; }
  uint16_t machine() const { return machine_; }
  // Whether the system starts it through the dynamic loader.
  bool has_interpreter() const { return has_interpreter_; }
  // A shared library, as opposed to a position-independent executable.
  bool is_library() const;
  // The names of the shared libraries that it is linked with.
  std::vector<std::string_view> needed_libraries() const;

  std::span<const Section> sections() const { return sections_; }
  const Section* find_section(std::string_view name) const;
  // In the table's own order; empty where the table was stripped.
  std::vector<Symbol> symbols(Table table = Table::full) const;

 private:
  uint16_t type_ = 0;
  uint16_t machine_ = 0;
  bool has_interpreter_ = false;
  std::vector<Section> sections_;
};

}  // namespace drywarp::fatbin
