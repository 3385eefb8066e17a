// compute-sanitizer, as of version 2025.3. Each report opens in its words, and goes on in those of `check`.
#include "check_tool.h"
#include "stand_ins/stand_in.h"

#include "support/words.h"

#include <fmt/format.h>

#include <algorithm>

namespace drywarp::cli {
namespace {

using check::Finding;
using check::Kind;

bool says(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

// What follows `start`, up to one of `ends`.
std::string_view part_after(std::string_view text, std::string_view start, const char* ends) {
  const size_t at = text.find(start);
  if (at == text.npos) return {};
  text.remove_prefix(at + start.size());
  return text.substr(0, text.find_first_of(ends));
}

// "(3,1,0)", from a role that has "thread (3,1)".
std::string coordinates_after(std::string_view role, const std::string& word) {
  std::string numbers(says(role, word + '(') ? part_after(role, word + '(', ")") : part_after(role, word, " ,"));
  std::erase(numbers, ' ');
  while (std::ranges::count(numbers, ',') < 2) numbers += ",0";
  return '(' + numbers + ')';
}

std::string source_of(const check::Line& line) {
  const std::string file = std::filesystem::path(line.file).filename();
  return line.line != 0 ? fmt::format("{}:{}", file, line.line) : file;
}

std::string at_place(const Finding& finding, const check::Place& place) {
  return fmt::format("at {}{}", finding.kernel, place.lines.empty() ? "" : " in " + source_of(place.lines[0]));
}

// The last number in the text.
uint64_t last_number_in(std::string_view text) {
  std::string digits(text.substr(0, text.find_last_of("0123456789") + 1));
  std::erase(digits, ',');
  digits.erase(0, digits.find_last_not_of("0123456789") + 1);
  return digits.empty() || digits.size() > 19 ? 0 : std::stoull(digits);
}

uint64_t leaked_bytes(const Finding& finding) {
  return last_number_in(finding.message.substr(0, finding.message.find(" byte")));
}

std::string headline(const Finding& finding) {
  const std::string& message = finding.message;
  const char* space = says(message, "shared")     ? "__shared__"
                      : says(message, "local")    ? "__local__"
                      : says(message, "constant") ? "__constant__"
                                                  : "__global__";
  const size_t size_end = message.find("-byte ");
  switch (finding.kind) {
    case Kind::out_of_bounds:
    case Kind::misaligned:
    case Kind::use_after_free:
      if (finding.kernel.empty() || size_end == message.npos) return "Invalid access";
      return fmt::format("Invalid {} {} of size {} bytes", space, part_after(message, "-byte ", " "),
                         last_number_in(message.substr(0, size_end)));
    case Kind::leak: return fmt::format("Leaked {} bytes", leaked_bytes(finding));
    case Kind::api_error: {
      const std::string_view name = part_after(message, "cudaError", " :,");
      return fmt::format("Program hit {} on CUDA API call.",
                         name.empty() ? "an error" : "cudaError" + std::string(name));
    }
    case Kind::uninitialized: return fmt::format("Uninitialized {} memory read", space);
    case Kind::sync: return "Barrier error detected.";
    default: return "Error";
  }
}

std::vector<std::string> lines_of(const Finding& finding) {
  std::vector<std::string> lines{headline(finding)};
  if (finding.kind == Kind::race && finding.places.size() >= 2) {
    const auto access = [&](const check::Place& place) {
      return fmt::format("{} access {}", place.role.starts_with("read") ? "Read" : "Write", at_place(finding, place));
    };
    lines = {"Error: Race reported between " + access(finding.places[1]),
             fmt::format("    and {} [{} hazards]", access(finding.places[0]), finding.count)};
  } else if (!finding.places.empty() && says(finding.places[0].role, "thread ") &&
             says(finding.places[0].role, "block ")) {
    const check::Place& place = finding.places[0];
    lines.push_back("    " + at_place(finding, place));
    lines.push_back(fmt::format("    by thread {} in block {}", coordinates_after(place.role, "thread "),
                                coordinates_after(place.role, "block ")));
    if (finding.kind == Kind::out_of_bounds || finding.kind == Kind::use_after_free)
      lines.emplace_back("    Access is out of bounds");
    if (finding.kind == Kind::misaligned) lines.emplace_back("    Access is misaligned");
  }
  lines.push_back("    " + finding.message + (finding.count > 1 ? ", " + counted(double(finding.count), "time") : ""));
  for (const check::Place& place : finding.places) {
    std::vector<std::string> sources;
    std::ranges::transform(place.lines, std::back_inserter(sources), source_of);
    lines.push_back(fmt::format("        {}: {}", fmt::join(sources, " < "), place.role));
  }
  if (!finding.help.empty()) lines.push_back("    help: " + finding.help);
  lines.emplace_back();
  return lines;
}

class Sanitizer {
 public:
  explicit Sanitizer(Runner runner)
      : imitation_("compute-sanitizer", "it is `drywarp check`, which also runs all the tools at once",
                   make_check_tool([this](const check::Report& report) { print(report); }), "/dev/stdout", runner) {}

  int run(std::span<const std::string> words) {
    using enum Flag::Value;
    using Text = const std::string&;
    Imitation& own = imitation_;
    const bool has_program = own.parse(
        words,
        {
            {"--tool", required,
             [&](Text tool) { own.only("--tool", "memcheck racecheck initcheck synccheck").set(tool_ = tool); }},
            {"--error-exitcode", required,
             [this](Text text) { error_status_ = int(parse_whole_number("--error-exitcode", text, 0, 255)); }},
            {"--leak-check", required, [&](Text mode) { own.only("--leak-check", "full no").set(leaks_ = mode); }},
            {"--report-api-errors", required,
             [&](Text mode) { own.only("--report-api-errors", "all explicit no").set(api_errors_ = mode); }},
            {"--kernel-name --kernel-regex", required, [this](Text filter) { choose_kernels(filter); }},
            own.passed_as("-c --launch-count", "launch-count"),
            own.passed_as("-s --launch-skip", "launch-skip"),
            {"--print-limit", required,
             [this](Text text) { print_limit_ = parse_whole_number("--print-limit", text, 0, UINT64_MAX); }},
            {"--prefix", required, [this](Text text) { prefix_ = text; }},
            {"-q --quiet", none, [this](Text) { is_quiet_ = true; }},
            own.log_file(),
            {"--target-processes --show-backtrace --demangle --print-level --launch-timeout --padding "
             "--require-cuda-init"},
            {"--racecheck-report --racecheck-detect-level --check-device-heap --check-api-memory-access "
             "--check-exit-code"},
            {"--track-stream-ordered-races --destroy-on-device-error --num-callers-host --num-callers-device --nvtx"},
            {"--force-blocking-launches", none},
        });
    if (!has_program) return 0;
    own.set("only", tool_ == "racecheck"   ? "race"
                    : tool_ == "initcheck" ? "uninitialized"
                    : tool_ == "synccheck" ? "sync"
                                           : "out-of-bounds,misaligned,use-after-free");
    if (tool_ == "memcheck" && leaks_ == "full") own.set("only", "leak");
    if (tool_ == "memcheck" && api_errors_ != "no") own.set("only", "api-error");
    const int status = own.run();
    return status == 0 && has_errors_ ? error_status_ : status;
  }

 private:
  void choose_kernels(const std::string& filter) {
    const std::string key = filter.substr(0, filter.find('=')),
                      value = filter.substr(std::min(key.size() + 1, filter.size()));
    imitation_.only("--kernel-name", "kne kernel_name kns kernel_substring regex").set(key);
    imitation_.set("kernel", key == "regex"                         ? "regex:" + value
                             : key == "kne" || key == "kernel_name" ? value
                                                                    : '*' + value + '*');
  }

  void print(const check::Report& report) {
    std::vector<std::string> lines;
    if (!is_quiet_) lines.emplace_back("COMPUTE-SANITIZER");
    uint64_t errors = 0, shown = 0, bytes = 0, leaks = 0;
    for (const Finding& finding : report.findings) {
      if (print_limit_ == 0 || shown++ < print_limit_) std::ranges::move(lines_of(finding), std::back_inserter(lines));
      errors += tool_ == "racecheck" ? 1 : finding.count;
      if (finding.kind != Kind::leak) continue;
      bytes += leaked_bytes(finding) * finding.count;
      leaks += finding.count;
    }
    has_errors_ = errors != 0;
    const char* plural = errors == 1 ? "" : "s";
    if (leaks_ == "full" && !is_quiet_)
      lines.push_back(fmt::format("LEAK SUMMARY: {} bytes leaked in {} allocations", bytes, leaks));
    if (!is_quiet_ || has_errors_) {
      lines.push_back(
          tool_ == "racecheck"
              ? fmt::format("RACECHECK SUMMARY: {0} hazard{1} displayed ({0} error{1}, 0 warnings)", errors, plural)
              : fmt::format("ERROR SUMMARY: {} error{}", errors, plural));
    }
    std::string text;
    for (const std::string& line : lines) text += fmt::format("{} {}\n", prefix_, line);
    imitation_.print(text);
  }

  Imitation imitation_;
  std::string tool_ = "memcheck", prefix_ = "=========", leaks_, api_errors_;
  int error_status_ = 0;
  uint64_t print_limit_ = 100;
  bool is_quiet_ = false;
  bool has_errors_ = false;
};

}  // namespace

int imitate_sanitizer(std::span<const std::string> words, Runner runner) { return Sanitizer(runner).run(words); }

}  // namespace drywarp::cli
