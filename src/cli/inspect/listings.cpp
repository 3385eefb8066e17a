#include "inspect/listings.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "ptx/syntax/parser.h"
#include "support/error.h"
#include "support/file.h"
#include "support/paths.h"
#include "support/process.h"
#include "support/source_files.h"
#include "support/words.h"

namespace drywarp::inspect {
namespace {

// The innermost comes first.
Place users_place(const std::vector<Place>& places) {
  if (places.empty()) return {};
  const auto own = std::ranges::find_if_not(places, is_system_source, &Place::file);
  const Place& place = own != places.end() ? *own : places.back();
  return {std::filesystem::path(place.file).lexically_normal(), place.line};
}

// What follows `key` up to one of `ends`; empty where there is no such key.
std::string_view value_after(std::string_view text, std::string_view key, std::string_view ends) {
  const size_t start = text.find(key);
  if (start == text.npos) return {};
  text.remove_prefix(start + key.size());
  return text.substr(0, text.find_first_of(ends));
}

uint32_t number_in(std::string_view digits, int base = 10) {
  uint32_t value = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
  return value;
}

// The numbered nodes at the end of a module of LLVM IR.
class Metadata {
 public:
  explicit Metadata(const std::vector<std::string_view>& lines) {
    for (const std::string_view line : lines) {
      if (line.starts_with('!')) nodes_.emplace(line.substr(0, line.find(' ')), line);
    }
  }

  Place place_of(std::string_view line) const {
    std::vector<Place> places;
    for (std::string_view at = follow(line, "!dbg "); !at.empty(); at = follow(at, "inlinedAt: ")) {
      const std::string_view file = follow(at.find("file: ") != at.npos ? at : follow(at, "scope: "), "file: ");
      const std::filesystem::path path = string_after(file, "directory: \"") / string_after(file, "filename: \"");
      if (const uint32_t number = number_in(value_after(at, "line: ", ",)"))) places.push_back({path, number});
    }
    return users_place(places);
  }

 private:
  std::string_view follow(std::string_view text, std::string_view key) const {
    const auto node = nodes_.find(value_after(text, key, ",) "));
    return node != nodes_.end() ? node->second : "";
  }

  // Bytes outside ASCII are written as a backslash and two digits.
  static std::filesystem::path string_after(std::string_view node, std::string_view key) {
    const std::string_view text = value_after(node, key, "\"");
    std::string bytes;
    for (size_t at = 0; at < text.size(); ++at) {
      const bool is_byte = text[at] == '\\' && !text.substr(at).starts_with("\\\\");
      bytes += is_byte ? char(number_in(text.substr(at + 1, 2), 16)) : text[at];
      at += is_byte ? 2 : text[at] == '\\' ? 1 : 0;
    }
    return bytes;
  }

