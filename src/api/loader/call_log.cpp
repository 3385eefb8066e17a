#include "call_log.h"

#include "../log/entry.h"
#include "libraries.h"
#include "machine_code.h"

#include "support/error.h"
#include "support/file.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace drywarp::loader {
namespace {

struct Detour {
  Tag tag;
  Jump jump;
  log::Callee callee;
};

bool is_logged(std::string_view name) {
  return (name.starts_with("cu") || name.starts_with("__cu") || name.starts_with("nv") || name.starts_with("__nv")) &&
         !name.starts_with("__cudaDrywarp");
}

void protect_pages(const void* first, const void* end, int access) {
  const uintptr_t start = reinterpret_cast<uintptr_t>(first) & -uintptr_t(getpagesize());
  if (mprotect(reinterpret_cast<void*>(start), reinterpret_cast<uintptr_t>(end) - start, access) != 0)
    throw Error("the system forbids the change of drywarp's own libraries that --log-calls needs");
}

void add_detours(const std::string& path, uint64_t base, uint64_t logger) {
  const MappedFile file(path);
  const fatbin::ElfFile library(file.bytes());
  std::vector<Export> functions = exported_functions(library, base);
  std::erase_if(functions, [](const Export& function) { return !is_logged(function.name); });
  if (functions.empty()) return;

  void* memory =
      mmap(nullptr, functions.size() * sizeof(Detour), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw Error("there is no memory for --log-calls");
  auto* detour = static_cast<Detour*>(memory);
  const auto* names = reinterpret_cast<const char*>(base + library.find_section(".dynstr")->address);
  protect_pages(functions.front().entry, functions.back().entry + 1, PROT_READ | PROT_WRITE);
  for (const auto& [name, entry] : functions) {
    *detour = {tag_with(reinterpret_cast<uintptr_t>(&detour->callee)),
               jump_to(logger),
               {names + entry->st_name, base + entry->st_value}};
    entry->st_value = reinterpret_cast<uintptr_t>(detour++) - base;
  }
  // Some linkers put the table on one page with code.
  protect_pages(functions.front().entry, functions.back().entry + 1, PROT_READ | PROT_EXEC);
  protect_pages(memory, detour, PROT_READ | PROT_EXEC);
}

}  // namespace

std::vector<Export> exported_functions(const fatbin::ElfFile& library, uint64_t base) {
  const fatbin::Section* table = library.find_section(".dynsym");
  if (table == nullptr) throw Error("one of drywarp's own libraries is damaged");
  auto* entry = reinterpret_cast<Elf64_Sym*>(base + table->address);
  std::vector<Export> functions;
  for (const fatbin::Symbol& symbol : library.symbols(fatbin::ElfFile::Table::dynamic)) {
    if (symbol.is_function && symbol.is_defined) functions.push_back({symbol.name, entry});
    ++entry;
  }
  return functions;
}

void CallLog::add(const std::string& path, uint64_t base) {
  if (path.ends_with(log_library_name)) {
    const MappedFile file(path);
    for (const auto& [name, entry] : exported_functions(fatbin::ElfFile(file.bytes()), base)) {
      if (name == log::entry_name) logger_ = base + entry->st_value;
    }
  } else if (!path.ends_with("_cudart.12.so")) {  // which only jumps to libdrywarp.so
    waiting_.emplace_back(path, base);
  }
  if (logger_ == 0) return;
  for (const auto& [library, its_base] : std::exchange(waiting_, {})) add_detours(library, its_base, logger_);
}

}  // namespace drywarp::loader
