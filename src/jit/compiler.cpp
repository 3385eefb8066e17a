#include "jit/compiler.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdlib>

#include "isa/host.h"
#include "jit/generator.h"
#include "jit/native_routine.h"
#include "machine/program/kernel.h"
#include "ptx/ir/printer.h"
#include "support/cache.h"
#include "support/error.h"
#include "support/file.h"
#include "support/paths.h"

namespace drywarp::jit {
namespace {

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

class TieredCompiler final : public machine::Compiler {
 public:
  explicit TieredCompiler(const std::filesystem::path& folder) : generator_path_(folder / "libdrywarp_jit.so") {}

  std::unique_ptr<machine::CompiledRoutine> find_cached(const machine::Routine& routine, machine::Geometry geometry,
                                                        Extent extent) override {
    const auto entry = dump_folder_.empty() && !stays_at_baseline_
                           ? cache_.load(key_of(routine, geometry, name_of(extent)))
                           : std::nullopt;
    if (!entry) return nullptr;
    const size_t count = extent == Extent::part ? routine.code().blocks.size() : 0;
    const machine::BlockChoice blocks(entry->begin(), entry->begin() + ptrdiff_t(count));
    return std::make_unique<NativeRoutine>(std::make_unique<Plan>(routine, geometry, blocks), entry->substr(count));
  }

  bool was_begun(const machine::Routine& routine, machine::Geometry geometry) override {
    return cache_.load(key_of(routine, geometry, "begun")).has_value();
  }

  std::unique_ptr<machine::CompiledRoutine> compile_baseline(const machine::Routine& routine,
                                                             machine::Geometry geometry,
                                                             const machine::BlockChoice& blocks) override {
    if (!isa::uses_wide_vectors()) return nullptr;
    auto plan = std::make_unique<Plan>(routine, geometry, blocks);
    const baseline::Code code = baseline::generate(*plan);
    if (!dump_folder_.empty()) write_file(next_dump_prefix(routine) + ".baseline.bin", code.bytes);
    return std::make_unique<NativeRoutine>(std::move(plan), code);
  }

  std::unique_ptr<machine::CompiledRoutine> compile(const machine::Routine& routine, machine::Geometry geometry,
                                                    const machine::BlockChoice& blocks) override {
    if (stays_at_baseline_) {
      if (auto code = compile_baseline(routine, geometry, blocks)) return code;
      throw Error("DRYWARP_JIT_BASELINE is set, but the baseline compiler needs a processor with AVX2");
    }
    cache_.store(key_of(routine, geometry, "begun"), {});
    std::call_once(load_once_, [this] { load_generator(); });
    if (generate_ == nullptr) throw Error(load_error_);
    GeneratorOptions options{.processor = processor_};
    if (!dump_folder_.empty()) options.dump_prefix = next_dump_prefix(routine);
    auto plan = std::make_unique<Plan>(routine, geometry, blocks);
    plan->guess_shapes();
    std::string object;
    generate_(*plan, options, object);
    // The entry has a byte for each block of the choice, and then the object file.
    cache_.store(key_of(routine, geometry, name_of(blocks.empty() ? Extent::whole : Extent::part)),
                 std::string(blocks.begin(), blocks.end()) + object);
    return std::make_unique<NativeRoutine>(std::move(plan), object);
  }

 private:
  static std::string_view name_of(Extent extent) { return extent == Extent::whole ? "whole" : "part"; }

  std::string next_dump_prefix(const machine::Routine& routine) {
    constexpr size_t max_name = 150;
    std::string prefix = fmt::format("{}/{}-{}", dump_folder_, routine.function().name.substr(0, max_name), dumps_++);
    write_file(prefix + ".ir", ptx::print(routine.code()));
    return prefix;
  }

  void load_generator() {
    void* module = dlopen(generator_path_.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (module != nullptr) generate_ = reinterpret_cast<decltype(generate_)>(dlsym(module, "drywarp_generate_code"));
    if (generate_ == nullptr) load_error_ = fmt::format("cannot load the JIT: {}", dlerror());
  }

  // A routine is shaped by the code in this library, the observers' included, and by the generator.
  std::string key_of(const machine::Routine& routine, machine::Geometry geometry, std::string_view what) {
    std::call_once(identity_once_, [this] {
      identity_ = fmt::format("{}\n{}\n{}\n{}", file_identity(own_file()), file_identity(generator_path_),
                              host::processor_identity(), processor_);
    });
    const machine::Kernel& kernel = routine.kernel();
    const auto index = [&](const ptx::Function& function) {
      return &function - kernel.program().module().functions.data();
    };
    return fmt::format("{}\n{} {} {} {} {} {}", identity_, kernel.program().fingerprint(), kernel.observer() != nullptr,
                       index(kernel.function()), index(routine.function()), geometry.index(), what);
  }

  const std::filesystem::path generator_path_;
  const std::string processor_ = environment("DRYWARP_JIT_PROCESSOR");
  const std::string dump_folder_ = environment("DRYWARP_JIT_DUMP");
  const bool stays_at_baseline_ = !environment("DRYWARP_JIT_BASELINE").empty();
  const Cache cache_{"code"};
  std::atomic<unsigned> dumps_ = 0;
  std::once_flag identity_once_;
  std::string identity_;
  std::once_flag load_once_;
  decltype(&drywarp_generate_code) generate_ = nullptr;
  std::string load_error_;
};

}  // namespace

std::unique_ptr<machine::Compiler> make_compiler(const std::filesystem::path& folder) {
  return std::make_unique<TieredCompiler>(folder);
}

}  // namespace drywarp::jit
