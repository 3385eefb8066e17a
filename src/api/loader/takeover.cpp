// Finds cudart's functions in an object's symbol table, which the loader does not map, and patches its code in memory.
#include "takeover.h"

#include "call_log.h"
#include "jump.h"

#include "support/error.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <unordered_map>

namespace drywarp::loader {
namespace {

using fatbin::ElfFile;
using fatbin::Symbol;

constexpr std::string_view registration = "__cudaRegisterFatBinary";

bool is_defined_function(const Symbol& symbol) { return symbol.is_function && symbol.is_defined; }

bool defines(std::span<const Symbol> symbols, std::string_view name) {
  return std::ranges::any_of(symbols,
                             [&](const Symbol& each) { return is_defined_function(each) && each.name == name; });
}

// Every object of every process gets here, and nearly all are turned away without a walk through their symbols.
bool may_have_cudart(const ElfFile& elf) {
  const fatbin::Section* names = elf.find_section(".strtab");
  return names != nullptr &&
         memmem(names->bytes.data(), names->bytes.size(), registration.data(), registration.size()) != nullptr;
}

// Whether it has kernels to register and asks no other object to do that.
bool registers_kernels_itself(const ElfFile& elf) {
  return elf.find_section(".nvFatBinSegment") != nullptr &&
         std::ranges::none_of(elf.symbols(ElfFile::Table::dynamic), [](const Symbol& symbol) {
           return !symbol.is_defined && symbol.name.starts_with("__cudaRegister");
         });
}

// The versions lay out their structures differently, under the same names.
unsigned version_of(std::span<const Symbol> symbols) {
  if (defines(symbols, "cudaGetDeviceProperties_v2")) return 12;
  if (defines(symbols, "__cudaGetKernel")) return 13;
  throw Error("it was built with a CUDA older than 12, which is not supported\n  help: build it with nvcc 12 or 13");
}

bool has_room_for_jump(const Symbol& function, std::span<const Symbol> symbols) {
  if (function.size >= sizeof(Jump)) return true;
  const uint64_t end = function.address + sizeof(Jump);
  const uint64_t padded_end = (function.address + function.size + function_alignment - 1) & -function_alignment;
  return end <= padded_end && std::ranges::none_of(symbols, [&](const Symbol& other) {
           return is_defined_function(other) && other.address > function.address && other.address < end;
         });
}

struct Patch {
  uint64_t address;
  Jump code;
};

void apply(std::span<const Patch> patches) {
  const auto [first, last] = std::ranges::minmax(patches, {}, &Patch::address);
  const uint64_t start = first.address & -uint64_t(getpagesize());
  const auto protect = [&, size = last.address + sizeof(Jump) - start](int access) {
    if (mprotect(reinterpret_cast<void*>(start), size, access) == 0) return;
    throw Error("the system forbids changing its copy of the CUDA runtime\n  help: link it with -cudart shared");
  };
  protect(PROT_READ | PROT_WRITE);
  for (const Patch& patch : patches) std::memcpy(reinterpret_cast<void*>(patch.address), &patch.code, sizeof(Jump));
  protect(PROT_READ | PROT_EXEC);
}

}  // namespace

void require_loadable(const ElfFile& elf, bool has_device_code) {
  if (elf.machine() != EM_X86_64) throw Error("it was built for a processor other than x86-64");
  if (has_device_code && elf.type() != ET_REL && !elf.has_interpreter() && !elf.is_library()) {
    throw Error("it is linked wholly statically, so drywarp cannot be loaded into it\n  help: link it without -static");
  }
}

std::optional<StaticCudart> find_static_cudart(const char* path, uint64_t base) {
  std::optional<MappedFile> file;
  std::optional<ElfFile> elf;
  try {
    elf.emplace(file.emplace(path).bytes());
  } catch (const Error&) {
    // What the loader accepts and we cannot read, such as a packed or execute-only program, is taken to be free of
    // CUDA.
    return std::nullopt;
  }
  if (may_have_cudart(*elf)) {
    std::vector<Symbol> symbols = elf->symbols();
    if (defines(symbols, registration)) {
      const unsigned version = version_of(symbols);
      return StaticCudart{std::move(*file), std::move(symbols), base, version};
    }
  }
  if (registers_kernels_itself(*elf)) {
    throw Error(
        "it links the CUDA runtime statically and has been stripped, so its CUDA calls cannot be found\n"
        "  help: link it with -cudart shared, or do not strip it");
  }
  return std::nullopt;
}

void Takeover::redirect(const StaticCudart& cudart) const {
  const MappedFile library(library_path_);
  std::unordered_map<std::string_view, uint64_t> replacements;
  for (const auto& [name, entry] : exported_functions(ElfFile(library.bytes()), library_base_)) {
    // A function that differs in CUDA 12 has a twin for that.
    constexpr std::string_view suffix = "_cuda12";
    const uint64_t address = library_base_ + entry->st_value;
    if (!name.ends_with(suffix)) {
      replacements.emplace(name, address);
    } else if (cudart.version == 12) {
      replacements[name.substr(0, name.size() - suffix.size())] = address;
    }
  }

  std::vector<Patch> patches;
  for (const Symbol& symbol : cudart.symbols) {
    const auto replacement = is_defined_function(symbol) ? replacements.find(symbol.name) : replacements.end();
    if (replacement == replacements.end()) continue;
    if (!has_room_for_jump(symbol, cudart.symbols)) {
      throw Error("its " + std::string(symbol.name) + " is too short to redirect\n  help: link it with -cudart shared");
    }
    patches.push_back({cudart.base + symbol.address, jump_to(replacement->second)});
  }
  apply(patches);
}

}  // namespace drywarp::loader
