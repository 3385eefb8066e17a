// gdb's words for what a session can do.
#pragma once

#include "debugger/why.h"

namespace drywarp::debug {

class Commands {
 public:
  using Print = std::function<void(const std::string&)>;

  Commands(Session& session, Print print) : session_(session), print_(std::move(print)) {}

  // Throws an Error that says what is wrong. An empty line does nothing.
  void execute(std::string_view line);
  // The lines of a file, until one fails.
  void source(const std::string& file);
  // Whether an empty line at the prompt should run that one again.
  static bool repeats(std::string_view line);
  static bool is_command(std::string_view line);
  // For the word that ends the line.
  std::vector<std::string> completions(std::string_view line);

  // Set by `quit`.
  std::optional<int> exit_status;

 private:
  struct Command;
  struct Arguments {
    std::string format;  // after a slash
    std::string text;
  };

  static const std::vector<Command>& table();
  static const Command* find(std::string_view word);

  void announce(const Halt& halt, std::optional<std::pair<uint64_t, Thread>> focus_before);
  void move(const std::function<const Halt&()>& action);
  void step(Resume::Motion motion, bool is_backward, const std::string& count);
  std::string describe_frame(size_t index);
  std::string source_line(const std::string& file, uint32_t line);
  void show_frame(bool with_heading, bool with_number);
  void show_display(size_t number);

  void run(const Arguments& arguments, bool stops_at_first_line);
  void set_breakpoint(const Arguments& arguments, bool is_temporary);
  void watch(const Arguments& arguments);
  void catch_event(const Arguments& arguments);
  void for_breakpoints(const Arguments& arguments, const std::function<void(Breakpoint&)>& action);
  void condition(const Arguments& arguments);
  void ignore(const Arguments& arguments);
  void print(const Arguments& arguments);
  void print_type(const Arguments& arguments, bool with_members);
  void backtrace(const Arguments& arguments);
  void select_frame(int64_t number, const char* complaint);
  void list(const Arguments& arguments);
  void disassemble(const Arguments& arguments);
  void info(const Arguments& arguments);
  void info_registers(const std::string& names);
  void cuda(const Arguments& arguments);
  void set(const Arguments& arguments);
  void help(const Arguments& arguments);

  Session& session_;
  Print print_;
  WhyDialogue why_;
  std::map<size_t, Arguments> displays_;
  size_t latest_display_ = 0;
  std::string listed_file_;
  uint32_t next_listed_ = 0;  // 0 for the lines around the frame's
  int nesting_ = 0;
};

}  // namespace drywarp::debug
