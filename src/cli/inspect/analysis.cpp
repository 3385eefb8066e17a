#include "inspect/analysis.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "fatbin/device_code.h"
#include "inspect/host_code.h"
#include "inspect/modules.h"
#include "machine/program/program.h"
#include "machine/program/refusal.h"
#include "runtime/device_calls/externals.h"
#include "runtime/modules/function.h"
#include "runtime/modules/occupancy.h"
#include "support/demangle.h"
#include "support/error.h"

namespace drywarp::inspect {
namespace {

constexpr int usual_block = 256;

// Strings, tables of the math library, and the empty objects that CUB and Thrust declare by the dozen.
bool is_made_by_compiler(std::string_view symbol) {
  const std::string name = demangle(symbol);
  const auto starts = [&](const char* prefix) { return name.starts_with(prefix); };
  const auto has = [&](const char* part) { return name.find(part) != name.npos; };
  return std::ranges::any_of(std::array{"$", "_$", "__", "."}, starts) ||
         (has("_INTERNAL_") && std::ranges::any_of(std::array{"::cuda::", "::thrust::", "::cub::"}, has));
}

void add_once(std::vector<std::string>& list, const std::string& text) {
  if (!text.empty() && std::ranges::find(list, text) == list.end()) list.push_back(text);
}

Occupancy occupancy_of(const Kernel& kernel, const Question& question, int threads) {
  const runtime::DeviceDescription& card = question.card;
  cudaFuncAttributes attributes{};
  attributes.numRegs = int(*kernel.registers);
  attributes.sharedSizeBytes = kernel.shared_bytes;
  attributes.maxThreadsPerBlock = card[cudaDevAttrMaxThreadsPerBlock];
  attributes.maxDynamicSharedSizeBytes = card[cudaDevAttrMaxSharedMemoryPerBlockOptin] - int(kernel.shared_bytes);
  attributes.preferredShmemCarveout = cudaSharedmemCarveoutDefault;
  if (uint64_t(threads) > kernel.max_threads.value_or(threads)) return {threads, 0, 0, {"launch bounds"}};

  const runtime::BlockLimits limits = runtime::block_limits(card, attributes, threads, question.dynamic_shared);
  const int whole_warps = (threads + int(isa::warp_size) - 1) / int(isa::warp_size) * int(isa::warp_size);
  Occupancy result{threads, limits.active,
                   100.0 * limits.active * whole_warps / card[cudaDevAttrMaxThreadsPerMultiProcessor]};
  for (const auto& [most, name] : {std::pair{limits.by_warps, "warps"},
                                   {limits.by_registers, "registers"},
                                   {limits.by_shared, "shared memory"},
                                   {limits.by_blocks, "blocks"}}) {
    if (most == limits.active) result.limits.emplace_back(name);
  }
  return result;
}

class ModuleAnalysis {
 public:
  ModuleAnalysis(const LinkUnit& module, const Question& question, Report& report)
      : module_(module), question_(question), report_(report), arch_(question.card.architecture()) {}

  void run() {
    std::vector<ptx::Source> sources = ptx_of(module_, report_.input, arch_);
    std::string obstacle = describe_missing_ptx(module_.parts.front()->container);
    std::optional<machine::Program> program;
    try {
      if (!sources.empty()) program.emplace(std::move(sources), runtime::external_functions());
      // The kernels are listed even where the card would not take their PTX.
      if (program && report_.input.kind() != Input::Kind::ptx) {
        for (const auto* part : module_.parts) fatbin::DeviceCode(part->container).ptx_images(std::max(arch_, 75U));
      }
    } catch (const Error& error) {
      obstacle = error.what();
      add_once(report_.obstacles, obstacle);
    }
    machine_code_ = machine_code_of(module_, arch_);
    for (const std::string& cubin : machine_code_.cubins) resources_.merge(read_resources(fatbin::ElfFile(cubin)));
    if (question_.wants_sass && !resources_.empty()) disassemble();
    if (program) {
      add_from_ptx(*program);
    } else {
      add_from_machine_code(obstacle);
    }
  }

 private:
  bool is_chosen(std::string_view symbol) const {
    report_.functions.emplace(symbol);
    return question_.kernels.chooses(function_name(symbol), std::string(symbol));
  }

  void disassemble() {
    try {
      for (const std::string& cubin : machine_code_.cubins) sass_.merge(list_machine_code(cubin));
    } catch (const Error& error) {
      add_once(report_.notes, error.what());
    }
  }

  void add_from_ptx(machine::Program& program) {
    const ptx::Module& module = program.module();
    for (const ptx::Function& function : module.functions) {
      if (!function.is_defined() || !is_chosen(function.name)) continue;
      FunctionCode code{.symbol = std::string(function.name)};
      if (function.is_kernel) code.kernel = add_kernel(kernel_of(program, function));
      if (question_.wants_ptx) code.ptx = list_ptx(module, function);
      add_code(std::move(code));
    }
    for (const ptx::Variable& variable : module.variables) {
      if (variable.space == ptx::Space::shared || variable.linkage == ptx::Linkage::external) continue;
      const char* space = variable.managed ? "managed" : variable.space == ptx::Space::constant ? "constant" : "global";
      add_variable({std::string(variable.name), space, variable.size});
    }
  }

