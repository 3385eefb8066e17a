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

std::optional<std::string> find_unknown_instruction(const ptx::Module& module) {
  for (const ptx::Function& function : module.functions) {
    if (!function.is_defined()) continue;
    for (const ptx::Instruction& instruction : ptx::parse_body(module, function).instructions) {
      if (instruction.opcode != ptx::Opcode::unknown) continue;
      return fmt::format("{}:{}: `{}` is no instruction", module.units[function.unit].source->name,
                         instruction.position.line, instruction.spelling);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> find_code_fault(const fatbin::LoadedCode& code, const std::string& name,
                                           unsigned card_arch) {
  const fatbin::DeviceCode device_code = code.device_code();
  std::optional<std::string> suspicion;
  try {
    const ptx::Module module = ptx::parse_module(name_sources(name, device_code.ptx(card_arch)));
    for (const ptx::Unit& unit : module.units) {
      if (unit.target <= card_arch) continue;
      return fmt::format("{}: it is for sm_{}, and the card is sm_{}", unit.source->name, unit.target, card_arch);
    }
    suspicion = find_undefined_name(module);
    if (!suspicion) suspicion = find_unknown_instruction(module);
  } catch (const Error& error) {
    suspicion = error.what();
  }
  // Without a verdict the code is taken, and the first kernel that cannot run says why.
  if (!suspicion || !find_cuda_tool("ptxas")) return std::nullopt;
  return fatbin::assemble(device_code.ptx_images(card_arch), card_arch) ? std::nullopt : suspicion;
}

}  // namespace drywarp::runtime