  std::unordered_map<std::string_view, std::string_view> nodes_;
};

std::string without_metadata(std::string_view line) {
  const bool opens = line.ends_with('{');
  const size_t end = line.find(opens ? " !" : ", !");
  return std::string(line.substr(0, end)) + (opens && end != line.npos ? " {" : "");
}

// In: //## File "a.h", line 3 inlined at "a.cu", line 9
Place first_place_in(std::string_view comment) {
  return {std::string(value_after(comment, "\"", "\"")), number_in(value_after(comment, "\", line ", " "))};
}

}  // namespace

std::string tidy_line(std::string_view line) {
  std::string text = line.starts_with('\t') || line.starts_with(' ') ? "  " : "";
  for (const char letter : trimmed(line)) {
    const bool is_space = letter == ' ' || letter == '\t';
    if (!is_space || !text.ends_with(' ')) text += is_space ? ' ' : letter;
  }
  return shortened(text, 400);
}

Listing list_ptx(const ptx::Module& module, const ptx::Function& function) {
  const ptx::Unit& unit = module.units[function.unit];
  std::map<uint32_t, Place> places;  // by line of the PTX
  try {
    const ptx::Body body = parse_body(module, function);
    for (const ptx::Instruction& instruction : body.instructions)
      places.emplace(instruction.position.line, users_place(machine::source_lines(unit, body, instruction)));
  } catch (const Error&) {
    places.clear();  // the text is still worth seeing, and its kernels' obstacles say what is wrong with it
  }

  const std::string_view text = unit.source->text;
  const auto body = size_t(function.body.data() - text.data());
  const size_t directive = text.rfind(function.is_kernel ? ".entry" : ".func", body);
  const size_t start = text.rfind('\n', std::min(directive, body)) + 1;
  auto number = uint32_t(function.body_position.line - std::ranges::count(text.substr(start, body - start), '\n'));
  Listing listing;
  for (std::string_view line : split_lines(text.substr(start, body + function.body.size() - start))) {
    const auto place = places.find(number++);
    line = line.substr(0, line.find("//"));
    const std::string_view words = trimmed(line);
    // The compilers strip a fat binary's PTX of its indentation, and these labels serve only debuggers.
    const bool is_indented = !listing.empty() && !words.ends_with(':') && (words.size() > 1 || line != words);
    const bool is_noise = words.starts_with(".loc\t") || words.starts_with(".loc ") || words.starts_with("$L__tmp") ||
                          words.starts_with("$L__func_");
    if (words.empty() || is_noise) continue;
    listing.push_back({(is_indented && words[0] != ')' ? "  " : "") + tidy_line(words),
                       place != places.end() ? place->second : Place{}});
  }
  return listing;
}

Listings list_llvm(std::string_view text) {
  const std::vector<std::string_view> lines = split_lines(text);
  const Metadata metadata(lines);
  Listings listings;
  Listing* current = nullptr;
  for (const std::string_view line : lines) {
    if (line.starts_with("define ")) current = &listings[std::string(value_after(line, " @", "("))];
    if (current != nullptr && !line.empty() && !trimmed(line).starts_with("#dbg_"))
      current->push_back({tidy_line(without_metadata(line)), metadata.place_of(line)});
    if (line == "}") current = nullptr;
  }
  return listings;
}

Listings list_machine_code(std::string_view cubin) {
  std::optional<std::filesystem::path> tool = find_cuda_tool("nvdisasm");
  if (!tool) tool = find_on_path("nvdisasm");
  if (!tool) throw Error("machine code is shown only where nvdisasm is installed; its package is cuda-nvdisasm");
  const TemporaryFolder scratch;
  write_file(scratch.path() / "input.cubin", cubin);
  const ProcessResult result =
      run_process({*tool, "--print-code", "--print-line-info-inline", scratch.path() / "input.cubin"});
  if (result.status != 0) throw Error(fmt::format("nvdisasm shows no machine code: {}", trimmed(result.errors)));

  Listings listings;
  Listing* current = nullptr;
  std::vector<Place> places;
  bool is_within_comments = false;
  for (const std::string_view line : split_lines(result.output)) {
    const std::string_view words = trimmed(line);
    const bool names_place = words.starts_with("//## File");
    if ((names_place && !is_within_comments) || line.starts_with(".text.")) places.clear();
    is_within_comments = names_place;
    if (names_place) {
      places.push_back(first_place_in(words));
    } else if (line.starts_with(".text.")) {
      current = &listings[std::string(value_after(line, ".text.", ":"))];
    } else if (words.starts_with(".section")) {
      current = nullptr;
    } else if (current != nullptr && (words.starts_with("/*") || words.ends_with(':'))) {
      current->push_back({tidy_line(line), words.ends_with(':') ? Place{} : users_place(places)});
    }
  }
  // The padding behind each function.
  for (auto& [name, listing] : listings) {
    while (!listing.empty() && (listing.back().text.ends_with("NOP;") || listing.back().text.ends_with(':')))
      listing.pop_back();
  }
  return listings;
}

}  // namespace drywarp::inspect
