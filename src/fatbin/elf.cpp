// Reads ELF by hand: this runs inside the dynamic loader for every library of every process, where libelf and the
// libraries behind it would cost more than the reading.
#include "fatbin/elf.h"

#include "fatbin/bytes.h"
#include "support/budget.h"

#include <elf.h>

#include <algorithm>

namespace drywarp::fatbin {
namespace {

// A cubin marks shared, local and uninitialised global memory with types of its own, which like SHT_NOBITS have a
// size and no bytes. Their numbers vary with the toolkit; their names do not.
bool is_stored(const Elf64_Ehdr& file, const Elf64_Shdr& section, std::string_view name) {
  if (section.sh_type == SHT_NULL || section.sh_type == SHT_NOBITS) return false;
  if (file.e_machine != EM_CUDA) return true;
  return name.find(".shared") == name.npos && name.find(".nv.local") == name.npos && !name.ends_with(".nv.global");
}

// Names share their endings and sections may overlap, so that a small table could make its readers go through the same
// bytes again and again.
class Overlap {
 public:
  explicit Overlap(uint64_t size) : budget_(16 * size + (uint64_t{1} << 24)) {}

  std::string_view count(std::string_view part, const char* what) {
    if (!budget_.take(part.size())) throw Error(std::string(what) + " names the same bytes too many times");
    return part;
  }

 private:
  Budget budget_;
};

std::vector<Section> read_sections(std::string_view bytes, const Elf64_Ehdr& file) {
  if (file.e_shoff == 0) return {};
  constexpr const char* what = "the ELF section table";
  // Counts too large for the file's header stand in the first section's.
  const auto first = read_at<Elf64_Shdr>(bytes, file.e_shoff, what);
  const uint64_t count = std::min<uint64_t>(file.e_shnum != 0 ? file.e_shnum : first.sh_size, bytes.size());
  const uint64_t names_index = file.e_shstrndx != SHN_XINDEX ? file.e_shstrndx : first.sh_link;
  const std::string_view table = slice(bytes, file.e_shoff, count * sizeof(Elf64_Shdr), what);
  const auto header_at = [&](uint64_t index) { return read_at<Elf64_Shdr>(table, index * sizeof(Elf64_Shdr), what); };
  const std::string_view names = slice(bytes, header_at(names_index).sh_offset, header_at(names_index).sh_size, what);

  std::vector<Section> sections;
  sections.reserve(count);
  Overlap overlap(bytes.size());
  for (uint64_t index = 0; index < count; ++index) {
    const Elf64_Shdr header = header_at(index);
    Section section{overlap.count(string_at(names, header.sh_name, what), what), header.sh_type, header.sh_link,
                    header.sh_addr, header.sh_size};
    if (is_stored(file, header, section.name)) {
      section.bytes = overlap.count(slice(bytes, header.sh_offset, header.sh_size, "an ELF section"), what);
    }
    sections.push_back(section);
  }
  return sections;
}

}  // namespace

bool ElfFile::has_magic(std::string_view bytes) { return bytes.starts_with(ELFMAG); }

ElfFile::ElfFile(std::string_view bytes) {
  if (!has_magic(bytes)) throw Error("it is not an ELF file");
  const auto header = read_at<Elf64_Ehdr>(bytes, 0, "the ELF header");
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB) {
    throw Error("it is not a 64-bit little-endian ELF file");
  }
  type_ = header.e_type;
  machine_ = header.e_machine;
  sections_ = read_sections(bytes, header);

  constexpr const char* what = "the ELF segment table";
  const std::string_view segments = slice(bytes, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr), what);
  for (size_t offset = 0; offset < segments.size(); offset += sizeof(Elf64_Phdr)) {
    has_interpreter_ |= read_at<Elf64_Phdr>(segments, offset, what).p_type == PT_INTERP;
  }
}

// Self-contained executables can be position-independent too, but import nothing.
bool ElfFile::is_library() const {
  return type_ == ET_DYN && !has_interpreter_ && std::ranges::any_of(symbols(Table::dynamic), [](const Symbol& symbol) {
           return !symbol.is_defined && !symbol.name.empty();
         });
}

std::vector<std::string_view> ElfFile::needed_libraries() const {
  constexpr const char* what = "the ELF table of libraries";
  const auto table = std::ranges::find(sections_, uint32_t{SHT_DYNAMIC}, &Section::type);
  if (table == sections_.end() || table->link >= sections_.size()) return {};
  std::vector<std::string_view> names;
  for (size_t offset = 0; offset < table->bytes.size(); offset += sizeof(Elf64_Dyn)) {
    const auto entry = read_at<Elf64_Dyn>(table->bytes, offset, what);
    if (entry.d_tag == DT_NEEDED) names.push_back(string_at(sections_[table->link].bytes, entry.d_un.d_val, what));
  }
  return names;
}

const Section* ElfFile::find_section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found != sections_.end() ? &*found : nullptr;
}

std::vector<Symbol> ElfFile::symbols(Table table) const {
  constexpr const char* what = "the ELF symbol table";
  const uint32_t type = table == Table::full ? SHT_SYMTAB : SHT_DYNSYM;
  const auto section = std::ranges::find(sections_, type, &Section::type);
  if (section == sections_.end()) return {};
  const std::string_view names = section->link < sections_.size() ? sections_[section->link].bytes : "";

  Overlap overlap(names.size() + section->bytes.size());
  std::vector<Symbol> symbols;
  symbols.reserve(section->bytes.size() / sizeof(Elf64_Sym));
  for (size_t offset = 0; offset < section->bytes.size(); offset += sizeof(Elf64_Sym)) {
    const auto entry = read_at<Elf64_Sym>(section->bytes, offset, what);
    symbols.push_back({overlap.count(string_at(names, entry.st_name, what), what), entry.st_value, entry.st_size,
                       ELF64_ST_TYPE(entry.st_info) == STT_FUNC, entry.st_shndx != SHN_UNDEF, entry.st_other,
                       ELF64_ST_BIND(entry.st_info) == STB_WEAK, entry.st_shndx});
  }
  return symbols;
}

}  // namespace drywarp::fatbin
