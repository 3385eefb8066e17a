// nvcc's command line, its list of headers, and a way round its use of the shell.
#include "compiler.h"

#include "launch.h"
#include "program_cache.h"

#include "support/error.h"
#include "support/file.h"
#include "support/hash.h"
#include "support/paths.h"
#include "support/process.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

namespace drywarp::cli {
namespace {

namespace fs = std::filesystem;

// The oldest architecture that nvcc 13 knows.
constexpr unsigned oldest_arch = 75;

struct Job {
  fs::path nvcc;
  fs::path source;
  fs::path library_headers;
  std::vector<std::string> flags;
};

std::string cache_key(const Job& job, std::string_view text) {
  Hasher key;
  key.add("with warnings");
  key.add(file_identity(job.nvcc)).add(file_identity(find_on_path("gcc").value_or("gcc")));
  // The path as given ends up in __FILE__, and the working folder in the line information.
  key.add(job.source.native()).add(fs::current_path().native()).add(text).add(job.library_headers.native());
  for (const std::string& flag : job.flags) key.add(flag);
  for (const char* variable :
       {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"}) {
    const char* value = std::getenv(variable);
    key.add(value != nullptr ? value : "");
  }
  return key.hex();
}

// nvcc pastes paths into shell commands, where `...` and $(...) would be run, and splits some of them at commas.
bool is_safe_for_nvcc(const fs::path& path) {
  return fs::absolute(path).native().find_first_of("$`\"'\\,\n\r\t") == std::string::npos;
}

fs::path safe_folder(const fs::path& folder, const fs::path& link) {
  if (is_safe_for_nvcc(folder)) return folder;
  fs::create_directory_symlink(folder, link);
  return link;
}

// The name ends up between quotes in the PTX, where nvcc escapes nothing.
std::string line_directive(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char letter) { return letter == '"' || letter == '\\' || letter < ' '; }, '?');
  return "#line 1 \"" + name + "\"\n";
}

// The arguments that name the source. One with an unsafe path is compiled as a copy that gives the original's name.
std::vector<std::string> source_arguments(const fs::path& source, std::string_view text, const fs::path& scratch) {
  if (is_safe_for_nvcc(source)) return {source.native().starts_with('-') ? "." / source : source};
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  const fs::path copy = scratch / "source.cu";
  write_file(copy, line_directive(source).append(text));
  return {"-I", safe_folder(fs::absolute(source).parent_path(), scratch / "source"), copy};
}

// nvcc writes a rule for make with one file a line and its spaces escaped. The first file is the source.
std::vector<fs::path> read_headers(std::string_view rule, const fs::path& scratch) {
  std::vector<fs::path> headers;
  constexpr std::string_view separator = " \\\n    ";
  for (size_t start = rule.find(separator); start != rule.npos; start = rule.find(separator, start)) {
    start += separator.size();
    std::string name(rule.substr(start, std::min(rule.find(separator, start), rule.find('\n', start)) - start));
    for (size_t escape = 0; (escape = name.find("\\ ", escape)) != name.npos;) name.erase(escape, 1);
    // Our own links go away with the folder. The user's must stay in the path: they may be pointed elsewhere.
    headers.push_back(name.starts_with(scratch.native()) ? fs::weakly_canonical(name) : fs::path(name));
  }
  // A #line directive can bring in a name that is no file.
  std::erase_if(headers, [](const fs::path& header) { return !fs::exists(header); });
  return headers;
}

bool needs_relocatable_code(std::string_view errors) {
  return errors.find("separate compilation") != errors.npos || errors.find("Unresolved extern") != errors.npos;
}

// Holds back Ctrl-C, which stops the compiler, until the scratch folder has been removed.
class DeferredInterrupt {
 public:
  DeferredInterrupt() : previous_(signal(SIGINT, [](int) { arrived = 1; })) {
    if (previous_ == SIG_IGN) signal(SIGINT, SIG_IGN);
  }
  DeferredInterrupt(const DeferredInterrupt&) = delete;
  DeferredInterrupt& operator=(const DeferredInterrupt&) = delete;
  ~DeferredInterrupt() {
    signal(SIGINT, previous_);
    if (arrived != 0) die_by_signal(SIGINT);
  }

 private:
  static inline volatile sig_atomic_t arrived = 0;
  sighandler_t previous_;
};

// The cache holds the warnings, a zero byte and the executable.
Compiled unpack(const std::string& entry) {
  const size_t end = entry.find('\0');
  return {entry.substr(0, end), entry.substr(end + 1)};
}

std::string compile_and_store(const Job& job, std::string_view text, std::string_view key) {
  const DeferredInterrupt interrupt;
  const TemporaryFolder scratch;
  const fs::path executable = scratch.path() / "program";
  const fs::path rule = scratch.path() / "program.d";
  std::vector<std::string> command = {job.nvcc, "-o", executable, "-MD", "-MF", rule};
  std::ranges::copy(job.flags, std::back_inserter(command));
  std::ranges::copy(source_arguments(job.source, text, scratch.path()), std::back_inserter(command));
  command.insert(command.end(), {"-I", safe_folder(job.library_headers, scratch.path() / "include")});

  const auto started = fs::file_time_type::clock::now();
  const ProcessOptions options{.environment = {"TMPDIR=" + scratch.path().native()}};
  ProcessResult result = run_process(command, options);
  if (result.status != 0 && needs_relocatable_code(result.errors)) {
    command.emplace_back("-rdc=true");
    result = run_process(command, options);
  }
  write_all(STDERR_FILENO, result.output + result.errors);
  if (result.status != 0) throw Error("'" + job.source.native() + "' does not compile");

  std::erase(result.errors, '\0');
  std::string bytes = result.errors + '\0' + read_file(executable);
  std::vector<fs::path> inputs = read_headers(read_file(rule), scratch.path());
  inputs.push_back(job.source);
  store_program(key, inputs, started, bytes);
  return bytes;
}

}  // namespace

Compiled compile(const fs::path& source, unsigned card_arch) {
  const std::string text(MappedFile(source).bytes());
  const std::optional<fs::path> nvcc = find_cuda_tool("nvcc");
  if (!nvcc) {
    throw Error("cannot compile '" + source.native() +
                "': nvcc was not found\n  help: put CUDA 13's nvcc on PATH, or set DRYWARP_CUDA_HOME to its toolkit");
  }
  const Job job{*nvcc,
                source,
                fs::weakly_canonical(own_folder().parent_path() / "include"),
                {fmt::format("-arch=sm_{}", std::max(card_arch, oldest_arch)), "-lineinfo", "-g"}};
  const std::string key = cache_key(job, text);
  if (std::optional<std::string> cached = load_program(key)) return unpack(*cached);
  return unpack(compile_and_store(job, text, key));
}

}  // namespace drywarp::cli
