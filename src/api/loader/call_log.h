// Leads the calls of drywarp's libraries through the logger. It does so by changing their tables of symbols in memory,
// before anything is bound to them, so a run without the log pays nothing for it.
#pragma once

#include "fatbin/elf.h"

#include <elf.h>

#include <string>
#include <vector>

namespace drywarp::loader {

struct Export {
  std::string_view name;  // A view into the file.
  Elf64_Sym* entry;       // In the mapped library's own table.
};

std::vector<Export> exported_functions(const fatbin::ElfFile& library, uint64_t base);

class CallLog {
 public:
  // For each of drywarp's libraries, the logger's among them, once it is mapped. Throws Error.
  void add(const std::string& path, uint64_t base);

 private:
  uint64_t logger_ = 0;
  std::vector<std::pair<std::string, uint64_t>> waiting_;  // for the logger, which most runs never load
};

}  // namespace drywarp::loader
