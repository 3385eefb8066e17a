// Builds a plan's regions, cleans them up, and has LLVM make an object file for the host.
#include "jit/generator.h"

#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/SubtargetFeature.h>
#include <llvm/Transforms/InstCombine/InstCombine.h>
#include <llvm/Transforms/Scalar.h>
#include <llvm/Transforms/Utils.h>

#include "isa/analysis/positions.h"
#include "jit/llvm/region_builder.h"
#include "jit/plan/raw_nans.h"
#include "support/error.h"
#include "support/file.h"

namespace drywarp::jit {
namespace {

std::unique_ptr<llvm::TargetMachine> make_target(const std::string& processor) {
  static std::once_flag once;
  std::call_once(once, [] {
    // A tenth of the time to compile, and of no use to a processor that reorders instructions itself.
    const std::array options{"drywarp", "-disable-post-ra"};
    llvm::cl::ParseCommandLineOptions(int(options.size()), options.data(), "", &llvm::nulls());
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
  });
#if LLVM_VERSION_MAJOR >= 21
  const llvm::Triple triple(llvm::sys::getProcessTriple());
#else
  const std::string triple = llvm::sys::getProcessTriple();
#endif
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (target == nullptr) throw Error("the JIT does not know this host: " + error);
  if (!processor.empty() && !std::unique_ptr<llvm::MCSubtargetInfo>(target->createMCSubtargetInfo(triple, "", ""))
                                 ->isCPUStringValid(processor)) {
    throw Error("the JIT knows no processor called `" + processor + "`");
  }
  llvm::SubtargetFeatures features;
  for (const auto& feature : processor.empty() ? llvm::sys::getHostCPUFeatures() : llvm::StringMap<bool>{})
    features.AddFeature(feature.first(), feature.second);
  // Helpers leave most registers as they are, so the code clears their upper halves itself.
  features.AddFeature("vzeroupper", false);
  llvm::TargetOptions options;
  options.EnableIPRA = true;  // so a call of a helper spills only what that helper uses
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      triple, processor.empty() ? llvm::sys::getHostCPUName() : processor, features.getString(), options,
      llvm::Reloc::PIC_, llvm::CodeModel::Small, llvm::CodeGenOptLevel::Less));
}

void dump(const llvm::Module& module, const GeneratorOptions& options, std::string_view suffix) {
  if (options.dump_prefix.empty()) return;
  std::string text;
  llvm::raw_string_ostream(text) << module;
  write_file(options.dump_prefix + std::string(suffix), text);
}

void require_validity(const llvm::Module& module) {
  std::string faults;
  if (llvm::raw_string_ostream stream(faults); llvm::verifyModule(module, &stream))
    throw Error("the JIT made invalid code, which is a bug in drywarp: " + faults);
}

// With AVX-512, LLVM 19's code generator can move an `or` or `xor` of masks back and forth for ever between the scalar
// and the mask registers. Empty assembly hides where a computed mask came from.
void hide_mask_logic(llvm::Function& function) {
  for (llvm::Instruction& cast : llvm::instructions(function)) {
    if (!llvm::isa<llvm::BitCastInst>(cast) || !cast.getType()->isIntOrIntVectorTy(1)) continue;
    llvm::Value* mask = cast.getOperand(0);
    if (!llvm::isa<llvm::BinaryOperator, llvm::CastInst>(mask) || !mask->getType()->isIntegerTy(isa::warp_size))
      continue;
    llvm::Type* type = mask->getType();
    llvm::CallInst* hidden = llvm::IRBuilder<>(&cast).CreateCall(
        llvm::InlineAsm::get(llvm::FunctionType::get(type, {type}, false), "", "=r,0", false), mask);
    hidden->setDoesNotAccessMemory();
    cast.setOperand(0, hidden);
  }
}

