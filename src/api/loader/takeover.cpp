// Finds cudart's functions in an object's symbol table, which the loader does not map, and patches its code in memory.
#include "takeover.h"

#include "machine_code.h"

#include "support/error.h"

#include <fmt/core.h>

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

// Whether it has kernels to register and no other object to do that.
bool registers_kernels_itself(const ElfFile& elf) {
  const auto is_registration = [](const Symbol& symbol) {
    return !symbol.is_defined && symbol.name.starts_with("__cudaRegister");
  };
  const auto is_cudart = [](std::string_view library) { return library.starts_with("libcudart.so"); };
  return elf.find_section(".nvFatBinSegment") != nullptr &&
         std::ranges::none_of(elf.symbols(ElfFile::Table::dynamic), is_registration) &&
         std::ranges::none_of(elf.needed_libraries(), is_cudart);
}

// Implib.so makes functions under a library's names that only open the shared one and jump there. XLA has them.
bool has_trampolines(std::span<const Symbol> symbols, std::string_view library) {
  const std::string table = "_" + std::string(library) + "_tramp_table";
  return std::ranges::find(symbols, table, &Symbol::name) != symbols.end();
}

struct StaticLibrary {
  std::string_view function;  // that every user of it calls, directly or not
  std::string_view name;
};

constexpr auto static_libraries = std::to_array<StaticLibrary>({
    {"cublasCreate_v2", "cublas"},
    {"cublasLtCreate", "cublasLt"},
    {"cufftCreate", "cufft"},
    {"curandCreateGenerator", "curand"},
    {"cusparseCreate", "cusparse"},
});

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

}  // namespace

void require_loadable(const ElfFile& elf, bool has_device_code) {
  if (elf.machine() != EM_X86_64) throw Error("it was built for a processor other than x86-64");
  if (has_device_code && elf.type() != ET_REL && !elf.has_interpreter() && !elf.is_library()) {
    throw Error("it is linked wholly statically, so drywarp cannot be loaded into it\n  help: link it without -static");
  }
}

void refuse_static_libraries(const ElfFile& elf) {
  if (elf.find_section(".nv_fatbin") == nullptr) return;
  const std::vector<Symbol> symbols = elf.symbols();
  for (const auto& [function, name] : static_libraries) {
    if (!defines(symbols, function) || has_trampolines(symbols, name)) continue;
    throw Error(
        fmt::format("it links NVIDIA's lib{0} statically, so drywarp cannot put its own in that place\n"
                    "  help: link it with -l{0}, not -l{0}_static",
                    name));
  }
}

std::optional<StaticCudart> find_static_cudart(const ElfFile& elf) {
  if (may_have_cudart(elf)) {
    std::vector<Symbol> symbols = elf.symbols();
    if (has_trampolines(symbols, "cudart")) return std::nullopt;
    if (defines(symbols, registration)) {
      const unsigned version = version_of(symbols);
      return StaticCudart{std::move(symbols), version};
    }
  }
  if (registers_kernels_itself(elf)) {
    throw Error(
        "it links the CUDA runtime statically and has been stripped, so its CUDA calls cannot be found\n"
        "  help: link it with -cudart shared, or do not strip it");
  }
  return std::nullopt;
}

void overwrite_with_jumps(const MappedObject& object, std::span<const Redirection> redirections) {
  if (redirections.empty()) return;
  const auto [first, last] = std::ranges::minmax(redirections, {}, &Redirection::from);
  const WritablePages writable(
      object.pages_of(reinterpret_cast<void*>(first.from), last.from + sizeof(Jump) - first.from));
  for (const auto& [from, to] : redirections) std::ranges::copy(jump_to(to), reinterpret_cast<uint8_t*>(from));
}

void take_over(const MappedObject& object, const StaticCudart& cudart, const MappedObject& runtime) {
  std::unordered_map<std::string_view, uintptr_t> replacements;
  for (const Elf64_Sym& symbol : runtime.symbols()) {
    if (symbol.st_shndx == SHN_UNDEF) continue;
    // A function that differs in CUDA 12 has a twin for that.
    constexpr std::string_view suffix = "_cuda12";
    const std::string_view name = runtime.name_at(symbol.st_name);
    const uintptr_t address = runtime.map().l_addr + symbol.st_value;
    if (!name.ends_with(suffix)) {
      replacements.emplace(name, address);
    } else if (cudart.version == 12) {
      replacements[name.substr(0, name.size() - suffix.size())] = address;
    }
  }

  std::vector<Redirection> redirections;
  for (const Symbol& symbol : cudart.symbols) {
    const auto replacement = is_defined_function(symbol) ? replacements.find(symbol.name) : replacements.end();
    if (replacement == replacements.end()) continue;
    if (!has_room_for_jump(symbol, cudart.symbols)) {
      throw Error("its " + std::string(symbol.name) + " is too short to redirect\n  help: link it with -cudart shared");
    }
    redirections.push_back({object.map().l_addr + symbol.address, replacement->second});
  }
  overwrite_with_jumps(object, redirections);
}

}  // namespace drywarp::loader
