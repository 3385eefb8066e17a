// The commands and options as the parser knows them, for the man page and the shells' completion.
#pragma once

#include <string>
#include <vector>

namespace drywarp::cli {

struct Outline {
  struct Option {
    std::string name;   // Without its dashes.
    std::string value;  // Empty for an option that takes none.
    std::string help;

    bool operator==(const Option&) const = default;
  };

  struct Command {
    std::string name;
    std::string help;
    std::string operands;  // As the synopsis shows them.
    std::vector<Option> options;
  };

  std::vector<Command> commands;
  std::string examples;  // A command a line, each followed by two spaces or more and what it does.
};

// drywarp(1), in roff.
std::string manual_page(const Outline& outline);

// Throws Error unless `shell` is bash, zsh or fish.
std::string completion_script(const Outline& outline, const std::string& shell);

}  // namespace drywarp::cli
