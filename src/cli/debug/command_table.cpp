// The words, and how a line finds its command.
#include <fmt/core.h>

#include <sstream>

#include "debug_symbols/expression.h"
#include "debug_symbols/operators.h"
#include "debugger/commands.h"
#include "debugger/views.h"
#include "support/words.h"

namespace drywarp::debug {

struct Commands::Command {
  std::string_view name;
  std::string_view aliases;  // each between spaces
  std::string_view usage;
  std::string_view help;
  std::function<void(Commands&, const Arguments&)> run;
  bool repeats = false;
};

namespace {

std::string_view first_word(std::string_view line) {
  line = trimmed(line);
  return line.substr(0, line.find_first_not_of("abcdefghijklmnopqrstuvwxyz-"));
}

int64_t count_in(const std::string& text) {
  return text.empty() ? 1 : int64_t(parse_whole_number("The count", text, 0, INT32_MAX));
}

std::string unescaped(std::string text) {
  for (size_t at = 0; (at = text.find('\\', at)) != text.npos && at + 1 < text.size(); ++at)
    text.replace(at, 2, 1, text[at + 1] == 'n' ? '\n' : text[at + 1] == 't' ? '\t' : text[at + 1]);
  return text;
}

}  // namespace

const std::vector<Commands::Command>& Commands::table() {
  using Motion = Resume::Motion;
  using Self = Commands&;
  using Given = const Arguments&;
  const auto moves = [](Motion motion, bool is_backward) {
    return [=](Self self, Given given) { self.step(motion, is_backward, given.text); };
  };
  const auto enables = [](bool is_on) {
    return [=](Self self, Given given) {
      self.for_breakpoints(given, [&](Breakpoint& each) { each.is_enabled = is_on; });
    };
  };
  const auto frame_number = [](Self self) {
    return int64_t(self.session_.frames().size() - 1 - self.session_.selected());
  };
  static const std::vector<Command> commands{
      {"run", " r ", "[ARGS]", "Start the program anew", [](Self self, Given given) { self.run(given, false); }},
      {"start", "", "[ARGS]", "The same, and stop at the first line of its first kernel",
       [](Self self, Given given) { self.run(given, true); }},
      {"break", " b br ", "[LOCATION] [if CONDITION]", "Stop at FILE:LINE, a line or a function",
       [](Self self, Given given) { self.set_breakpoint(given, false); }},
      {"tbreak", "", "[LOCATION] [if CONDITION]", "The same, once",
       [](Self self, Given given) { self.set_breakpoint(given, true); }},
      {"watch", "", "EXPR [if CONDITION]", "Stop when global or shared memory changes", &Commands::watch},
      {"catch", "", "nan|check", "Stop at the first NaN, or at each finding of `drywarp check`",
       &Commands::catch_event},
      {"condition", "", "N [CONDITION]", "Change a breakpoint's condition", &Commands::condition},
      {"ignore", "", "N COUNT", "Pass a breakpoint so many times", &Commands::ignore},
      {"delete", " d ", "[N...]", "Remove breakpoints",
       [](Self self, Given given) {
         self.for_breakpoints(
             given, [&](const Breakpoint& each) { self.session_.breakpoints().all().erase(int{each.number}); });
       }},
      {"disable", " dis ", "[N...]", "Turn breakpoints off", enables(false)},
      {"enable", "", "[N...]", "Turn them on again", enables(true)},
      {"continue", " c cont ", "[COUNT]", "Go on to the next stop", moves(Motion::continue_, false), true},
      {"step", " s ", "[COUNT]", "Go to the thread's next line, into calls", moves(Motion::step, false), true},
      {"next", " n ", "[COUNT]", "The same, over calls", moves(Motion::next, false), true},
      {"finish", " fin ", "", "Go on until the function returns, or from a kernel until the launch ends",
       moves(Motion::finish, false), true},
      {"reverse-continue", " rc ", "[COUNT]", "Go back to the previous stop in this launch",
       moves(Motion::continue_, true), true},
      {"reverse-step", " rs ", "[COUNT]", "Go back to the thread's previous line, into calls",
       moves(Motion::step, true), true},
      {"reverse-next", " rn ", "[COUNT]", "The same, over calls", moves(Motion::next, true), true},
      {"reverse-finish", "", "", "Go back to the line that called the function", moves(Motion::finish, true), true},
      {"cuda", "", "[block B] [thread T | warp W | lane L]", "Show or move the focus", &Commands::cuda},
      {"print", " p inspect ", "[/x|o|t|d|u|c|f] EXPR", "Show a C++ expression", &Commands::print},
      {"lanes", "", "[/FORMAT] EXPR", "Show it in all 32 lanes of the warp",
       [](Self self, Given given) { self.print_(lanes_table(self.session_, given.text, given.format[0])); }},
      {"matrix", "", "[/a|b|c] EXPR, ...", "Show an array of rows, or a warp's operand of mma, as rows and columns",
       [](Self self, Given given) { self.print_(matrix_table(self.session_, given.text, given.format[0])); }},
      {"why", "", "EXPR | #N", "Name the thread and line that last wrote it, and the loads that fed that",
       [](Self self, Given given) { self.print_(self.why_.ask(self.session_, given.text)); }},
      {"x", "", "[/COUNT FORMAT SIZE] ADDRESS", "Show memory",
       [](Self self, Given given) { self.print_(memory_table(self.session_, given.text, given.format)); }},
      {"display", " disp ", "[/FORMAT] EXPR", "Show an expression at every stop",
       [](Self self, Given given) {
         compile_expression(given.text, self.session_.scope());
         self.displays_[++self.latest_display_] = given;
         self.show_display(self.latest_display_);
       }},
      {"undisplay", "", "[N]", "Stop doing so",
       [](Self self, Given given) {
         given.text.empty() ? self.displays_.clear() : void(self.displays_.erase(count_in(given.text)));
       }},
      {"whatis", "", "EXPR|TYPE", "Show its type", [](Self self, Given given) { self.print_type(given, false); }},
      {"ptype", "", "EXPR|TYPE", "The same, with its members",
       [](Self self, Given given) { self.print_type(given, true); }},
      {"backtrace", " bt where ", "[COUNT]", "List the thread's calls, inlined ones too", &Commands::backtrace},
      {"frame", " f ", "[N]", "Select one of them",
       [=](Self self, Given given) {
         self.select_frame(given.text.empty() ? frame_number(self) : count_in(given.text), "No frame at that level.");
       }},
      {"up", "", "[COUNT]", "Select the caller",
       [=](Self self, Given given) {
         self.select_frame(frame_number(self) + count_in(given.text), "Initial frame selected; you can't go up.");
       },
       true},
      {"down", "", "[COUNT]", "Select the callee",
       [=](Self self, Given given) {
         self.select_frame(frame_number(self) - count_in(given.text),
                           "Bottom (innermost) frame selected; you can't go down.");
       },
       true},
      {"list", " l ", "[LOCATION]", "Show the source", &Commands::list},
      {"disassemble", " disas ", "", "Show the PTX of the frame's line", &Commands::disassemble},
      {"info", " i ", "WHAT", "Show locals, args, registers, breakpoints, cuda threads or cuda blocks",
       &Commands::info},
      {"set", "", "args ARGS | cuda break_on_launch application|none", "Change a setting", &Commands::set},
      {"source", "", "FILE", "Run a file of commands", [](Self self, Given given) { self.source(given.text); }},
      {"echo", "", "TEXT", "Print the text", [](Self self, Given given) { self.print_(unescaped(given.text)); }},
      {"kill", " k ", "", "End the program",
       [](Self self, Given /*given*/) {
         const int process = self.session_.inferior().process();
         self.session_.kill();
         self.print_(fmt::format("[Inferior 1 (process {}) killed]\n", process));
       }},
      {"help", " h ", "[COMMAND]", "List the commands", &Commands::help},
      {"quit", " q exit ", "[STATUS]", "End the program, and leave",
       [](Self self, Given given) { self.exit_status = given.text.empty() ? 0 : int(count_in(given.text)); }},
  };
  return commands;
}

// By its name, an alias, or a start that no other has.
const Commands::Command* Commands::find(std::string_view word) {
  std::vector<const Command*> candidates;
  for (const Command& command : table()) {
    if (command.name == word || command.aliases.find(fmt::format(" {} ", word)) != word.npos) return &command;
    if (command.name.starts_with(word)) candidates.push_back(&command);
  }
  return candidates.size() == 1 ? candidates[0] : nullptr;
}

bool Commands::is_command(std::string_view line) { return find(first_word(line)) != nullptr; }
bool Commands::repeats(std::string_view line) { return is_command(line) && find(first_word(line))->repeats; }

void Commands::execute(std::string_view line) {
  line = trimmed(line);
  if (line.empty() || line.starts_with('#')) return;
  const std::string_view word = first_word(line);
  const Command* command = find(word);
  if (command == nullptr)
    throw Error(fmt::format("Undefined command: \"{}\".  Try \"help\".", line.substr(0, line.find(' '))));
  std::string_view rest = trimmed(line.substr(word.size()));
  Arguments arguments;
  if (rest.starts_with('/') && command->usage.starts_with("[/")) {
    arguments.format = rest.substr(1, rest.find_first_of(" \t") - 1);
    rest = trimmed(rest.substr(arguments.format.size() + 1));
    const bool is_letter = command->name == "x" || command->name == "matrix" ||
                           (arguments.format.size() == 1 && arguments.format.find_first_of("xotducf") == 0);
    if (!is_letter) throw Error(fmt::format("Undefined output format \"{}\".", arguments.format));
  }
  arguments.text = rest;
  command->run(*this, arguments);
}

void Commands::source(const std::string& file) {
  constexpr int deepest = 16;
  if (nesting_ == deepest) throw Error("Files of commands are nested more than 16 deep.");
  std::string text = read_file(file);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  ++nesting_;
  const std::unique_ptr<int, void (*)(int*)> leaves(&nesting_, [](int* nesting) { --*nesting; });
  for (const std::string_view line : split_lines(text)) {
    if (!exit_status) execute(line);
  }
}

void Commands::help(const Arguments& arguments) {
  std::vector<std::vector<std::string>> rows;
  for (const Command& command : table()) {
    if (arguments.text.empty() || &command == find(first_word(arguments.text)))
      rows.push_back({fmt::format("{} {}", command.name, command.usage), std::string(command.help)});
  }
  if (rows.empty()) throw Error(fmt::format("Undefined command: \"{}\".  Try \"help\".", arguments.text));
  print_(drywarp::table(rows, "ll"));
}

std::vector<std::string> Commands::completions(std::string_view line) {
  const size_t start = line.find_last_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") + 1;
  const std::string_view before = trimmed(line.substr(0, start));
  const Command* command = find(first_word(line));
  std::set<std::string> words;
  std::string_view begun = line.substr(start);
  const auto add_all = [&](const std::string& list) {
    std::istringstream stream(list);
    for (std::string word; stream >> word;) words.insert(word);
  };
  try {
    if (trimmed(line).find_first_of(" /") == line.npos && !line.ends_with(' ')) {
      for (const Command& each : table()) {
        if (each.name.starts_with(trimmed(line))) words.emplace(each.name.substr(before.size()));
      }
    } else if (command == nullptr) {
      return {};
    } else if (command->name == "info") {
      add_all(before.ends_with("cuda") ? "blocks kernels lanes threads warps"
                                       : "args breakpoints cuda display locals registers");
    } else if (command->name == "cuda" || command->name == "catch") {
      add_all(command->name == "cuda" ? "block lane thread warp" : "check nan");
    } else if (command->usage.starts_with("[LOCATION") && before == first_word(line)) {
      for (const UnitSymbols* unit : session_.known_units()) {
        for (std::string& name : unit->location_names()) words.insert(std::move(name));
      }
    } else if (before.ends_with('.') || before.ends_with("->")) {
      const std::string_view owner = before.substr(0, before.size() - (before.ends_with('.') ? 1 : 2));
      const Type* type =
          &referent(compile_expression(owner.substr(owner.find_last_of(" (") + 1), session_.scope())).type->bare();
      if (type->kind == Type::Kind::pointer) type = &type->target->bare();
      for (const Type::Member& member : type->members) {
        if (!member.is_base) words.insert(member.name);
      }
    } else {
      add_all("threadIdx blockIdx blockDim gridDim");
      for (const Variable& variable : session_.scope().variables()) words.insert(variable.name);
    }
  } catch (const Error&) {
    return {};
  }
  std::erase_if(words, [&](const std::string& word) { return !word.starts_with(begun); });
  return {words.begin(), words.end()};
}

}  // namespace drywarp::debug
