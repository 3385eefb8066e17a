#include "takeover.h"

#include "missing_functions.h"

#include "support/error.h"
#include "support/host/jump.h"

#include <algorithm>
#include <unordered_map>

namespace drywarp::loader {
namespace {

using fatbin::Symbol;
using host::Jump;

bool is_defined_function(const Symbol& symbol) { return symbol.is_function && symbol.is_defined; }

bool has_room_for_jump(const Symbol& function, std::span<const Symbol> symbols) {
  if (function.size >= sizeof(Jump)) return true;
  const uint64_t end = function.address + sizeof(Jump);
  const uint64_t padded_end =
      (function.address + function.size + host::function_alignment - 1) & -host::function_alignment;
  return end <= padded_end && std::ranges::none_of(symbols, [&](const Symbol& other) {
           return is_defined_function(other) && other.address > function.address && other.address < end;
         });
}

}  // namespace

void overwrite_with_jumps(const MappedObject& object, std::span<const Redirection> redirections) {
  if (redirections.empty()) return;
  const auto [first, last] = std::ranges::minmax(redirections, {}, &Redirection::from);
  const WritablePages writable(
      object.pages_of(reinterpret_cast<void*>(first.from), last.from + sizeof(Jump) - first.from));
  for (const auto& [from, to] : redirections) std::ranges::copy(host::jump_to(to), reinterpret_cast<uint8_t*>(from));
}

void take_over(const MappedObject& object, const StaticCudart& cudart, const MappedObject& runtime,
               const CallLog& log) {
  std::unordered_map<std::string_view, uintptr_t> replacements;
  for (const Elf64_Sym& symbol : runtime.symbols()) {
    if (symbol.st_shndx == SHN_UNDEF) continue;
    // A function that differs in CUDA 12 has a twin for that.
    constexpr std::string_view suffix = "_cuda12";
    const std::string_view name = runtime.name_at(symbol.st_name);
    const uintptr_t address = log.entry_for(name, runtime.map().l_addr + symbol.st_value);
    if (!name.ends_with(suffix)) {
      replacements.emplace(name, address);
    } else if (cudart.version == 12) {
      replacements[name.substr(0, name.size() - suffix.size())] = address;
    }
  }

  // The runtime's code is one piece. A function within it that drywarp does not know is a newer release's.
  uint64_t first = UINT64_MAX, last = 0;
  for (const Symbol& symbol : cudart.symbols) {
    if (!is_defined_function(symbol) || !replacements.contains(symbol.name)) continue;
    first = std::min(first, symbol.address);
    last = std::max(last, symbol.address);
  }
  std::vector<Redirection> redirections;
  for (const Symbol& symbol : cudart.symbols) {
    if (!is_defined_function(symbol) || symbol.address < first || symbol.address > last) continue;
    const auto known = replacements.find(symbol.name);
    if (known == replacements.end() && !symbol.name.starts_with("cuda")) continue;
    if (!has_room_for_jump(symbol, cudart.symbols)) {
      throw Error("its " + std::string(symbol.name) + " is too short to redirect\n  help: link it with -cudart shared");
    }
    redirections.push_back(
        {object.map().l_addr + symbol.address,
         known != replacements.end() ? known->second : stub_for(symbol.name, *library_of_function(symbol.name))});
  }
  overwrite_with_jumps(object, redirections);
}

}  // namespace drywarp::loader
