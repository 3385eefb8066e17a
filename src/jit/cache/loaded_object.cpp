#include "jit/cache/loaded_object.h"

#include <dlfcn.h>
#include <elf.h>
#include <fmt/core.h>

#include <cstring>
#include <vector>

#include "ptx/ir/module.h"
#include "support/error.h"
#include "support/host/relocation.h"

namespace drywarp::jit {
namespace {

using host::Stub;

[[noreturn]] void refuse(std::string_view what) { throw Error(fmt::format("cannot load compiled code: {}", what)); }

std::string_view slice(std::string_view bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) refuse("it is truncated");
  return bytes.substr(offset, size);
}

template <class Row>
std::vector<Row> table(std::string_view bytes, uint64_t offset, uint64_t size) {
  std::vector<Row> rows(slice(bytes, offset, size).size() / sizeof(Row));
  std::memcpy(rows.data(), bytes.data() + offset, rows.size() * sizeof(Row));
  return rows;
}

bool is_loaded(const Elf64_Shdr& section) {
  return section.sh_type == SHT_PROGBITS && (section.sh_flags & SHF_ALLOC) != 0;
}

}  // namespace

LoadedObject::LoadedObject(std::string_view object) {
  const Elf64_Ehdr header = table<Elf64_Ehdr>(object, 0, sizeof(Elf64_Ehdr))[0];
  if (header.e_machine != host::elf_machine || header.e_type != ET_REL) refuse("it is no object file for this host");
  auto sections = table<Elf64_Shdr>(object, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  const auto symbol_table = std::ranges::find(sections, SHT_SYMTAB, &Elf64_Shdr::sh_type);
  if (symbol_table == sections.end()) refuse("it has no symbols");
  const auto symbols = table<Elf64_Sym>(object, symbol_table->sh_offset, symbol_table->sh_size);
  const Elf64_Shdr& string_table = sections.at(symbol_table->sh_link);
  const std::string_view strings = slice(object, string_table.sh_offset, string_table.sh_size);

  size_t size = sizeof(Stub) * size_t(std::ranges::count(symbols, SHN_UNDEF, &Elf64_Sym::st_shndx));
  for (Elf64_Shdr& section : sections) {
    if (!is_loaded(section)) continue;
    section.sh_addr = ptx::align_up(size, std::max<uint64_t>(section.sh_addralign, 1));
    size = section.sh_addr + section.sh_size;
  }
  memory_ = ExecutableMemory(size);
  for (const Elf64_Shdr& section : sections) {
    if (is_loaded(section))
      std::memcpy(memory_.data() + section.sh_addr, slice(object, section.sh_offset, section.sh_size).data(),
                  section.sh_size);
  }

  std::vector<std::byte*> addresses;
  auto* stub = reinterpret_cast<Stub*>(memory_.data());
  for (const Elf64_Sym& symbol : symbols) {
    const std::string_view rest = strings.substr(symbol.st_name);
    const std::string name(rest.substr(0, rest.find('\0')));
    if (symbol.st_shndx != SHN_UNDEF) {
      addresses.push_back(symbol.st_shndx < sections.size()
                              ? memory_.data() + sections[symbol.st_shndx].sh_addr + symbol.st_value
                              : nullptr);
      if (ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL) symbols_[name] = addresses.back();
      continue;
    }
    *stub = {.target = name.empty() ? nullptr : dlsym(RTLD_DEFAULT, name.c_str())};
    if (stub->target == nullptr && !name.empty()) refuse(fmt::format("it needs `{}`", name));
    addresses.push_back(reinterpret_cast<std::byte*>(stub++));
  }

  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_RELA || !is_loaded(sections.at(section.sh_info))) continue;
    const Elf64_Shdr& patched = sections[section.sh_info];
    for (const Elf64_Rela& relocation : table<Elf64_Rela>(object, section.sh_offset, section.sh_size)) {
      const auto type = ELF64_R_TYPE(relocation.r_info);
      const std::byte* target = addresses.at(ELF64_R_SYM(relocation.r_info)) + relocation.r_addend;
      if (relocation.r_offset > patched.sh_size ||
          !host::relocate(type, memory_.data() + patched.sh_addr + relocation.r_offset,
                          patched.sh_size - relocation.r_offset, target))
        refuse(fmt::format("it has a bad relocation of type {}", type));
    }
  }
  memory_.seal();
}

void* LoadedObject::find(const std::string& symbol) const {
  const auto found = symbols_.find(symbol);
  if (found == symbols_.end()) refuse(fmt::format("it lacks `{}`", symbol));
  return found->second;
}

}  // namespace drywarp::jit
