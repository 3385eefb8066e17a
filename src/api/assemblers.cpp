// This library is preloaded into every ptxas and nvlink below the command too. As one ends, it notes the PTX behind the
// cubin, so that the virtual GPU can run what Triton, XLA or PyCUDA go on to load. An nvcc that fails gets hints.
#include "fatbin/cubin.h"
#include "fatbin/loaded_code.h"
#include "support/compiler_hints.h"
#include "support/file.h"
#include "support/paths.h"
#include "support/process.h"
#include "support/report.h"

#include <cstdlib>

namespace drywarp::api {
namespace {

namespace fs = std::filesystem;

struct AssemblerRun {
  bool is_linker = false;
  fs::path output = "elf.o";
  std::vector<fs::path> inputs;  // with the values of other options
  std::string text;              // PTX on the command line

  explicit AssemblerRun(char** words) : is_linker(fs::path(*words).filename() == "nvlink") {
    while (*++words != nullptr) {
      const std::string_view word = *words, option = word.substr(0, word.find('='));
      const auto value = [&] {
        return option != word ? *words + option.size() + 1 : words[1] != nullptr ? *++words : "";
      };
      if (option == "-o" || option == "--output-file") {
        output = value();
      } else if (option == "-ias" || option == "--input-as-string") {
        text = value();
      } else if (!word.starts_with('-')) {
        inputs.emplace_back(word);
      }
    }
  }
};

void note_cubin(const AssemblerRun& run) {
  std::error_code ignored;
  if (!is_regular_file(run.output, ignored)) return;
  const std::string cubin = read_file(run.output);
  if (!fatbin::ElfFile::has_magic(cubin)) return;
  fatbin::LoadedCode code(fatbin::cubin_architecture(cubin));
  if (!run.text.empty()) code.add(std::string_view(run.text));
  for (const fs::path& input : run.inputs) {
    if (is_regular_file(input, ignored)) code.add(MappedFile(input).bytes());
  }
  if (code.units().empty()) return;
  fatbin::remember_ptx(cubin, run.is_linker || code.units().size() > 1 ? code.linked_text() : code.units()[0].text);
}

// A cubin that is not noted is refused when it is loaded, with the reason.
void at_assemblers_exit(int status, void* words) try {
  if (status == 0) note_cubin(AssemblerRun(static_cast<char**>(words)));
} catch (const Error&) {  // NOLINT(bugprone-empty-catch)
}

// It runs once more to show its messages, so that a build which succeeds is left alone.
void at_compilers_exit(int status, void* words) try {
  if (status == 0) return;
  std::vector<std::string> command{program_path()};
  for (char** word = static_cast<char**>(words) + 1; *word != nullptr; ++word) command.emplace_back(*word);
  const ProcessResult result = run_process(command);
  const std::string errors = result.output + result.errors;
  const std::string hints = hints_for(errors) + (needs_relocatable_code(errors) ? "\n  help: add -rdc=true" : "");
  if (!hints.empty()) report_warning("nvcc has failed" + hints);
} catch (const Error&) {  // NOLINT(bugprone-empty-catch)
}

// Triton has a ptxas-blackwell too.
[[gnu::constructor]] void watch_assembler(int count, char** words) {
  const std::string_view path = count > 0 ? words[0] : "", name = path.substr(path.rfind('/') + 1);
  if (name.starts_with("ptxas") || name == "nvlink") on_exit(at_assemblers_exit, static_cast<void*>(words));
  if (name == "nvcc") on_exit(at_compilers_exit, static_cast<void*>(words));
}

}  // namespace
}  // namespace drywarp::api