  Kernel kernel_of(machine::Program& program, const ptx::Function& function) const {
    Kernel kernel{.symbol = std::string(function.name), .constant_bytes = program.size_of(machine::Segment::constant)};
    for (const ptx::Variable& each : function.parameters)
      kernel.parameters.push_back({"", each.frame_offset, each.size});
    if (const auto& bound =
            function.bounds.required_threads ? function.bounds.required_threads : function.bounds.max_threads)
      kernel.max_threads = runtime::to_dim3(*bound).volume();
    try {
      const machine::KernelResources declared = resources_of(program.prepare(function));
      kernel.shared_bytes = declared.static_shared;
      kernel.local_bytes = declared.local;
    } catch (const machine::Refusal& refusal) {
      for (const machine::RefusedInstruction& each : refusal.instructions()) {
        kernel.obstacle += each.message() + "\n  ";
        add_once(kernel.unsupported, each.name);
      }
      kernel.obstacle += fmt::format("note: so the kernel `{}` cannot run", function_name(function.name));
    } catch (const Error& error) {
      kernel.obstacle = error.what();
    }
    if (!kernel.obstacle.empty()) {
      const bool is_undefined = kernel.obstacle.find("not defined") != std::string::npos;
      kernel.obstacle += is_undefined && !report_.input.is_linked()
                             ? "\n  help: if another object defines it, inspect the linked program"
                             : "\n  help: the other kernels still run; give this one a path without that, such as the "
                               "one for an older -arch";
    }
    return kernel;
  }

  void add_from_machine_code(const std::string& obstacle) {
    for (const std::string& bytes : machine_code_.cubins) {
      const fatbin::ElfFile cubin(bytes);
      for (const auto& [symbol, signature] : read_signatures(cubin)) {
        if (!is_chosen(symbol)) continue;
        Kernel kernel{.symbol = symbol, .max_threads = signature.max_threads, .obstacle = obstacle};
        for (const auto& [offset, size] : signature.parameters) kernel.parameters.push_back({"", offset, size});
        add_code({.symbol = symbol, .kernel = add_kernel(std::move(kernel))});
      }
      for (const fatbin::CubinVariable& each : read_variables(cubin))
        add_variable({std::string(each.name), each.space, each.size});
    }
  }

  size_t add_kernel(Kernel kernel) {
    // An empty struct may take no parameter.
    const std::vector<std::string> types = parameter_types(kernel.symbol);
    for (size_t index = 0; types.size() == kernel.parameters.size() && index < types.size(); ++index)
      kernel.parameters[index].type = types[index];
    if (const auto known = resources_.find(kernel.symbol); known != resources_.end()) {
      kernel.registers = known->second.registers;
      kernel.registers_arch = machine_code_.arch;
      kernel.shared_bytes = known->second.shared_bytes;
      kernel.local_bytes = known->second.local_bytes;
      kernel.constant_bytes = known->second.constant_bytes;
      const int most = question_.card[cudaDevAttrMaxThreadsPerBlock];
      const auto bounded = int(std::clamp<uint64_t>(kernel.max_threads.value_or(usual_block), 1, most));
      kernel.occupancy = occupancy_of(kernel, question_, question_.block.value_or(bounded));
      for (int threads = isa::warp_size; threads <= most; threads *= 2)
        kernel.by_block_size.push_back(occupancy_of(kernel, question_, threads));
    }
    if (!kernel.registers || kernel.registers_arch / 10 != arch_ / 10) {
      add_once(report_.notes,
               fmt::format("neither the file nor ptxas gives every kernel's registers for sm_{}", arch_));
    }
    report_.kernels.push_back(std::move(kernel));
    return report_.kernels.size() - 1;
  }

  void add_code(FunctionCode code) {
    if (const auto sass = sass_.find(code.symbol); sass != sass_.end()) code.sass = std::move(sass->second);
    report_.code.push_back(std::move(code));
  }

  void add_variable(Variable variable) {
    if (!is_made_by_compiler(variable.symbol)) report_.variables.push_back(std::move(variable));
  }

  const LinkUnit& module_;
  const Question& question_;
  Report& report_;
  unsigned arch_;
  MachineCode machine_code_;
  fatbin::ResourceTable resources_;
  Listings sass_;
};

}  // namespace

std::vector<std::string> Report::all_obstacles() const {
  std::vector<std::string> all = obstacles;
  for (const Kernel& kernel : kernels) add_once(all, kernel.obstacle);
  return all;
}

Report analyze(const Input& input, const Question& question) {
  Report report{.input = input, .card = question.card.name, .dynamic_shared = question.dynamic_shared};
  examine_host_code(report);
  for (const LinkUnit& module : find_modules(input)) ModuleAnalysis(module, question, report).run();

  Listings llvm = list_llvm(question.llvm);
  for (FunctionCode& code : report.code) code.llvm = std::move(llvm[code.symbol]);
  const auto has_lines = [](const FunctionCode& code) {
    return std::ranges::any_of(code.ptx, [](const CodeLine& line) { return line.place.line != 0; });
  };
  const auto has_ptx = [](const FunctionCode& code) { return !code.ptx.empty(); };
  if (std::ranges::any_of(report.code, has_ptx) && std::ranges::none_of(report.code, has_lines))
    report.notes.emplace_back("the PTX names no source lines; compile with nvcc -lineinfo or clang -g");
  return report;
}

}  // namespace drywarp::inspect
