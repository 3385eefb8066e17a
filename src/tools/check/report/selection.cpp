#include "check_report/selection.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "support/error.h"
#include "support/file.h"
#include "support/kernel_choice.h"
#include "support/source_files.h"

namespace drywarp::check {
namespace {

constexpr int suppressions_version = 1;

// Names have brackets and stars of their own, so the exact text always matches.
bool matches(const std::string& pattern, const std::string& text) {
  return pattern == text || fnmatch(pattern.c_str(), text.c_str(), FNM_NOESCAPE) == 0;
}

Suppression parse_suppression(const nlohmann::json& entry) {
  if (!entry.is_object()) throw Error("it is no object");
  Suppression suppression;
  bool says_what = false;
  for (const auto& [key, value] : entry.items()) {
    says_what = says_what || key != "reason";
    if (key == "line") {
      if (!value.is_number_unsigned() || !entry.contains("file")) throw Error(R"("line" needs a number, and a "file")");
      suppression.line = value.get<uint32_t>();
    } else if (key != "kind" && key != "kernel" && key != "message" && key != "file" && key != "reason") {
      throw Error(fmt::format(R"("{}" is unknown; the keys are kind, kernel, message, file, line and reason)", key));
    } else if (!value.is_string()) {
      throw Error(fmt::format(R"("{}" needs a string)", key));
    } else if (key == "kind") {
      suppression.kind = find_kind(value.get<std::string>());
      if (!suppression.kind) throw Error(fmt::format("{} is no kind of finding", value.dump()));
    } else if (key != "reason") {
      (key == "kernel"    ? suppression.kernel
       : key == "message" ? suppression.message
                          : suppression.file) = value.get<std::string>();
    }
  }
  if (!says_what) throw Error("it would hide every finding");
  return suppression;
}

void add_witness(std::vector<Witness>& witnesses, Witness witness) {
  const auto known = std::ranges::find_if(witnesses, [&](const Witness& other) {
    return other.process == witness.process && other.command == witness.command;
  });
  if (known != witnesses.end()) {
    known->count += witness.count;
  } else {
    witnesses.push_back(std::move(witness));
  }
}

}  // namespace

size_t main_line_index(const Place& place) {
  const auto own = std::ranges::find_if_not(place.lines, is_system_source, &Line::file);
  return own != place.lines.end() ? size_t(own - place.lines.begin()) : 0;
}

void drop_effects_of_races(std::vector<Finding>& findings) {
  std::set<std::vector<Line>> racing_reads;
  for (const Finding& finding : findings) {
    for (const Place& place : finding.places) {
      if (finding.kind == Kind::race && place.role.starts_with("read")) racing_reads.insert(place.lines);
    }
  }
  std::erase_if(findings, [&](const Finding& finding) {
    const auto races = [&](const Place& place) {
      return place.role.starts_with("read") && racing_reads.contains(place.lines);
    };
    return finding.kind == Kind::uninitialized && std::ranges::any_of(finding.places, races);
  });
}

std::vector<Finding> fold(std::vector<Finding> findings) {
  std::vector<Finding> folded;
  std::map<std::tuple<Kind, std::string, std::set<Line>>, size_t> indices;
  for (Finding& finding : findings) {
    // Sizes, indices and shapes of launches may differ, and so may the order of a race's two sides.
    std::string words = finding.message;
    std::erase_if(words, [](unsigned char letter) { return std::isalpha(letter) == 0; });
    std::ranges::sort(words);
    std::set<Line> lines;
    for (const Place& place : finding.places) lines.insert(main_line(place));
    const auto [entry, is_new] = indices.try_emplace({finding.kind, words, lines}, folded.size());
    if (is_new) {
      folded.push_back(std::move(finding));
    } else {
      Finding& kept = folded[entry->second];
      if (finding.breadth > kept.breadth) std::swap(kept, finding);
      kept.count += finding.count;
      for (Witness& witness : finding.witnesses) add_witness(kept.witnesses, std::move(witness));
    }
  }
  return folded;
}

bool Suppression::hides(const Finding& finding) const {
  const auto is_here = [&](const Line& here) {
    return line.value_or(here.line) == here.line &&
           (matches(*file, here.file) || matches("*/" + *file, here.file) || here.file.ends_with("/" + *file));
  };
  return kind.value_or(finding.kind) == finding.kind &&
         (!kernel || (!finding.kernel.empty() && matches_kernel(*kernel, finding.kernel))) &&
         (!message || matches(*message, finding.message) || finding.message.find(*message) != std::string::npos) &&
         (!file || std::ranges::any_of(finding.places,
                                       [&](const Place& place) { return std::ranges::any_of(place.lines, is_here); }));
}

std::vector<Suppression> read_suppressions(const std::filesystem::path& path) {
  constexpr size_t max_size = size_t{16} << 20;
  const auto mistake = [&](const std::string& reason) {
    return Error(fmt::format("cannot use the suppressions in '{}': {}", path.native(), reason));
  };
  // A pipe will do, so the size is not known beforehand.
  std::ifstream stream(path, std::ios::binary);
  std::string text(max_size + 1, '\0');
  text.resize(stream.read(text.data(), std::ssize(text)).gcount());
  if (!stream.is_open() || stream.bad()) throw_system_error("read", path);
  if (text.size() > max_size) throw mistake("the file is larger than 16 MiB");
  nlohmann::json file;
  try {
    file = nlohmann::json::parse(text, nullptr, true, true);
  } catch (const nlohmann::json::exception& error) {
    const std::string reason = error.what();
    throw mistake(reason.substr(reason.find("] ") + 2));
  }
  if (!file.is_object() || !file.contains("version") || !file["suppressions"].is_array())
    throw mistake(R"(the form is {"version": 1, "suppressions": [{"kind": "race", "file": "a.cu", "line": 12}]})");
  if (!file["version"].is_primitive()) throw mistake(R"("version" needs a number)");
  if (file["version"] != suppressions_version)
    throw mistake(fmt::format("it has version {}, and this drywarp reads version {}", file["version"].dump(),
                              suppressions_version));
  std::vector<Suppression> suppressions;
  for (const nlohmann::json& entry : file["suppressions"]) {
    try {
      suppressions.push_back(parse_suppression(entry));
    } catch (const Error& error) {
      throw mistake(fmt::format("entry {}: {}", suppressions.size() + 1, error.what()));
    }
  }
  return suppressions;
}

}  // namespace drywarp::check
