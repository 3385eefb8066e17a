// An object is mapped before the libraries that it needs, and all are mapped before any is relocated. So an import gets
// its stub at once, and loses it if an object that comes later defines the name.
#include "imports.h"

#include "missing_functions.h"

#include <algorithm>

namespace drywarp::loader {
namespace {

constexpr Elf64_Half version_index_mask = 0x7fff;

template <class Entry>
Entry* at_offset(void* base, size_t offset) {
  return reinterpret_cast<Entry*>(static_cast<char*>(base) + offset);
}

// A version of a library that an object requires.
struct Need {
  Elf64_Verneed* library;
  Elf64_Vernaux* version;
};

std::vector<Need> needs_of(const MappedObject& object) {
  std::vector<Need> needs;
  auto* library = at_offset<Elf64_Verneed>(object.table<char>(SHT_GNU_verneed).data(), 0);
  for (; library != nullptr;
       library = library->vn_next != 0 ? at_offset<Elf64_Verneed>(library, library->vn_next) : nullptr) {
    auto* version = at_offset<Elf64_Vernaux>(library, library->vn_aux);
    for (unsigned count = 0; count < library->vn_cnt;
         ++count, version = at_offset<Elf64_Vernaux>(version, version->vna_next))
      needs.push_back({library, version});
  }
  return needs;
}

// The loader looks up no hidden symbol, and takes an absolute one's value as it is.
void bind(Elf64_Sym& symbol, uintptr_t address) {
  symbol.st_other = STV_HIDDEN;
  symbol.st_shndx = SHN_ABS;
  symbol.st_value = address;
}

}  // namespace

void Imports::add(const MappedObject& object) {
  learn_definitions(object);
  for (const std::string_view name : object.elf().needed_libraries()) {
    if (const NvidiaLibrary* library = find_nvidia_library(name)) needed_.insert(library);
  }
  const LibrariesByVersion versioned = read_versions(object);
  const std::span<Elf64_Sym> symbols = object.symbols();
  const std::span<const Elf64_Half> versions = object.table<Elf64_Half>(SHT_GNU_versym);
  Importer importer{.pages = object.pages_of(symbols.data(), symbols.size_bytes()), .names = object.name_at(0)};
  std::optional<WritablePages> writable;
  for (size_t index = 1; index < symbols.size(); ++index) {
    Elf64_Sym& symbol = symbols[index];
    if (symbol.st_shndx != SHN_UNDEF || ELF64_ST_BIND(symbol.st_info) == STB_WEAK) continue;
    const std::string_view name = object.name_at(symbol.st_name);
    const bool is_dlsym = name == "dlsym" && !std::string_view(object.map().l_name).starts_with(replacement_prefix_);
    const auto version = versioned.find(index < versions.size() ? versions[index] & version_index_mask : 0);
    const NvidiaLibrary* library = version != versioned.end() ? version->second : library_of_function(name);
    if (!is_dlsym && (!needed_.contains(library) || defined_.contains(std::string(name)))) continue;

    if (!writable) writable.emplace(importer.pages);
    if (!is_dlsym) importer.stubbed.emplace_back(&symbol, symbol);
    bind(symbol, is_dlsym ? dlsym_with_stubs() : stub_for(name, *library));
  }
  writable.reset();
  if (!importer.stubbed.empty()) importers_.insert_or_assign(&object.map(), std::move(importer));
  if (!versioned.empty()) waive_versions(object);
}

void Imports::learn_definitions(const MappedObject& object) {
  const size_t known = defined_.size();
  for (const Elf64_Sym& symbol : object.symbols()) {
    const char* const name = object.name_at(symbol.st_name);
    if (symbol.st_shndx == SHN_UNDEF || (name[0] == '_' && name[1] == 'Z')) continue;
    if (library_of_function(name) != nullptr) defined_.emplace(name);
    if (std::string_view(name) == "dlsym") offer_dlsym(object.map().l_addr + symbol.st_value);
  }
  if (defined_.size() == known) return;
  for (auto& [map, importer] : importers_) {
    std::optional<WritablePages> writable;
    std::erase_if(importer.stubbed, [&, &importer = importer](const std::pair<Elf64_Sym*, Elf64_Sym>& import) {
      if (!defined_.contains(importer.names + import.second.st_name)) return false;
      if (!writable) writable.emplace(importer.pages);
      *import.first = import.second;
      return true;
    });
  }
}

// Only a stand-in's: their functions may have any name, and a replacement's have its prefix.
Imports::LibrariesByVersion Imports::read_versions(const MappedObject& object) const {
  LibrariesByVersion libraries;
  for (const auto& [library, version] : needs_of(object)) {
    const char* const name = object.name_at(library->vn_file);
    if (has_stand_in(name, replacement_prefix_)) libraries[version->vna_other] = find_nvidia_library(name);
  }
  return libraries;
}

// The stand-in has neither the name nor the versions of the libraries that it stands for. So the object's symbols ask
// for no version, and each need of one becomes a copy of another need. Where there is none, it becomes a weak need of
// the executable, whose name is empty.
void Imports::waive_versions(const MappedObject& object) const {
  const LibrariesByVersion waived = read_versions(object);
  const auto is_waived = [&](const Need& need) { return waived.contains(need.version->vna_other); };
  {
    const std::span<Elf64_Half> versions = object.table<Elf64_Half>(SHT_GNU_versym);
    const WritablePages writable(object.pages_of(versions.data(), versions.size_bytes()));
    std::ranges::replace_if(
        versions, [&](Elf64_Half version) { return waived.contains(version & version_index_mask); }, VER_NDX_GLOBAL);
  }
  const std::span<char> table = object.table<char>(SHT_GNU_verneed);
  const WritablePages writable(object.pages_of(table.data(), table.size()));
  const std::vector<Need> needs = needs_of(object);
  const auto kept = std::ranges::find_if_not(needs, is_waived);
  for (const Need& need : needs) {
    if (!is_waived(need)) continue;
    need.library->vn_file = kept != needs.end() ? kept->library->vn_file : 0;
    need.version->vna_flags |= VER_FLG_WEAK;
    if (kept == needs.end()) continue;
    need.version->vna_name = kept->version->vna_name;
    need.version->vna_hash = kept->version->vna_hash;
  }
}

}  // namespace drywarp::loader
