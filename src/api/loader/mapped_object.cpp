#include "mapped_object.h"

#include "support/error.h"
#include "support/paths.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace drywarp::loader {

// Other threads may be running code in these pages, so they stay executable where the system allows both.
WritablePages::WritablePages(Pages pages) : pages_(pages) {
  void* const start = reinterpret_cast<void*>(pages.start);
  if (mprotect(start, pages.size, pages.access | PROT_WRITE) != 0 &&
      mprotect(start, pages.size, PROT_READ | PROT_WRITE) != 0)
    throw Error("the system forbids the change of its code in memory that drywarp needs");
}

WritablePages::~WritablePages() { mprotect(reinterpret_cast<void*>(pages_.start), pages_.size, pages_.access); }

std::unique_ptr<MappedObject> MappedObject::open(const link_map& map) try {
  if (*map.l_name != 0) return std::make_unique<MappedObject>(map, map.l_name);
  const bool was_given_to_loader = getauxval(AT_BASE) == 0;
  return std::make_unique<MappedObject>(map, was_given_to_loader ? program_path() : "/proc/self/exe");
} catch (const Error&) {
  return nullptr;
}

MappedObject::MappedObject(const link_map& map, const std::filesystem::path& path)
    : map_(map), file_(path), elf_(file_.bytes()) {
  const char* const bytes = file_.bytes().data();
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(bytes);
  segments_ = {reinterpret_cast<const Elf64_Phdr*>(bytes + header.e_phoff), header.e_phnum};
  const auto dynamic = std::ranges::find(segments_, uint32_t{PT_DYNAMIC}, &Elf64_Phdr::p_type);
  if (dynamic == segments_.end() || map.l_addr + dynamic->p_vaddr != reinterpret_cast<uintptr_t>(map.l_ld))
    throw Error("the file is not the one that was mapped");
  names_ = table<char>(SHT_STRTAB).data();
  if (names_ != nullptr) symbols_ = table<Elf64_Sym>(SHT_DYNSYM);
}

uintptr_t MappedObject::find_function(std::string_view name) const {
  const auto found = std::ranges::find_if(symbols_, [&](const Elf64_Sym& symbol) {
    return symbol.st_shndx != SHN_UNDEF && *name_at(symbol.st_name) == name[0] && name_at(symbol.st_name) == name;
  });
  return found != symbols_.end() ? map_.l_addr + found->st_value : 0;
}

size_t MappedObject::thread_storage_size() const {
  const auto segment = std::ranges::find(segments_, uint32_t{PT_TLS}, &Elf64_Phdr::p_type);
  return segment != segments_.end() ? segment->p_memsz + segment->p_align : 0;
}

Pages MappedObject::pages_of(const void* start, size_t size) const {
  const auto address = reinterpret_cast<uintptr_t>(start);
  Pages pages{.start = address & -uintptr_t(getpagesize()), .access = PROT_READ};
  pages.size = address + size - pages.start;
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type != PT_LOAD || address - map_.l_addr - segment.p_vaddr >= segment.p_memsz) continue;
    if ((segment.p_flags & PF_W) != 0) pages.access |= PROT_WRITE;
    if ((segment.p_flags & PF_X) != 0) pages.access |= PROT_EXEC;
  }
  return pages;
}

}  // namespace drywarp::loader
