#include "debugger/prompt.h"

#include <dlfcn.h>
#include <unistd.h>

#include <clocale>
#include <csignal>
#include <cstring>

#include "debugger/commands.h"
#include "support/report.h"
#include "support/words.h"

namespace drywarp::debug {
namespace {

constexpr const char* prompt_text = "(drywarp) ";

volatile sig_atomic_t was_interrupted = 0;

// A file's name, a line of source or a string of the program's may hold anything.
void print_to(int descriptor, const std::string& text) {
  if (text.empty()) return;
  std::string safe = printable_lines(text);
  if (!text.ends_with('\n')) safe.pop_back();
  write_all(descriptor, safe);
}

// libedit, through readline's interface. It is opened only here, so that no other command needs it.
class LineEditor {
 public:
  explicit LineEditor(Commands& commands) {
    if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0) return;
    for (const char* name : {"libedit.so.2", "libedit.so.0"}) {
      if (library_ == nullptr) library_ = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    }
    if (library_ == nullptr) {
      report_warning("the prompt has no history or completion\n  help: install libedit, which Debian calls libedit2");
      return;
    }
    std::setlocale(LC_CTYPE, "");
    commands_ = &commands;
    *symbol<const char*>("rl_readline_name") = "drywarp";
    *symbol<const char*>("rl_basic_word_break_characters") = word_breaks;
    *symbol<const char*>("rl_completer_word_break_characters") = word_breaks;
    *symbol<decltype(&complete)>("rl_attempted_completion_function") = complete;
  }

  // Nothing at the end of the input, or on Ctrl-C.
  static std::optional<std::string> read_line() {
    if (library_ == nullptr) return read_plainly();
    const std::unique_ptr<char, decltype(&std::free)> line(symbol<char*(const char*)>("readline")(prompt_text),
                                                           std::free);
    if (!line) return std::nullopt;
    if (*line != '\0') symbol<int(const char*)>("add_history")(line.get());
    return line.get();
  }

 private:
  static constexpr const char* word_breaks = " \t!\"#$%&'()*+,-./:;<=>?@[\\]^`{|}~";

  template <class T>
  static T* symbol(const char* name) {
    return reinterpret_cast<T*>(dlsym(library_, name));
  }

  // A byte at a time, since the rest of the input may be the program's.
  static std::optional<std::string> read_plainly() {
    write_all(STDOUT_FILENO, prompt_text);
    std::string line;
    for (char letter = 0; read(STDIN_FILENO, &letter, 1) == 1; line += letter) {
      if (letter == '\n') return line;
    }
    return line.empty() ? std::nullopt : std::optional(line);
  }

  static char** complete(const char* word, int /*start*/, int end) {
    static std::vector<std::string> words;
    words = commands_->completions(std::string_view(*symbol<const char*>("rl_line_buffer")).substr(0, size_t(end)));
    *symbol<int>("rl_attempted_completion_over") = 1;
    using Generator = char*(const char*, int);
    Generator* next = [](const char* /*word*/, int index) {
      return size_t(index) < words.size() ? strdup(words[size_t(index)].c_str()) : nullptr;
    };
    return symbol<char**(const char*, Generator*)>("completion_matches")(word, next);
  }

  static inline void* library_ = nullptr;
  static inline Commands* commands_ = nullptr;
};

bool attempt(Commands& commands, const std::string& line) try {
  commands.execute(line);
  return true;
} catch (const std::exception& error) {
  print_to(STDERR_FILENO, message_of(error) + std::string("\n"));
  return false;
}

}  // namespace

int run_prompt(Program program, const std::vector<std::string>& first_commands, bool is_batch) {
  struct sigaction action{};
  action.sa_handler = [](int /*number*/) {
    was_interrupted = 1;
    Inferior::interrupt();
  };
  sigaction(SIGINT, &action, nullptr);

  Session session(std::move(program));
  Commands commands(session, [](const std::string& text) { print_to(STDOUT_FILENO, text); });
  bool has_succeeded = true;
  for (const std::string& line : first_commands) {
    if (!commands.exit_status) has_succeeded = attempt(commands, line);
  }
  if (is_batch) return commands.exit_status.value_or(has_succeeded ? 0 : 1);

  const LineEditor editor(commands);
  for (std::string previous; !commands.exit_status;) {
    was_interrupted = 0;
    CommandChannel::withdraw_interrupt();
    const std::optional<std::string> line = LineEditor::read_line();
    if (!line) {
      write_all(STDOUT_FILENO, was_interrupted != 0 ? "Quit\n" : "quit\n");
      if (was_interrupted == 0) return 0;
      continue;
    }
    if (!trimmed(*line).empty()) previous = *line;
    if (previous == *line || Commands::repeats(previous)) attempt(commands, previous);
  }
  return *commands.exit_status;
}

}  // namespace drywarp::debug
