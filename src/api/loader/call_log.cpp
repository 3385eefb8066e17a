#include "call_log.h"

#include "libraries.h"

namespace drywarp::loader {

void CallLog::add(const MappedObject& library) {
  const std::string_view path = library.map().l_name, target_prefix = "target_of_";
  const bool is_log = path.ends_with(log_library_name);
  if (!is_log && !is_on()) return;
  for (const Elf64_Sym& symbol : library.symbols()) {
    const std::string_view name = library.name_at(symbol.st_name);
    const uintptr_t address = library.map().l_addr + symbol.st_value;
    if (symbol.st_shndx == SHN_UNDEF) continue;
    if (is_log && name.starts_with(target_prefix)) {
      functions_[std::string(name.substr(target_prefix.size()))].target = reinterpret_cast<uintptr_t*>(address);
    } else if (is_log) {
      functions_[std::string(name)].wrapper = address;
    } else if (const auto found = functions_.find(name); found != functions_.end() && found->second.target != nullptr) {
      *found->second.target = address;
    }
  }
}

uintptr_t CallLog::entry_for(std::string_view name, uintptr_t address) const {
  const auto found = functions_.find(name);
  return found != functions_.end() ? found->second.wrapper : address;
}

bool CallLog::lacks(std::string_view name) const {
  const auto found = functions_.find(name);
  return found != functions_.end() && found->second.target != nullptr && *found->second.target == 0;
}

}  // namespace drywarp::loader
