// Which findings the user gets to see: repeats are folded, and some are not wanted.
#pragma once

#include <filesystem>

#include "check/finding.h"

namespace drywarp::check {

// The index of the line that a user would look at first: the innermost that is not the toolkit's or the system's.
size_t main_line_index(const Place& place);
inline const Line& main_line(const Place& place) { return place.lines[main_line_index(place)]; }

// A read that races with the first write may find no value yet, and then the race is the one mistake.
void drop_effects_of_races(std::vector<Finding>& findings);

// Findings that say the same of the same lines become one, with the sum of their counts.
std::vector<Finding> fold(std::vector<Finding> findings);

// It hides the findings that match all of its parts.
struct Suppression {
  std::optional<Kind> kind;
  std::optional<std::string> kernel;  // patterns
  std::optional<std::string> message;
  std::optional<std::string> file;  // of any line of any place, or the end of that path
  std::optional<uint32_t> line;

  bool hides(const Finding& finding) const;
};

// Throws an Error that names the file and the mistake.
std::vector<Suppression> read_suppressions(const std::filesystem::path& path);

}  // namespace drywarp::check
