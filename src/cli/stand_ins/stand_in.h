// The commands that take the place of NVIDIA's. Each turns its flags into options of `profile` or `check`, and lays out
// the report as the original does.
#pragma once

#include "command_line.h"

#include <span>

namespace drywarp::cli {

// Carries out a request, and gives the exit status.
using Runner = int (*)(RunRequest);

// `words` start with the name of NVIDIA's command.
int run_stand_in(std::span<const std::string> words, Runner runner);

struct Flag {
  enum class Value : bool { none, required };

  std::string_view names;  // with spaces between them
  Value value = Value::required;
  std::function<void(const std::string&)> set;  // none for a flag that changes nothing here
};

// One run of such a command.
class Imitation {
 public:
  // Says on standard error whose it is. Its report goes to `stream`, unless the flag `log_file` names a file.
  Imitation(std::string name, std::string_view over, std::unique_ptr<Tool> tool, const char* stream, Runner runner);

  // Reads flags up to the program, and throws an Error that names any unknown one. False once a flag has answered.
  bool parse(std::span<const std::string> words, std::vector<Flag> flags);
  // Of the tool.
  void set(std::string_view option, const std::string& value = {});
  Flag passed_as(std::string_view names, std::string_view option);
  Flag log_file();
  Flag answering(std::string_view names, std::function<std::string()> answer);
  // It takes only these values, which change nothing here.
  Flag only(std::string_view names, std::string_view values) const;
  // Has the tool write its page in the place of a report that only NVIDIA's tools could open. Gives the path.
  std::filesystem::path write_page(std::string name);

  [[noreturn]] void refuse(std::string_view what, std::string_view help = {}) const;
  std::string command_line() const { return command_line_; }
  void print(const std::string& text) const;
  int run();

 private:
  std::string name_;
  RunRequest request_;
  std::vector<Option> options_;
  const char* stream_;
  Runner run_;
  ReportFile log_{"log-file", ReportFormat::text};
  std::string command_line_;
  bool has_answered_ = false;
};

std::vector<std::string> items_of(std::string_view list, char separator);
// Throws an Error unless it is one of the words for yes and no.
bool is_yes(const std::string& word);

int imitate_ncu(std::span<const std::string> words, Runner runner);
int imitate_nvprof(std::span<const std::string> words, Runner runner);
int imitate_nsys(std::span<const std::string> words, Runner runner);
int imitate_sanitizer(std::span<const std::string> words, Runner runner);

}  // namespace drywarp::cli
