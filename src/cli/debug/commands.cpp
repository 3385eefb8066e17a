#include "debugger/commands.h"

#include <fmt/format.h>

#include <iomanip>
#include <sstream>

#include "debug_symbols/expression.h"
#include "debug_symbols/format.h"
#include "debugger/views.h"
#include "support/demangle.h"
#include "support/words.h"

namespace drywarp::debug {
namespace {

// The first word, and the rest.
std::pair<std::string, std::string> split_word(std::string_view text) {
  text = trimmed(text);
  const size_t end = std::min(text.find_first_of(" \t("), text.size());
  return {std::string(text.substr(0, end)), std::string(trimmed(text.substr(end)))};
}

// What comes before `if`, and after it.
std::pair<std::string, std::string> split_condition(const std::string& given) {
  const std::string text = ' ' + given + ' ';
  const size_t at = std::min({text.find(" if "), text.find(" if("), text.size()});
  if (at == text.size()) return {given, ""};
  const std::string condition(trimmed(std::string_view(text).substr(at + 3)));
  if (condition.empty()) throw Error("Argument required (boolean expression).");
  return {std::string(trimmed(std::string_view(text).substr(0, at))), condition};
}

int breakpoint_number(const std::string& text) {
  return int(parse_whole_number("A breakpoint's number", text, 1, INT32_MAX));
}

bool abbreviates(const std::string& word, std::string_view whole) { return !word.empty() && whole.starts_with(word); }

// Takes "5", "5,1" or "(5, 1, 0)" from the front of the text. A lone number beyond x counts on through y and z.
uint64_t take_rank(std::string& text, const std::string& noun, const Extent& extent) {
  const size_t end =
      text.starts_with('(') ? std::min(text.find(')'), text.size() - 1) + 1 : text.find_first_not_of("0123456789, ");
  std::string numbers = text.substr(0, end);
  text = end < text.size() ? text.substr(end) : "";
  std::ranges::replace_if(numbers, [](char letter) { return letter == '(' || letter == ')' || letter == ','; }, ' ');
  std::istringstream stream(numbers);
  const std::vector<std::string> parts{std::istream_iterator<std::string>(stream), {}};
  if (parts.empty() || parts.size() > extent.size()) throw Error("A " + noun + " is given as 5, or as (5,1,0).");
  if (parts.size() == 1) return parse_whole_number("The " + noun, parts[0], 0, volume_of(extent) - 1);
  uint64_t rank = 0;
  for (size_t axis = parts.size(); axis-- > 0;)
    rank = rank * extent[axis] +
           parse_whole_number(fmt::format("The {}'s {}", noun, "xyz"[axis]), parts[axis], 0, extent[axis] - 1);
  return rank;
}

std::string focus_text(Session& session) {
  const Launch& launch = session.launch();
  const Thread thread = session.focus();
  return fmt::format("kernel {}, block ({}), thread ({}), warp {}, lane {}", function_name(launch.kernel),
                     fmt::join(point_in(launch.grid, thread.block), ","),
                     fmt::join(point_in(launch.block, thread.index), ","), thread.warp(), thread.lane());
}

void set_program_arguments(Program& program, const std::string& text) {
  program.arguments.resize(1);
  std::istringstream stream(text);
  for (std::string word;
       stream >> std::ws && stream.peek() != EOF && stream >> std::quoted(word, stream.peek() == '\'' ? '\'' : '"');)
    program.arguments.push_back(word);
}

}  // namespace

std::string Commands::describe_frame(size_t index) {
  const Frame& frame = session_.frames()[index];
  const FrameScope scope = session_.scope_of(session_.focus(), frame);
  std::vector<std::string> arguments;
  for (const Variable& variable : scope.variables()) {
    if (variable.is_parameter)
      arguments.push_back(variable.name + '=' + format_or_explain(variable.value, scope, {.is_brief = true}));
  }
  return fmt::format("{} ({}) at {}\n", *frame.level().function, fmt::join(arguments, ", "), frame.place());
}

std::string Commands::source_line(const std::string& file, uint32_t line) {
  const std::vector<std::string>& lines = session_.lines_of(file);
  return fmt::format("{}\t{}\n", line, line - 1 < lines.size() ? lines[line - 1] : "in " + short_path(file));
}

void Commands::show_frame(bool with_heading, bool with_number) {
  const size_t index = session_.selected();
  if (with_number) print_(fmt::format("#{:<2} ", session_.frames().size() - 1 - index));
  if (with_heading) print_(describe_frame(index));
  const UnitSymbols::Level& level = session_.frames()[index].level();
  print_(source_line(*level.file, level.line));
  next_listed_ = 0;
}

void Commands::show_display(size_t number) {
  const auto& [format, text] = displays_.at(number);
  const FrameScope scope = session_.scope();
  try {
    print_(fmt::format("{}: {} = {}\n", number, text,
                       format_or_explain(compile_expression(text, scope), scope, {format[0], true})));
  } catch (const Error&) {
    return;  // its names are not in scope here
  }
}

void Commands::announce(const Halt& halt, std::optional<std::pair<uint64_t, Thread>> focus_before) {
  const bool has_new_focus = session_.has_thread() && focus_before != std::pair(session_.launch().id, session_.focus());
  print_(halt.text);
  if (!session_.has_thread()) return;
  if (has_new_focus) print_("[Switching focus to CUDA " + focus_text(session_) + "]\n");
  print_(halt.label);
  show_frame(!halt.is_in_same_frame, false);
  if (halt.returned)
    print_(fmt::format("Value returned is ${} = {}\n", session_.remember(*halt.returned),
                       format_or_explain(*halt.returned, session_.scope(), {0, true})));
  for (const auto& [number, display] : displays_) show_display(number);
}

void Commands::move(const std::function<const Halt&()>& action) {
  const auto before =
      session_.has_thread() ? std::optional(std::pair(session_.launch().id, session_.focus())) : std::nullopt;
  announce(action(), before);
}

void Commands::step(Resume::Motion motion, bool is_backward, const std::string& count) {
  const Stop::Reason usual = motion == Resume::Motion::continue_ ? Stop::Reason::breakpoint : Stop::Reason::arrived;
  for (uint64_t left = count.empty() ? 1 : parse_whole_number("The count", count, 1, INT32_MAX); left > 0; --left) {
    move([&]() -> const Halt& { return session_.resume(motion, is_backward); });
    if (!session_.halt().stop || session_.halt().stop->reason != usual) return;
  }
}

void Commands::run(const Arguments& arguments, bool stops_at_first_line) {
  if (!arguments.text.empty()) set_program_arguments(session_.program(), arguments.text);
  announce(session_.run(stops_at_first_line), std::nullopt);
}

void Commands::set_breakpoint(const Arguments& arguments, bool is_temporary) {
  const auto [location, condition] = split_condition(arguments.text);
  const Breakpoint& added = session_.add_breakpoint(location, condition, is_temporary);
  if (added.first_site) {
    const UnitSymbols::Level& level = added.first_site->level();
    return print_(fmt::format("{} in {}: file {}, line {}.\n", added.title(), *level.function, short_path(*level.file),
                              level.line));
  }
  if (!session_.known_units().empty()) {
    print_(added.spec.line != 0
               ? fmt::format("No source file named {} among the kernels so far.\n", added.spec.file)
               : fmt::format("Function \"{}\" not defined among the kernels so far.\n", added.spec.function));
  }
  print_(fmt::format("{} ({}) pending.\n", added.title(), added.text));
}

void Commands::watch(const Arguments& arguments) {
  auto [expression, condition] = split_condition(arguments.text);
  if (const auto [flag, rest] = split_word(expression); flag == "-l" || flag == "-location") expression = rest;
  if (expression.empty()) throw Error("Argument required (expression to compute).");
  const Breakpoint& added = session_.add_watchpoint(expression, condition);
  print_(added.title() + ": " + added.text + '\n');
}

void Commands::catch_event(const Arguments& arguments) {
  if (arguments.text != "nan" && arguments.text != "check") throw Error("Catch requires an event name: nan or check.");
  const Breakpoint& added =
      session_.add_catchpoint(arguments.text == "nan" ? Breakpoint::Kind::nan : Breakpoint::Kind::finding);
  print_(fmt::format("{} ({})\n", added.title(), added.text));
}

void Commands::for_breakpoints(const Arguments& arguments, const std::function<void(Breakpoint&)>& action) {
  std::set<int> numbers;
  std::istringstream stream(arguments.text);
  for (std::string word; stream >> word;) {
    if (!abbreviates(word, "breakpoints")) numbers.insert(session_.breakpoints().at(breakpoint_number(word)).number);
  }
  const bool means_all = numbers.empty();
  for (const auto& [number, each] : session_.breakpoints().all()) {
    if (means_all) numbers.insert(number);
  }
  for (const int number : numbers) action(session_.breakpoints().at(number));
}

void Commands::condition(const Arguments& arguments) {
  const auto [number, text] = split_word(arguments.text);
  Breakpoint& breakpoint = session_.breakpoints().at(breakpoint_number(number));
  if (breakpoint.kind > Breakpoint::Kind::watch) throw Error("A catchpoint takes no condition.");
  session_.breakpoints().set_condition(breakpoint, text, session_.known_units());
  if (text.empty()) print_(breakpoint.title() + " now unconditional.\n");
}

void Commands::ignore(const Arguments& arguments) {
  const auto [number, count] = split_word(arguments.text);
  Breakpoint& breakpoint = session_.breakpoints().at(breakpoint_number(number));
  if (breakpoint.kind > Breakpoint::Kind::watch) throw Error("A catchpoint takes no count.");
  breakpoint.to_ignore = parse_whole_number("The count", count, 0, INT32_MAX);
  print_(fmt::format("Will ignore next {} of breakpoint {}.\n", counted(double(breakpoint.to_ignore), "crossing"),
                     number));
}

void Commands::print(const Arguments& arguments) {
  const FrameScope scope = session_.scope();
  const Value value = compile_expression(arguments.text.empty() ? "$" : arguments.text, scope);
  Value fetched{value.type};
  try {
    fetched = fetch(value, scope);
  } catch (const Error& error) {
    if (value.form == Value::Form::number || !std::string_view(error.what()).ends_with("optimized out")) throw;
  }
  const std::string text = format_value(fetched, scope, {arguments.format[0], true});
  print_(fmt::format("${} = {}\n", session_.remember(std::move(fetched)), text));
}

void Commands::print_type(const Arguments& arguments, bool with_members) {
  const FrameScope scope = session_.scope();
  const Type* type = compile_type(arguments.text, scope);
  if (type == nullptr) type = compile_expression(arguments.text, scope).type;
  print_("type = " + (with_members ? format_definition(*type) : type->name) + '\n');
}

void Commands::backtrace(const Arguments& arguments) {
  session_.require_thread();
  const size_t count = session_.frames().size();
  const uint64_t most = arguments.text.empty() ? count : parse_whole_number("The count", arguments.text, 1, INT32_MAX);
  for (size_t number = 0; number < std::min<uint64_t>(count, most); ++number)
    print_(fmt::format("#{:<2} {}", number, describe_frame(count - 1 - number)));
}

void Commands::select_frame(int64_t number, const char* complaint) {
  session_.require_thread();
  if (uint64_t(number) >= session_.frames().size()) throw Error(complaint);
  session_.select(session_.frames().size() - 1 - size_t(number));
  show_frame(true, true);
}

void Commands::list(const Arguments& arguments) {
  constexpr uint32_t length = 10;
  const auto centre_on = [&](const std::string& file, uint32_t line) {
    listed_file_ = file;
    next_listed_ = std::max(line, length / 2 + 1) - length / 2;
  };
  if (arguments.text.empty() && next_listed_ == 0) {
    if (!session_.has_thread()) throw Error("No default source file; try `list FILE:LINE` or `list KERNEL`.");
    const UnitSymbols::Level& level = session_.frames()[session_.selected()].level();
    centre_on(*level.file, level.line);
  } else if (!arguments.text.empty()) {
    LocationSpec spec = parse_location(arguments.text);
    if (spec.file.empty() && spec.line != 0 && session_.has_thread())
      spec.file = *session_.frames()[session_.selected()].level().file;
    std::optional<std::pair<std::string, uint32_t>> found;
    for (const UnitSymbols* unit : session_.known_units()) {
      if (const std::string* file = unit->find_file(spec); file != nullptr && spec.line != 0)
        found = {*file, spec.line};
      if (const auto locations = unit->resolve(spec); spec.line == 0 && !locations.empty()) {
        const UnitSymbols::Level& level = Frame{unit, locations[0]}.level();
        found = {*level.file, level.line};
      }
    }
    if (!found && spec.line == 0) throw Error("Function \"" + spec.function + "\" not defined.");
    found ? centre_on(found->first, found->second) : centre_on(spec.file, spec.line);
  }
  const size_t count = session_.lines_of(listed_file_).size();
  if (next_listed_ > count)
    throw Error(fmt::format("Line number {} out of range; \"{}\" has {}.", next_listed_, short_path(listed_file_),
                            counted(double(count), "line")));
  for (const uint32_t end = next_listed_ + length; next_listed_ < end && next_listed_ <= count; ++next_listed_)
    print_(source_line(listed_file_, next_listed_));
}

void Commands::disassemble(const Arguments& /*arguments*/) {
  session_.require_thread();
  const Frame& frame = session_.frames()[session_.selected()];
  for (const auto& [place, code] : frame.unit->code_for(frame.location))
    print_(fmt::format("{} {:>5}  {}\n", place == frame.location.place ? "=>" : "  ", place, code));
}

// By default those that the PTX of the frame's line names.
void Commands::info_registers(const std::string& names) {
  session_.require_thread();
  const Frame& frame = session_.frames()[session_.selected()];
  std::string text = names;
  if (names.empty()) {
    for (const auto& [place, code] : frame.unit->code_for(frame.location)) text += fmt::format(" {}", code);
  }
  std::ranges::replace_if(
      text, [](char letter) { return std::isalnum(uint8_t(letter)) == 0 && letter != '%' && letter != '_'; }, ' ');
  const FrameScope scope = session_.scope();
  std::vector<std::vector<std::string>> rows;
  std::set<std::string> seen;
  std::istringstream stream(text);
  for (std::string word; stream >> word;) {
    if ((names.empty() && !word.starts_with('%')) || !seen.insert(word).second) continue;
    const std::string name = word.substr(word.starts_with('%') ? 1 : 0);
    const std::optional<Value> value = scope.find('$' + name);
    if (!value && !names.empty()) throw Error("Invalid register `" + name + "'");
    if (value) rows.push_back({name, format_or_explain(*value, scope, {'x'}), format_or_explain(*value, scope)});
  }
  print_(drywarp::table(rows, "lll"));
}

void Commands::info(const Arguments& arguments) {
  const auto [what, rest] = split_word(arguments.text);
  if (abbreviates(what, "breakpoints") || abbreviates(what, "watchpoints")) return print_(breakpoints_table(session_));
  if (abbreviates(what, "registers")) return info_registers(rest);
  if (what == "threads" ||
      (what == "cuda" && (abbreviates(rest, "threads") || abbreviates(rest, "warps") || abbreviates(rest, "lanes"))))
    return print_(threads_table(session_));
  if (what == "cuda" && (abbreviates(rest, "blocks") || abbreviates(rest, "kernels")))
    return print_(blocks_table(session_));
  if (abbreviates(what, "display")) {
    for (const auto& [number, display] : displays_) print_(fmt::format("{}: {}\n", number, display.text));
    return;
  }
  const bool wants_parameters = abbreviates(what, "args");
  if (!wants_parameters && !abbreviates(what, "locals"))
    throw Error("\"info\" takes locals, args, registers, breakpoints, display, cuda threads or cuda blocks.");
  const FrameScope scope = session_.scope();
  if (!scope.frame && (!wants_parameters || scope.inferior == nullptr)) throw Error("No frame selected.");
  std::string text;
  for (const Variable& variable : scope.variables()) {
    if (variable.is_parameter == wants_parameters)
      text += variable.name + " = " + format_or_explain(variable.value, scope) + '\n';
  }
  const bool lacks_names = scope.frame && scope.frame->unit->debug_info() == nullptr;
  print_(!text.empty()      ? text
         : wants_parameters ? "No arguments.\n"
         : lacks_names      ? "No locals: the kernel was not built with -G. Try `info registers`.\n"
                            : "No locals.\n");
}

void Commands::cuda(const Arguments& arguments) {
  if (!session_.is_in_launch()) throw Error("Focus not set on any active CUDA kernel.");
  const Launch& launch = session_.launch();
  const auto threads = uint32_t(volume_of(launch.block));
  Thread thread = session_.focus();
  bool moves = false;
  for (std::string text = arguments.text; !text.empty();) {
    auto [word, rest] = split_word(text);
    if (word != "block" && word != "thread" && word != "warp" && word != "lane" && word != "kernel")
      throw Error("`cuda` takes block B, thread T, warp W and lane L.");
    text = rest;
    if (text.empty() || std::isalpha(uint8_t(text[0])) != 0) continue;
    moves = true;
    if (word == "block") thread.block = take_rank(text, word, launch.grid);
    if (word == "thread") thread.index = uint32_t(take_rank(text, word, launch.block));
    if (word == "warp")
      thread.index = uint32_t(32 * take_rank(text, word, {(threads + 31) / 32, 1, 1})) + thread.lane();
    if (word == "lane")
      thread.index =
          32 * thread.warp() + uint32_t(take_rank(text, word, {std::min(threads - 32 * thread.warp(), 32U), 1, 1}));
    if (word == "kernel") take_rank(text, word, {1, 1, 1});
  }
  if (!moves) return print_(focus_text(session_) + '\n');
  if (thread.index >= threads) thread.index = 32 * thread.warp();
  announce(session_.move_focus(thread), std::nullopt);
}

void Commands::set(const Arguments& arguments) {
  // What scripts for gdb set, and makes no difference here.
  static const std::set<std::string> idle{"breakpoint", "confirm", "debuginfod", "height", "pagination",
                                          "print",      "style",   "verbose",    "width"};
  const auto [name, rest] = split_word(arguments.text);
  if (name == "args") return set_program_arguments(session_.program(), rest);
  if (const auto [setting, value] = split_word(rest); name == "cuda" && setting == "break_on_launch") {
    if (value != "none" && value != "application" && value != "all")
      throw Error("break_on_launch takes application or none.");
    session_.stops_at_every_launch = value != "none";
  } else if (arguments.text.find('=') != std::string::npos) {
    throw Error("Values cannot be changed, since the launch could then not be replayed.");
  } else if (!idle.contains(name)) {
    throw Error("The setting \"" + arguments.text + "\" is not supported.");
  }
}

}  // namespace drywarp::debug
