#include "inspect/host_code.h"

#include <elf.h>
#include <fmt/format.h>

#include <cstring>
#include <map>
#include <set>

#include "loader_rules/libraries.h"
#include "loader_rules/static_copies.h"
#include "support/error.h"
#include "support/paths.h"

namespace drywarp::inspect {
namespace {

using fatbin::ElfFile;
using Names = std::set<std::string, std::less<>>;

// drywarp's libraries define a function that they lack weakly, so that it can say so.
Names unsupported_functions() {
  Names names;
  std::error_code ignored;
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(library_folder(), ignored)) {
    if (!path.filename().native().starts_with("libdrywarp") || path.extension() != ".so") continue;
    const MappedFile file(path);
    for (const fatbin::Symbol& symbol : ElfFile(file.bytes()).symbols(ElfFile::Table::dynamic)) {
      std::string_view name = symbol.name;
      if (name.starts_with("drywarp_")) name.remove_prefix(name.find('_') + 1);
      if (symbol.is_weak && symbol.is_defined && (name.starts_with("cu") || name.starts_with("nv")))
        names.emplace(name);
    }
  }
  return names;
}

// A static runtime defines all its functions, so only the instructions that call them tell which are used.
Names called_among(const ElfFile& elf, const loader::StaticCudart& cudart, const Names& wanted) {
  constexpr char call = '\xE8', jump = '\xE9';
  constexpr size_t length = 5;
  std::map<uint64_t, std::string_view> functions;
  for (const fatbin::Symbol& symbol : cudart.symbols) {
    if (symbol.is_function && symbol.is_defined && wanted.contains(symbol.name))
      functions[symbol.address] = symbol.name;
  }
  Names called;
  const fatbin::Section* text = elf.find_section(".text");
  const std::string_view code = text != nullptr ? text->bytes : "";
  for (const char opcode : {call, jump}) {
    for (size_t at = code.find(opcode); at != code.npos && at + length <= code.size(); at = code.find(opcode, at + 1)) {
      int32_t distance = 0;
      std::memcpy(&distance, &code[at + 1], sizeof distance);
      const auto target = functions.find(text->address + at + length + distance);
      if (target != functions.end()) called.emplace(target->second);
    }
  }
  return called;
}

void examine_libraries(const ElfFile& elf, Report& report) {
  constexpr std::string_view cudart = "libcudart.so.";
  for (const std::string_view library : elf.needed_libraries()) {
    const std::string prefix = library_folder() / loader::library_prefix;
    const loader::NvidiaLibrary* known = loader::find_nvidia_library(library);
    if (loader::is_unsupported_runtime(library, prefix))
      report.obstacles.push_back(fmt::format("it needs {}\n  help: build it with nvcc 12 or 13", library));
    if (loader::has_stand_in(library, prefix)) {
      report.obstacles.push_back(
          fmt::format("it needs {} ({}), which drywarp does not provide yet\n"
                      "  help: a call of it fails, and a run that makes none is not affected",
                      library, known->title));
    }
    if (library.starts_with(cudart)) {
      report.runtime = fmt::format("CUDA {}, shared", library.substr(cudart.size()));
    } else if (known != nullptr) {
      report.libraries.emplace_back(library);
    }
  }
}

}  // namespace

void examine_host_code(Report& report) {
  const Input& input = report.input;
  if (input.host_files().empty()) return;
  const Names unsupported = unsupported_functions();
  Names missing;
  for (const ElfFile& elf : input.host_files()) {
    for (const fatbin::Symbol& symbol :
         elf.symbols(input.is_linked() ? ElfFile::Table::dynamic : ElfFile::Table::full)) {
      if (!symbol.is_defined && unsupported.contains(symbol.name)) missing.emplace(symbol.name);
    }
  }
  const ElfFile& elf = input.host_files().front();
  examine_libraries(elf, report);
  try {
    loader::require_loadable(elf, !input.parts().empty());
    if (input.is_linked()) loader::refuse_static_libraries(elf);
    if (const auto cudart = input.is_linked() ? loader::find_static_cudart(elf) : std::nullopt) {
      report.runtime = fmt::format("CUDA {}, static", cudart->version);
      missing.merge(called_among(elf, *cudart, unsupported));
    }
  } catch (const Error& error) {
    report.obstacles.emplace_back(error.what());
  }
  if (missing.empty()) return;
  report.obstacles.push_back(fmt::format(
      "it calls what is not supported: {}\n  help: such a call fails, and a run that makes none is not affected",
      fmt::join(missing, ", ")));
}

}  // namespace drywarp::inspect
