// Completion for bash, zsh and fish.
#include "outline.h"

#include "runtime/device/description.h"
#include "support/error.h"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

namespace drywarp::cli {
namespace {

bool takes_file(const Outline::Option& option) {
  return std::ranges::any_of(std::array{"FILE", "FOLDER", "PATH", "SOURCE"},
                             [&](const char* word) { return option.value.find(word) != std::string::npos; });
}

// Separated by spaces. An option's help lists its choices if it starts like "one, two (default) or three".
std::string choices_of(const Outline::Option& option) {
  std::string choices;
  if (option.name == "device") {
    for (const std::string_view name : runtime::builtin_device_names()) choices.append(name) += ' ';
    return choices;
  }
  std::istringstream words(option.help);
  for (std::string word, previous; words >> word; previous = word) {
    if (word == "or" || word == "(default)") continue;
    if (!previous.empty() && !previous.ends_with(',') && previous != "or") break;
    choices += word.substr(0, word.find_first_of(",:;")) + ' ';
    if (previous == "or") return choices;
  }
  return "";
}

// An operand such as "bash|zsh|fish" is a choice too. Empty for files.
std::string choices_of(const Outline::Command& command) {
  std::string choices = command.operands;
  std::ranges::replace(choices, '|', ' ');
  return std::ranges::any_of(choices, [](char letter) { return letter >= 'A' && letter <= 'Z'; }) ? "" : choices;
}

// For all three shells, after a backslash has been put before each of `special`.
std::string shell_word(std::string_view text, std::string_view special = "") {
  std::string word = "'";
  for (const char letter : text) {
    if (special.find(letter) != special.npos) word += '\\';
    word += letter == '\'' ? "'\\''" : std::string(1, letter);
  }
  return word + "'";
}

// Offering nothing lets bash offer files.
constexpr const char* bash_frame = R"bash(_drywarp() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} offered='' operands='' at option=''
  local -A values=()
  case ${{COMP_WORDS[1]}} in
{}  esac
  for ((at = 2; at < COMP_CWORD; ++at)); do
    if [[ ${{COMP_WORDS[at]}} == = ]]; then
      continue
    elif [[ -n $option ]]; then
      option=''
    elif [[ ${{COMP_WORDS[at]}} != --?* ]]; then
      return
    elif [[ -n ${{values[${{COMP_WORDS[at]}}]+set}} ]]; then
      option=${{COMP_WORDS[at]}}
    fi
  done
  if ((COMP_CWORD == 1)); then
    offered='{}--help --version'
  elif [[ -n $option ]]; then
    offered=${{values[$option]}} word=${{word#=}}
  elif [[ $word != -* ]]; then
    offered=$operands
  fi
  mapfile -t COMPREPLY < <(compgen -W "$offered" -- "$word")
}}
complete -o default -F _drywarp drywarp
)bash";

std::string for_bash(const Outline& outline) {
  std::string cases, names;
  for (const Outline::Command& command : outline.commands) {
    std::string flags, values;
    for (const Outline::Option& option : command.options) {
      flags += "--" + option.name + ' ';
      if (!option.value.empty()) values += fmt::format("[--{}]={} ", option.name, shell_word(choices_of(option)));
    }
    names += command.name + ' ';
    cases += fmt::format("    {}) offered='{}--help' operands='{}'; values=({}) ;;\n", command.name, flags,
                         choices_of(command), values);
  }
  return fmt::format(bash_frame, cases, names);
}

constexpr const char* zsh_frame = R"zsh(#compdef drywarp
if ((CURRENT == 2)); then
  local -a subcommands=({})
  _describe command subcommands
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)zsh";

std::string for_zsh(const Outline& outline) {
  std::string names, cases;
  for (const Outline::Command& command : outline.commands) {
    names += shell_word(command.name + ':' + command.help) + ' ';
    cases += fmt::format("  {}) _arguments -S -A '-*' --help", command.name);
    for (const Outline::Option& option : command.options) {
      const std::string choices = '(' + choices_of(option) + ')';
      const std::string action = takes_file(option) ? "{_alternative 'w:name:" + choices + "' f:file:_files}" : choices;
      cases += fmt::format(" \\\n    '*--{}{}['{}']'{}", option.name, option.value.empty() ? "" : "=",
                           shell_word(option.help, "[]"), option.value.empty() ? "" : shell_word(":value:" + action));
    }
    const std::string operands = choices_of(command);
    cases += operands.empty() ? " '*:file:_files' ;;\n" : fmt::format(" '1:choice:({})' ;;\n", operands);
  }
  return fmt::format(zsh_frame, names, cases);
}

std::string for_fish(const Outline& outline) {
  std::string script;
  for (const Outline::Command& command : outline.commands) {
    script += fmt::format("complete -c drywarp -n __fish_use_subcommand -f -a {} -d {}\n", command.name,
                          shell_word(command.help, "\\"));
    const std::string start = fmt::format("complete -c drywarp -n '__fish_seen_subcommand_from {}'", command.name);
    if (const std::string operands = choices_of(command); !operands.empty())
      script += fmt::format("{} -f -a '{}'\n", start, operands);
    for (const Outline::Option& option : command.options) {
      const std::string value = fmt::format(" {} -a '{}'", takes_file(option) ? "-r" : "-x", choices_of(option));
      script += fmt::format("{} -l {}{} -d {}\n", start, option.name, option.value.empty() ? "" : value,
                            shell_word(option.help, "\\"));
    }
  }
  return script;
}

}  // namespace

std::string completion_script(const Outline& outline, const std::string& shell) {
  if (shell == "bash") return for_bash(outline);
  if (shell == "zsh") return for_zsh(outline);
  if (shell == "fish") return for_fish(outline);
  throw Error("there is no completion for '" + shell + "'\n  help: drywarp completion bash|zsh|fish");
}

}  // namespace drywarp::cli
