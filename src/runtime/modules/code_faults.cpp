#include "runtime/modules/code_faults.h"

#include <fmt/core.h>

#include "fatbin/assembler.h"
#include "ptx/syntax/parser.h"
#include "runtime/device_calls/externals.h"
#include "runtime/modules/module.h"
#include "support/demangle.h"
#include "support/paths.h"

namespace drywarp::runtime {
namespace {

std::optional<std::string> find_undefined_name(const ptx::Module& module) {
  const auto complaint = [](std::string_view name) { return fmt::format("`{}` is not defined", demangle(name)); };
  for (const ptx::Function& function : module.functions) {
    if (!function.is_defined() && !external_functions().contains(function.name)) return complaint(function.name);
  }
  for (const ptx::Variable& variable : module.variables) {
    if (variable.linkage == ptx::Linkage::external && !variable.is_dynamic_shared()) return complaint(variable.name);
  }
  return std::nullopt;
}

}  // namespace

std::optional<CodeFault> find_code_fault(const fatbin::LoadedCode& code, const std::string& name, unsigned card_arch,
                                         bool is_whole) {
  constexpr unsigned first_unknown_version = 100;
  const fatbin::DeviceCode device_code = code.device_code();
  std::optional<std::string> undefined;
  try {
    const ptx::Module module = ptx::parse_module(name_sources(name, device_code.ptx(card_arch)));
    for (const ptx::Unit& unit : module.units) {
      if (unit.version >= first_unknown_version)
        return CodeFault{unit.source->name + ": its version of PTX is too new", cudaErrorUnsupportedPtxVersion};
      if (unit.target > card_arch)
        return CodeFault{
            fmt::format("{}: it is for sm_{}, and the card is sm_{}", unit.source->name, unit.target, card_arch)};
    }
    if (is_whole) undefined = find_undefined_name(module);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // If the assembler takes it, the first use says why drywarp cannot.
  }
  const std::vector<const fatbin::Image*> images = device_code.ptx_images(card_arch);
  if (const auto errors = fatbin::find_assembler_errors(images, card_arch)) return CodeFault{name + ": " + *errors};
  // The linker knows more functions than drywarp does.
  if (undefined && find_cuda_tool("ptxas") && !fatbin::assemble(images, card_arch)) return CodeFault{*undefined};
  return std::nullopt;
}

}  // namespace drywarp::runtime
