// Runs a recipe, tries again with what the compiler misses, and keeps the result.
#include "compile/compiler.h"

#include "compile/build_inputs.h"
#include "compile/program_cache.h"
#include "compile/recipe.h"
#include "compile/waiting_note.h"
#include "launch/launch.h"

#include "support/compiler_hints.h"
#include "support/environment.h"
#include "support/error.h"
#include "support/file.h"
#include "support/hash.h"
#include "support/paths.h"
#include "support/process.h"
#include "support/words.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

namespace drywarp::cli {
namespace {

namespace fs = std::filesystem;

std::string cache_key(const BuildRequest& request) {
  Hasher key;
  key.add("with libraries").add(std::to_string(request.card_arch)).add(request.library_headers.native());
  for (const fs::path& tool : {request.compiler.path, request.compiler.nvcc}) key.add(file_identity(tool));
  for (const char* tool : {"gcc", "g++", "as", "ld"}) key.add(file_identity(find_on_path(tool).value_or(tool)));
  // The path as given ends up in __FILE__, and the working folder in the line information.
  key.add(fs::current_path().native());
  for (const fs::path& source : request.sources) key.add(source.native()).add(MappedFile(source).bytes());
  for (const fs::path& input : request.link_inputs) key.add(input.native());
  for (const std::string& flag : request.flags) key.add(flag);
  for (const std::string& variable : variables_of_compilers()) key.add(variable);
  return key.hex();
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

// The compiler's files, for as long as this lives.
struct Build {
  TemporaryFolder scratch;
  Recipe recipe;
  BuildInputs inputs{scratch.path()};
  std::string messages;
  std::string commands;  // Those that the compiler's driver ran.
  bool has_failed = false;

  explicit Build(const BuildRequest& request) : recipe(make_recipe(request, scratch.path())) {
    const ProcessOptions options{.environment = {"TMPDIR=" + scratch.path().native()}};
    const WaitingNote note("compiling with " + request.compiler.path.filename().native());
    for (Words command : recipe.commands) {
      const ProcessResult result = run_process(command, options);
      messages += inputs.take_from_linker(result.output);
      sort_out(result.errors);
      has_failed = result.status != 0;
      if (has_failed) return;
      if (command[0] == request.compiler.nvcc) continue;
      command.emplace_back("-###");
      const std::string listed = run_process(command, options).errors;
      for (const std::string_view line : split_lines(listed)) {
        if (line.starts_with(" \"")) commands.append(line.substr(1)) += '\n';
      }
    }
  }

 private:
  void sort_out(std::string_view errors) {
    const std::vector<std::string_view> lines = split_lines(errors);
    for (size_t index = 0; index < lines.size(); ++index) {
      if (lines[index].starts_with("#$ ")) {
        commands.append(lines[index].substr(3)) += '\n';
      } else if (lines[index].ends_with("inconsistent use of MD5 checksums")) {
        index += 2;  // clang says so of its own assembly, whenever it saves that
      } else if (!lines[index].starts_with("# --error")) {
        messages.append(lines[index]) += '\n';
      }
    }
  }
};

std::unique_ptr<Build> build_with_what_it_needs(BuildRequest& request) {
  while (true) {
    auto build = std::make_unique<Build>(request);
    if (build->has_failed && !request.is_relocatable && needs_relocatable_code(build->messages)) {
      request.is_relocatable = true;
    } else if (build->has_failed && !request.uses_openmp && needs_openmp(build->messages)) {
      request.uses_openmp = true;
    } else {
      return build;
    }
  }
}

[[noreturn]] void throw_with_hints(const BuildRequest& request, const Build& build, const Words& arguments) {
  throw Error("'" + request.sources[0].native() + "' does not compile" +
              hints_for(build.messages, MappedFile(request.sources[0]).bytes(), arguments));
}

// The cache holds the warnings, a zero byte and the executable.
Compiled unpack(const std::string& entry) {
  const size_t end = entry.find('\0');
  return {entry.substr(0, end), entry.substr(end + 1)};
}

std::string compile_and_store(BuildRequest request, std::string_view key, const Words& arguments) {
  const DeferredInterrupt interrupt;
  const auto started = fs::file_time_type::clock::now();
  const std::unique_ptr<Build> build = build_with_what_it_needs(request);
  write_all(STDERR_FILENO, printable_lines(build->messages));
  if (build->has_failed) throw_with_hints(request, *build, arguments);

  std::erase(build->messages, '\0');
  std::string bytes = build->messages + '\0' + read_file(build->recipe.executable);
  for (const auto* files : {&request.sources, &request.link_inputs}) {
    for (const fs::path& file : *files) build->inputs.add_file(file);
  }
  build->inputs.add_commands(build->commands);
  for (const Words& command : build->recipe.commands) build->inputs.add_words(command);
  for (const fs::path& rule : build->recipe.rules) build->inputs.add_headers(read_file(rule));
  store_program(key, build->inputs.all(), started, bytes);
  return bytes;
}

// clang saves bitcode, as it is before any optimisation. The device's is shown as the back end gets it.
void write_bitcode_as_text(const BuildRequest& request, const Recipe& recipe) {
  const auto level = std::ranges::find_if(request.flags.rbegin(), request.flags.rend(),
                                          [](const std::string& flag) { return flag.starts_with("-O"); });
  for (const fs::path& file : std::vector<fs::path>(fs::directory_iterator(recipe.stages), {})) {
    if (file.extension() != ".bc") continue;
    Words command = {request.compiler.path, "-S", "-emit-llvm", file, "-o", fs::path(file).replace_extension(".ll")};
    if (const std::string stem = file.stem(); stem.find("-cuda-nvptx64-") != stem.npos) {
      command.insert(command.end(), {"--target=nvptx64-nvidia-cuda", "-march=" + stem.substr(stem.rfind('-') + 1),
                                     level != request.flags.rend() ? *level : "-O3"});
    }
    const ProcessResult result = run_process(command);
    if (result.status != 0) throw Error("clang cannot print its own bitcode:\n" + result.errors);
  }
}

}  // namespace

CompileOptions CompileOptions::from_environment() {
  CompileOptions options;
  if (const std::string_view name = environment_value("DRYWARP_COMPILER"); !name.empty()) options.compiler = name;
  append_words(environment_value("DRYWARP_FLAGS"), options.flags);
  return options;
}

std::vector<Option> CompileOptions::options() {
  const auto given = [this]() -> CompileOptions& {
    were_given = true;
    return *this;
  };
  return {
      {"compiler", "NAME|FILE", "For a .cu file: nvcc (default), clang, or the name or path of either",
       [given](const std::string& name) { given().compiler = name; }},
      {"flags", "'FLAGS'", "For a .cu file: more flags for the compiler",
       [given](const std::string& text) { append_words(text, given().flags); }},
      {"source", "FILE", "For a .cu file: another source, object or library of the program; may be repeated",
       [given](const std::string& file) { given().more_sources.emplace_back(file); }},
  };
}

void CompileOptions::require_unused(const std::string& file) const {
  if (were_given) throw Error("--compiler, --flags and --source are for a .cu file, which '" + file + "' is not");
}

Compiled compile(const fs::path& source, const CompileOptions& options, unsigned card_arch, const Words& arguments) {
  const BuildRequest request(source, options, card_arch);
  const std::string key = cache_key(request);
  if (std::optional<std::string> cached = load_program(key)) return unpack(*cached);
  return unpack(compile_and_store(request, key, arguments));
}

inspect::KeptBuild compile_in_stages(const fs::path& source, const CompileOptions& options, unsigned card_arch,
                                     const fs::path& folder) {
  BuildRequest request(source, options, card_arch);
  request.keeps_stages = true;
  const DeferredInterrupt interrupt;
  const std::unique_ptr<Build> build = build_with_what_it_needs(request);
  const bool is_unlinked = build->has_failed && lacks_definitions(build->messages);
  if (!is_unlinked) write_all(STDERR_FILENO, printable_lines(build->messages));
  if (build->has_failed && !is_unlinked) throw_with_hints(request, *build, {});
  if (request.compiler.is_clang) write_bitcode_as_text(request, build->recipe);

  inspect::KeptBuild kept{.source = source, .compiler = request.compiler.path, .is_clang = request.compiler.is_clang};
  std::vector<std::string> names;
  for (const fs::path& file : fs::directory_iterator(build->recipe.stages)) names.push_back(file.filename());
  std::ranges::sort(names);
  const std::string executable = source.stem().native() + ".out", commands = "commands.txt";
  const OutputFolder output(folder, names + Words{executable, commands});
  for (const std::string& name : names)
    kept.files.push_back(output.write(name, read_file(build->recipe.stages / name)));
  if (is_unlinked) {
    kept.link_errors = build->messages;
  } else {
    kept.executable = output.write(executable, read_file(build->recipe.executable));
    fs::permissions(kept.executable, fs::status(build->recipe.executable).permissions());
  }
  kept.commands = output.write(commands, build->commands);
  return kept;
}

}  // namespace drywarp::cli
