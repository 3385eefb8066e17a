// The commands, their options and their help.
#include "command_line.h"

#include "check_tool.h"
#include "debug_tool.h"
#include "doctor.h"
#include "inspect_tool.h"
#include "outline.h"
#include "profile_tool.h"

#include "support/error.h"

#include <CLI/CLI.hpp>

#include <array>

namespace drywarp::cli {
namespace {

struct SettingOption {
  const char* name;
  const char* value;
  const char* help;
};

constexpr std::array<SettingOption, 7> setting_options = {{
    {"device", "NAME|FILE", "The card to imitate, by name or device file (default: h100)"},
    {"gpus", "N", "The number of devices (default: 1)"},
    {"threads", "N", "Host worker threads (default: all cores)"},
    {"engine", "ENGINE", "auto, interpreter or jit (default: auto)"},
    {"seed", "N", "Shuffle the order of warps, blocks and streams; with --threads 1 a seed repeats its run"},
    {"mma", "exact|fast", "Round the tensor cores' sums as a card does, or faster as the host does (default: exact)"},
    {"torch", "HOW", "PyTorch's own operators: host, or ptx where its build has some (default: host)"},
}};

struct Command {
  std::string_view name;
  const char* help;
  std::unique_ptr<Tool> (*make_tool)() = nullptr;
};

constexpr std::array commands = {
    Command{"run", "Run a program or a .cu file"},
    Command{"check", "Run it, and find its memory errors, races and uninitialized values", make_check_tool},
    Command{"profile", "Run it, count what its kernels do, and estimate their time", make_profile_tool},
    Command{"debug", "Step through its kernels, backwards too, and ask who wrote a value", make_debug_tool},
    Command{"inspect", "List a file's kernels and images, or walk a .cu file through the compiler", make_inspect_tool},
};

constexpr const char* examples = R"(Examples:
  drywarp run vector_add.cu            Compile (once) and run
  drywarp run --gpus 2 ./a.out 1024    Run a built program, with an argument
  drywarp check transpose.cu           Find what a card would hide
  drywarp profile transpose.cu         See what each line costs, and why
  drywarp debug transpose.cu           Stop in a kernel, with gdb's commands
  drywarp inspect --ptx a.out          List its kernels, with their PTX beside the source
  drywarp run ctest                    Child processes get the virtual GPU too

The exit status is the program's own, or 125 where drywarp could not do its job. Findings of `check` turn 0 into 1.)";

// Where the options of `command` end, in words that start with its name. What follows belongs to the program and is
// kept from the parser, which would take some of it for its own.
size_t find_program(const CLI::App& command, const std::vector<std::string>& words) {
  size_t position = 1;
  while (position < words.size() && words[position].starts_with('-') && words[position] != "--") {
    const CLI::Option* option = command.get_option_no_throw(words[position]);
    if (option == nullptr && words[position].find('=') == std::string::npos) {
      throw Error("unknown option '" + words[position] + "'\n  help: see drywarp " + words[0] + " --help");
    }
    position += option != nullptr && option->get_expected_min() > 0 ? 2 : 1;
  }
  return std::min(position, words.size());
}

void add_option(CLI::App& command, const Option& option) {
  const std::string flag = "--" + option.name;
  if (option.value.empty()) {
    command.add_flag_callback(flag, [set = option.set] { set(""); }, option.help);
  } else {
    command.add_option_function<std::string>(flag, option.set, option.help)
        ->type_name(option.value)
        ->trigger_on_parse();
  }
}

bool only_reads(const RunRequest& request) { return request.tool && !request.tool->runs_program(); }

void add_options(CLI::App& command, RunRequest& request) {
  if (only_reads(request)) {
    command
        .add_option("file", request.program, "A program, library, object, archive, fat binary, cubin, PTX or .cu file")
        ->type_name("FILE");
  } else {
    command.add_option("program", "A program, a script or a .cu file, and then its arguments")->type_name("[ARGS...]");
  }
  for (const SettingOption& option : setting_options) {
    const auto set = [&request, &option](const std::string& text) {
      request.settings.set(option.name, text, std::string("--") + option.name);
    };
    add_option(command, {option.name, option.value, option.help, set});
  }
  if (!request.tool) {
    add_option(command, {"log-calls", "", "Print each call of CUDA with its arguments and its result",
                         [&request](const std::string&) { request.logs_calls = true; }});
  }
  for (const Option& option : request.compile.options()) add_option(command, option);
  for (const Option& option : request.tool ? request.tool->options() : std::vector<Option>{})
    add_option(command, option);
}

Outline outline_commands();

int print(const std::string& text) {
  write_whole("/dev/stdout", text);
  return 0;
}

// A command about drywarp itself.
struct UtilityCommand {
  const char* name;
  const char* help;
  std::string_view operand;
  int (*run)(const std::string& operand);
};

constexpr std::array utility_commands = {
    UtilityCommand{"doctor", "Say what this machine lacks, and how to get it", "",
                   [](const std::string&) { return examine_machine() ? 0 : 1; }},
    UtilityCommand{"completion", "Print a shell's script for completion", "bash|zsh|fish",
                   [](const std::string& shell) { return print(completion_script(outline_commands(), shell)); }},
    UtilityCommand{"manual", "Print the man page, for `man -l -`", "",
                   [](const std::string&) { return print(manual_page(outline_commands())); }},
};

Outline outline_commands() {
  Outline outline{.examples = examples};
  for (const Command& command : commands) {
    RunRequest request{.tool = command.make_tool != nullptr ? command.make_tool() : nullptr};
    CLI::App app;
    add_options(app, request);
    Outline::Command& entry = outline.commands.emplace_back(Outline::Command{std::string(command.name), command.help});
    for (const CLI::Option* option : app.get_options()) {
      if (option->get_positional()) {
        entry.operands = option->get_name() == "program" ? "PROGRAM|SOURCE.cu [ARGS]" : option->get_type_name();
      } else if (option != app.get_help_ptr()) {
        entry.options.push_back({option->get_lnames().at(0),
                                 option->get_expected_min() > 0 ? option->get_type_name() : "",
                                 option->get_description()});
      }
    }
  }
  for (const UtilityCommand& utility : utility_commands)
    outline.commands.push_back({utility.name, utility.help, std::string(utility.operand)});
  return outline;
}

}  // namespace

std::optional<int> run_utility_command(const std::vector<std::string>& words) {
  const auto* utility = std::ranges::find(utility_commands, words.empty() ? "" : words[0], &UtilityCommand::name);
  if (utility == utility_commands.end()) return std::nullopt;
  const std::string usage =
      "drywarp " + words[0] + (utility->operand.empty() ? "" : " ") + std::string(utility->operand);
  if (words.back() == "--help" || words.back() == "-h") return print(utility->help + ("\nUsage: " + usage + '\n'));
  if (words.size() != (utility->operand.empty() ? 1 : 2)) throw Error("the usage is: " + usage);
  return utility->run(words.back());
}

std::optional<RunRequest> parse_command_line(const std::vector<std::string>& given) {
  const std::vector<std::string> words = !given.empty() && given[0] == "debug" ? from_gdb_words(given) : given;
  RunRequest request{Settings::from_environment(), CompileOptions::from_environment()};
  CLI::App app("drywarp runs CUDA programs on a virtual GPU.", "drywarp");
  app.set_version_flag("--version", "drywarp " DRYWARP_VERSION, "Print the version and exit");
  app.footer(examples);
  const std::string command = words.empty() ? "" : words[0];
  CLI::App* chosen = nullptr;
  for (const Command& each : commands) {
    CLI::App* added = app.add_subcommand(std::string(each.name), each.help);
    if (each.name != command) continue;
    chosen = added;
    if (each.make_tool != nullptr) request.tool = each.make_tool();
    add_options(*chosen, request);
  }
  for (const UtilityCommand& utility : utility_commands) app.add_subcommand(utility.name, utility.help);

  if (chosen == nullptr && !command.starts_with('-')) {
    throw Error((words.empty() ? "no command given" : "unknown command '" + command + "'") +
                "\n  help: drywarp run [OPTIONS] PROGRAM|SOURCE.cu [ARGS]; see drywarp --help");
  }

  auto program =
      only_reads(request) ? words.end() : words.begin() + (chosen != nullptr ? find_program(*chosen, words) : 1);
  try {
    app.parse(std::vector(std::make_reverse_iterator(program), words.rend()));
  } catch (const CLI::Success& answered) {
    app.exit(answered);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw Error(std::string(error.what()) + "\n  help: see drywarp --help");
  }
  if (only_reads(request)) {
    if (request.program.empty()) throw Error("no file given\n  help: drywarp " + command + " [OPTIONS] FILE");
    return request;
  }
  if (program != words.end() && *program == "--") ++program;
  if (program == words.end() && request.tool && !request.tool->needs_program()) return request;
  if (program == words.end() || chosen == nullptr) {
    throw Error("no program given\n  help: drywarp " + (chosen != nullptr ? command : "run") +
                " [OPTIONS] PROGRAM|SOURCE.cu [ARGS]");
  }
  request.program = *program;
  request.arguments.assign(program + 1, words.end());
  return request;
}

}  // namespace drywarp::cli
