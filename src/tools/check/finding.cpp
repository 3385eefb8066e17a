// A line is a row of fields that each end in a tab. Unlike JSON, that keeps a path that is no UTF-8.
#include "check/finding.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "support/file.h"

namespace drywarp::check {
namespace {

class FieldWriter {
 public:
  void add(std::string_view text) {
    for (const char letter : text) {
      if (letter == '\\' || letter == '\t' || letter == '\n') line_ += '\\';
      line_ += letter == '\t' ? 't' : letter == '\n' ? 'n' : letter;
    }
    line_ += '\t';
  }
  void add(uint64_t number) { add(std::to_string(number)); }
  std::string take() { return std::move(line_); }

 private:
  std::string line_;
};

class FieldReader {
 public:
  explicit FieldReader(std::string_view line) : rest_(line) {}

  bool at_end() const { return rest_.empty(); }

  std::string text() {
    std::string text;
    for (char letter = 0; !at_end() && (letter = next()) != '\t'; text += letter) {
      if (letter != '\\' || at_end()) continue;
      letter = next();
      letter = letter == 't' ? '\t' : letter == 'n' ? '\n' : letter;
    }
    return text;
  }

  uint64_t number() {
    const std::string digits = text();
    uint64_t value = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), value);
    return value;
  }

  // Of a list that follows.
  size_t length() { return std::min<uint64_t>(number(), rest_.size()); }

 private:
  char next() {
    const char letter = rest_.front();
    rest_.remove_prefix(1);
    return letter;
  }

  std::string_view rest_;
};

std::string own_command() {
  constexpr size_t max_length = 300;
  std::string words;
  read_all(FileDescriptor(open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC)).get(), words);
  std::ranges::replace(words, '\0', ' ');
  words.erase(words.find_last_not_of(' ') + 1);
  return words.size() <= max_length ? words : words.substr(0, max_length) + "...";
}

Place read_place(FieldReader& fields) {
  Place place{.role = fields.text(), .ptx = fields.text()};
  place.lines.resize(fields.length());
  for (Line& line : place.lines) line = {fields.text(), uint32_t(fields.number())};
  place.frames.resize(fields.length());
  for (HostFrame& frame : place.frames) frame = {fields.text(), fields.number()};
  return place;
}

}  // namespace

std::optional<Kind> find_kind(std::string_view name) {
  const auto* found = std::ranges::find(kind_names, name);
  return found == kind_names.end() ? std::nullopt : std::optional(Kind(found - kind_names.begin()));
}

std::string encode_count(std::string_view id, uint64_t count) {
  FieldWriter fields;
  fields.add(id);
  fields.add(count);
  return fields.take();
}

std::string encode(std::string_view id, const Finding& finding) {
  FieldWriter fields;
  fields.add(name_of(finding.kind));
  fields.add(finding.message);
  fields.add(finding.kernel);
  fields.add(finding.help);
  fields.add(getpid());
  fields.add(own_command());
  for (const Place& place : finding.places) {
    fields.add(place.role);
    fields.add(place.ptx);
    fields.add(place.lines.size());
    for (const auto& [file, line] : place.lines) {
      fields.add(file);
      fields.add(line);
    }
    fields.add(place.frames.size());
    for (const auto& [object, offset] : place.frames) {
      fields.add(object);
      fields.add(offset);
    }
  }
  return encode_count(id, finding.count) + fields.take();
}

std::vector<Finding> decode(std::span<const std::string> lines) {
  std::vector<Finding> findings;
  std::map<std::string, size_t> indices;
  for (const std::string& line : lines) {
    FieldReader fields(line);
    const std::string id = fields.text();
    const uint64_t count = fields.number();
    if (const std::optional<Kind> kind = find_kind(fields.text())) {
      indices[id] = findings.size();
      findings.push_back({*kind, fields.text(), fields.text(), fields.text(), {}, count});
      findings.back().witnesses = {{int(fields.number()), fields.text(), count}};
      while (!fields.at_end()) findings.back().places.push_back(read_place(fields));
    } else if (const auto known = indices.find(id); known != indices.end()) {
      findings[known->second].count = findings[known->second].witnesses[0].count = count;
    }
  }
  return findings;
}

}  // namespace drywarp::check
