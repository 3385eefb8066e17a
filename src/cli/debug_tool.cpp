#include "debug_tool.h"

#include "check_tool.h"
#include "launch/child_environment.h"

#include "debugger/adapter.h"
#include "debugger/prompt.h"
#include "runtime/device/description.h"
#include "support/error.h"

#include <map>
#include <set>

namespace drywarp::cli {
namespace {

class DebugTool final : public Tool {
 public:
  std::vector<Option> options() override {
    return {
        {"ex", "COMMAND", "Run this command first; also spelled -ex",
         [this](const std::string& command) { commands_.push_back(command); }},
        {"command", "FILE", "Run a file of commands first; also spelled -x",
         [this](const std::string& file) { commands_.push_back("source " + file); }},
        {"batch", "", "Leave after those, with the status 1 if the last has failed",
         [this](const std::string&) { is_batch_ = true; }},
        {"dap", "", "Speak the Debug Adapter Protocol on standard input and output",
         [this](const std::string&) { is_adapter_ = true; }},
    };
  }

  void begin(const Settings& settings) override { settings_ = settings; }
  bool report() override { return false; }
  bool needs_program() const override { return !is_adapter_; }

  int conduct(RunRequest& request, const Run& run) override {
    if (!is_adapter_) {
      return prepare(request, run,
                     [this](debug::Program program) { return run_prompt(std::move(program), commands_, is_batch_); });
    }
    if (!request.program.empty() || !commands_.empty())
      throw Error("with --dap, the editor names the program and gives the commands");
    const CompileOptions given = request.compile;
    return debug::run_adapter([&](const debug::LaunchWish& wish, const Debug& debug) {
      request.program = wish.program;
      request.arguments = wish.arguments;
      request.compile = given;
      for (const auto& [name, value] : wish.options) {
        if (name == "device") request.settings.set(name, value, name);
        for (const Option& option : request.compile.options()) {
          if (option.name == name) option.set(value);
        }
      }
      return prepare(request, run, debug);
    });
  }

 private:
  using Debug = std::function<int(debug::Program)>;

  int prepare(RunRequest& request, const Run& run, const Debug& debug) {
    const bool is_clang =
        std::filesystem::path(request.compile.compiler).filename().native().find("clang") != std::string::npos;
    const std::vector<std::string> flags =
        is_clang ? std::vector<std::string>{"-Xarch_device", "-O0"} : std::vector<std::string>{"-G"};
    request.compile.flags.insert(request.compile.flags.begin(), flags.begin(), flags.end());
    return run(request, [&](const std::filesystem::path& executable, const std::vector<std::string>& arguments) {
      load_virtual_gpu_into_children();
      std::unique_ptr<Tool> checker;
      const int status =
          debug({executable, arguments, runtime::load_device_description(settings_.device).architecture(), [&] {
                   checker = make_check_tool();
                   checker->begin(settings_);
                 }});
      if (checker) checker->report();
      return status;
    });
  }

  std::vector<std::string> commands_;
  bool is_batch_ = false;
  bool is_adapter_ = false;
  Settings settings_;
};

}  // namespace

std::unique_ptr<Tool> make_debug_tool() { return std::make_unique<DebugTool>(); }

std::vector<std::string> from_gdb_words(const std::vector<std::string>& words) {
  static const std::map<std::string, std::string> spellings{
      {"-ex", "--ex"}, {"-iex", "--ex"}, {"--eval-command", "--ex"}, {"-x", "--command"}, {"-batch", "--batch"}};
  static const std::set<std::string> idle{"-q",  "-quiet", "--quiet", "--silent", "-n",
                                          "-nx", "--nx",   "-nh",     "--nh",     "-nw"};
  static const std::set<std::string> flags{"--batch", "--dap", "--help", "-h"};
  const bool is_gdb = words.size() > 1 && words[1] == "--as-gdb";
  std::vector<std::string> own{words[0]}, program;
  for (auto word = words.begin() + (is_gdb ? 2 : 1); word != words.end(); ++word) {
    const bool ends_options = *word == "--args" || *word == "-args" || *word == "--";
    if (ends_options || (!is_gdb && !word->starts_with('-'))) {
      program.insert(program.end(), word + (ends_options ? 1 : 0), words.end());
      break;
    }
    if (idle.contains(*word)) continue;
    if (!word->starts_with('-')) {
      if (!program.empty())
        throw Error("cores and running processes cannot be debugged\n  help: cuda-gdb --args PROGRAM ARGS");
      program.push_back(*word);
      continue;
    }
    const std::string name = word->substr(0, word->find('='));
    own.push_back((spellings.contains(name) ? spellings.at(name) : name) + word->substr(name.size()));
    if (name == *word && !flags.contains(own.back()) && word + 1 != words.end()) own.push_back(*++word);
  }
  if (!program.empty()) own.emplace_back("--");
  own.insert(own.end(), program.begin(), program.end());
  return own;
}

}  // namespace drywarp::cli