// The device compiler has done the real optimizing; these passes only clear up after the lowering.
void clean_up(llvm::Module& module, llvm::TargetMachine& target) {
  llvm::legacy::PassManager passes;
  passes.add(llvm::createTargetTransformInfoWrapperPass(target.getTargetIRAnalysis()));
  // LICM takes what is the same for all warps out of their sweep.
  for (llvm::Pass* pass : std::initializer_list<llvm::Pass*>{
           llvm::createPromoteMemoryToRegisterPass(), llvm::createEarlyCSEPass(), llvm::createLICMPass(),
           llvm::createInstructionCombiningPass(), llvm::createCFGSimplificationPass(), llvm::createEarlyCSEPass()})
    passes.add(pass);
  passes.run(module);
  for (llvm::Function& function : module) hide_mask_logic(function);
}

unsigned choose_prefetch_distance(const Plan& plan, const llvm::TargetMachine& target) {
  constexpr size_t short_routine = 30;
  constexpr unsigned for_tiles = 256, for_loops = 1024, for_rows = 3584;
  if (!plan.allows(machine::Liberty::prefetches)) return 0;
  const std::vector<machine::Step>& steps = plan.routine().steps();
  const auto has = [&](isa::Action action) { return std::ranges::count(steps, action, &machine::Step::action) != 0; };
  // With many rows at a time, in a tile or a loop, lines would push each other out of the cache before their use.
  if (has(isa::Action::barrier) && (plan.geometry().has_half_warps || isa::reads_thread_y(plan.routine().code())))
    return for_tiles;
  if (has(isa::Action::repeat)) return for_loops;
  // AMD's processors follow a run best when they are left alone, if its accesses come in quick succession.
  return target.getTargetCPU().starts_with("znver") && steps.size() <= short_routine ? 0 : for_rows;
}

std::string generate(const Plan& plan, const GeneratorOptions& options) {
  const std::unique_ptr<llvm::TargetMachine> target = make_target(options.processor);
  llvm::LLVMContext context;
  context.setDiscardValueNames(options.dump_prefix.empty());
  llvm::Module module("kernel", context);
  module.setDataLayout(target->createDataLayout());

  const auto has = [&](llvm::StringRef features) { return target->getMCSubtargetInfo()->checkFeatures(features); };
  const HostFeatures host{.f16c = has("+f16c"),
                          .avx = has("+avx"),
                          .avx2 = has("+avx2"),
                          .avx512 = has("+avx512f,+avx512bw,+avx512vl"),
                          .scatters_slowly = target->getTargetCPU() == "znver4",
                          .has_half_warps = plan.geometry().has_half_warps,
                          .prefetch_distance = choose_prefetch_distance(plan, *target)};
  const std::vector<bool> raw_nans = find_raw_nan_registers(plan.routine().code().body);
  for (size_t region = 0; region < plan.regions().size(); ++region) build_region(module, plan, region, raw_nans, host);
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    function.setDoesNotThrow();
    function.addFnAttr("prefer-vector-width", "512");
    // Or spilled vectors would straddle cache lines, which can double a kernel's time.
    function.addFnAttr(llvm::Attribute::getWithStackAlignment(context, llvm::Align(host.avx512 ? 64 : 32)));
    function.addFnAttr("min-legal-vector-width", "512");
  }
  dump(module, options, ".lowered.ll");
  require_validity(module);
  clean_up(module, *target);
  dump(module, options, ".cleaned.ll");

  llvm::SmallVector<char, 0> object;
  llvm::raw_svector_ostream stream(object);
  llvm::legacy::PassManager passes;
  if (target->addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::ObjectFile))
    throw Error("the JIT cannot make code for this host");
  passes.run(module);
  if (!options.dump_prefix.empty()) write_file(options.dump_prefix + ".o", stream.str());
  return stream.str().str();
}

}  // namespace
}  // namespace drywarp::jit

void drywarp_generate_code(const drywarp::jit::Plan& plan, const drywarp::jit::GeneratorOptions& options,
                           std::string& object) {
  object = drywarp::jit::generate(plan, options);
}
