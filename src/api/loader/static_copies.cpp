// Finds cudart's functions in an object's symbol table, which the loader does not map.
#include "static_copies.h"

#include "support/error.h"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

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
bool mentions(const ElfFile& elf, std::string_view section, std::string_view name) {
  const fatbin::Section* names = elf.find_section(section);
  return names != nullptr && memmem(names->bytes.data(), names->bytes.size(), name.data(), name.size()) != nullptr;
}

// The CuTe DSL's copy is stripped, but compiled code reaches it only through exports such as `_cudaMalloc`. Those
// for the driver, such as `_cuDeviceGet`, have their replacements under the same names.
std::optional<StaticCudart> find_exported_cudart(const ElfFile& elf) {
  constexpr std::string_view launch = "_cudaLaunchKernelEx";
  if (!mentions(elf, ".dynstr", launch)) return std::nullopt;
  std::vector<Symbol> symbols = elf.symbols(ElfFile::Table::dynamic);
  if (!defines(symbols, launch)) return std::nullopt;
  for (Symbol& symbol : symbols) {
    if (symbol.name == launch) symbol.name = "cudaLaunchKernelExC";
    if (symbol.name.starts_with("_cuda")) symbol.name.remove_prefix(1);
  }
  return StaticCudart{std::move(symbols), mentions(elf, ".rodata", "cudaGetDeviceProperties_v2") ? 12U : 13U};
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
  if (mentions(elf, ".strtab", registration)) {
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
  return find_exported_cudart(elf);
}

}  // namespace drywarp::loader
