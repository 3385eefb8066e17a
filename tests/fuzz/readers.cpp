// libFuzzer's entry to the reader that DRYWARP_FUZZ_READER names. A reader may throw Error, and do nothing else.
#include "fatbin/device_code.h"
#include "fatbin/loaded_code.h"
#include "inspect/input.h"
#include "ptx/analysis/liveness.h"
#include "ptx/ir/verifier.h"
#include "ptx/passes/inliner.h"
#include "ptx/passes/passes.h"
#include "ptx/syntax/parser.h"
#include "runtime/device/description.h"
#include "support/error.h"
#include "support/file.h"

#include <cstdlib>

namespace drywarp {
namespace {

// So that one refusal does not hide the rest of the input from the fuzzer.
template <class Step>
void attempt(Step step) {
  try {
    step();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): refusing is the right answer to most inputs.
  }
}

void read_images(const std::vector<fatbin::Container>& containers) {
  for (const fatbin::Container& container : containers) {
    attempt([&] { is_device_runtime(container); });
    attempt([&] { fatbin::DeviceCode(container).ptx(90); });
    attempt([&] { fatbin::DeviceCode(container).embedded_resources(90); });
    for (const fatbin::Image& image : container.images) attempt([&] { image.contents(); });
  }
}

void read_fatbin(std::string_view bytes) { read_images(fatbin::read_containers(bytes)); }

void read_elf(std::string_view bytes) {
  const fatbin::ElfFile elf(bytes);
  attempt([&] { elf.symbols(fatbin::ElfFile::Table::dynamic); });
  attempt([&] { read_resources(elf); });
  read_images(read_containers(elf));
}

// The passes, in the order in which a launch runs them.
void prepare(const ptx::Module& module, const ptx::Function& function) {
  ptx::Body body = ptx::Inliner(module).body_of(function);
  time_sleeps(body);
  ptx::Code code = build_control_flow(std::move(body), function.is_kernel);
  promote_parameters(code, function);
  spread_local_variables(code, function, 64);
  resolve_symbols(code, function.is_kernel, [](const ptx::Operand& symbol) {
    const bool is_local = symbol.kind == ptx::Operand::Kind::body_variable;
    return is_local ? ptx::SymbolAddress{ptx::Space::local, ptx::Special::frame_base, 16} : ptx::SymbolAddress{};
  });
  propagate_constants(code);
  match_widths(code);
  expand_approximations(code, true);
  fuse_multiply_add(code);
  split_long_blocks(code);
  drop_repeated_copies(code);
  zero_unwritten_registers(code);
  verify(code, "the passes");
}

void read_ptx(std::string_view bytes) {
  const ptx::Module module = ptx::parse_module({{"input.ptx", std::string(bytes)}});
  for (const ptx::Function& function : module.functions) {
    if (function.is_defined()) attempt([&] { prepare(module, function); });
  }
}

FileDescriptor file_of(std::string_view bytes) {
  FileDescriptor file = anonymous_file("input");
  if (!write_all(file.get(), bytes)) std::abort();
  return file;
}

void read_device(std::string_view bytes) { runtime::load_device_description(file_of(bytes).path().native()); }

// As the driver API and `inspect` take a file of any kind.
void read_archive(std::string_view bytes) {
  attempt([&] {
    fatbin::LoadedCode code(90);
    code.add(bytes);
    code.device_code().embedded_resources(90);
  });
  // A thin archive would have files of the fuzzer's choosing opened.
  if (!bytes.starts_with("!<thin>")) inspect::Input(file_of(bytes).path()).kind();
}

using Reader = void (*)(std::string_view);

Reader chosen_reader() {
  const std::map<std::string_view, Reader> readers{{"elf", read_elf},
                                                   {"fatbin", read_fatbin},
                                                   {"ptx", read_ptx},
                                                   {"device", read_device},
                                                   {"archive", read_archive}};
  const char* name = std::getenv("DRYWARP_FUZZ_READER");
  return readers.at(name != nullptr ? name : "");
}

}  // namespace
}  // namespace drywarp

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" [[gnu::visibility("default")]] int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  static const drywarp::Reader read = drywarp::chosen_reader();
  drywarp::attempt([&] { read({bytes, size}); });
  return 0;
}
