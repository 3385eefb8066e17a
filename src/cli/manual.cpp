// The man page. Only what the parser cannot know is written here.
#include "outline.h"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

namespace drywarp::cli {
namespace {

constexpr const char* manual_opening = R"(.SH NAME
drywarp \- run, check and profile CUDA programs with no GPU
)";

constexpr const char* manual_description = R"(.SH DESCRIPTION
.B drywarp
runs an unmodified CUDA program on a virtual GPU.
The program is an executable that holds PTX, a script, or a
.I .cu
file, which is compiled first.
Everything after it is its own arguments, and the processes that it starts get the virtual GPU too.
Standard input and output are the program's; drywarp writes to standard error.
.PP
drywarp is no sandbox: the program's host code runs with all the user's rights.
)";

constexpr const char* manual_closing = R"(.SH EXIT STATUS
The program's own, except 125 where drywarp could not do its job, and 1 where
.B check
has findings and the program returned 0.
A signal that kills the program kills the command.
.SH ENVIRONMENT
.TP
.BR DRYWARP_DEVICE ", " DRYWARP_GPUS ", " DRYWARP_THREADS ", " DRYWARP_ENGINE ", " DRYWARP_SEED ", " DRYWARP_TORCH
The defaults of the options of these names.
.TP
.B DRYWARP_CUDA_HOME
The toolkit whose nvcc and ptxas are used.
.TP
.B DRYWARP_CACHE_DIR
Where compiled code is kept; by default
.IR ~/.cache/drywarp .
It may be deleted at any time.
.SH SEE ALSO
The manual in
.IR share/doc/drywarp ,
and the course in
.IR share/drywarp/examples ,
under the prefix of the installation.
)";

std::string roff(std::string_view text) {
  std::string escaped = text.starts_with('.') ? "\\&" : "";
  for (const char letter : text) {
    switch (letter) {
      case '\\': escaped += "\\e"; break;
      case '-': escaped += "\\-"; break;
      case '\'': escaped += "\\(aq"; break;
      case '`': escaped += "\\(ga"; break;
      default: escaped += letter;
    }
  }
  return escaped;
}

std::string option_entry(const Outline::Option& option) {
  const std::string value = option.value.empty() ? "" : " \\fI" + roff(option.value) + "\\fR";
  return fmt::format(".TP\n\\fB\\-\\-{}\\fR{}\n{}\n", roff(option.name), value, roff(option.help));
}

std::string command_section(const Outline::Command& command, const Outline::Command& first) {
  const auto is_shared = [&](const Outline::Option& option) { return std::ranges::count(first.options, option) != 0; };
  const bool extends_first =
      &command != &first && std::ranges::count_if(command.options, is_shared) == std::ssize(first.options);
  std::string text = fmt::format(".SS {}\n{}.\n", command.name, roff(command.help));
  if (extends_first) text += fmt::format("It takes the options of \\fB{}\\fR, and these.\n", first.name);
  for (const Outline::Option& option : command.options) {
    if (!extends_first || !is_shared(option)) text += option_entry(option);
  }
  return text;
}

}  // namespace

std::string manual_page(const Outline& outline) {
  std::string page = ".TH DRYWARP 1 \"\" \"drywarp " DRYWARP_VERSION "\" \"User Commands\"\n";
  page += std::string(manual_opening) + ".SH SYNOPSIS\n.nf\n";
  for (const Outline::Command& command : outline.commands) {
    page += fmt::format("\\fBdrywarp {}\\fR{}{}\n", command.name, command.options.empty() ? "" : " [OPTIONS]",
                        command.operands.empty() ? "" : " " + roff(command.operands));
  }
  page +=
      std::string("\\fBdrywarp\\fR [COMMAND] \\-\\-help\n\\fBdrywarp\\fR \\-\\-version\n.fi\n") + manual_description;
  page += ".SH COMMANDS\n";
  for (const Outline::Command& command : outline.commands) page += command_section(command, outline.commands.front());

  page += ".SH EXAMPLES\n";
  std::istringstream examples(outline.examples);
  for (std::string line; std::getline(examples >> std::ws, line);) {
    const size_t gap = line.find("  ");
    if (gap == line.npos) continue;
    page += fmt::format(".TP\n\\fB{}\\fR\n{}\n", roff(line.substr(0, gap)),
                        roff(line.substr(line.find_first_not_of(' ', gap))));
  }
  return page + manual_closing;
}

}  // namespace drywarp::cli
