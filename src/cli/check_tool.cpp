#include "check_tool.h"

#include "launch/child_environment.h"
#include "launch/launch.h"

#include "check/interim_reports.h"
#include "check/messages.h"
#include "check/options.h"
#include "check_report/compiler_warnings.h"
#include "check_report/formats.h"
#include "check_report/host_lines.h"
#include "check_report/selection.h"

#include "support/environment.h"
#include "support/error.h"
#include "support/kernel_choice.h"
#include "support/paths.h"
#include "support/report.h"
#include "support/words.h"

#include <unistd.h>

#include <algorithm>
#include <map>

namespace drywarp::cli {
namespace {

bool terminal_wants_colour() {
  const std::string_view terminal = environment_value("TERM");
  return isatty(STDERR_FILENO) != 0 && environment_value("NO_COLOR").empty() && !terminal.empty() && terminal != "dumb";
}

class CheckTool final : public Tool {
 public:
  explicit CheckTool(std::function<void(const check::Report&)> print = {}) : print_(std::move(print)) {}

  std::vector<Option> options() override {
    return {
        {"only", "KINDS",
         "Look only for these: out-of-bounds, misaligned, use-after-free, leak (together: memory), api-error, race, "
         "uninitialized, sync, limit, nan",
         [this](const std::string& list) { only_ |= check::parse_kinds(list); }},
        {"skip", "KINDS", "Do not look for these",
         [this](const std::string& list) { skipped_ |= check::parse_kinds(list); }},
        {"nan", "", "Also report the first NaN or infinity that is made from finite operands and reaches memory",
         [this](const std::string&) { added_.set(size_t(check::Kind::nan)); }},
        {"kernel", "PATTERN", "Check only the launches of these kernels; may have wildcards, or be regex:PATTERN",
         [this](const std::string& pattern) { options_.launches.kernels.push_back(pattern); }},
        {"launch-skip", "N", "Leave the first N of those launches unchecked",
         [this](const std::string& count) {
           options_.launches.skip = parse_whole_number("--launch-skip", count, 0, INT64_MAX);
         }},
        {"launch-count", "N", "Check at most N launches",
         [this](const std::string& count) {
           options_.launches.count = parse_whole_number("--launch-count", count, 1, INT64_MAX);
         }},
        {"suppressions", "FILE", "Hide the findings that a JSON file lists",
         [this](const std::string& path) {
           std::ranges::move(check::read_suppressions(path), std::back_inserter(suppressions_));
         }},
        {"same-value", "", "Also report threads that store the same value to one place",
         [this](const std::string&) { options_.same_value = true; }},
        {"strict-volatile", "",
         "Also report races between volatile accesses in the toolkit's headers, and on flags that no loop waits for",
         [this](const std::string&) { options_.strict_volatile = true; }},
        {"all-copies", "", "Report every copy of unwritten bytes, a struct's padding too",
         [this](const std::string&) { options_.all_copies = true; }},
        report_option(json_, "Write the findings as JSON"),
        report_option(sarif_, "Write them as SARIF, for annotations in a code review"),
        page_option(),
        {"color", "WHEN", "always, never or auto (default: auto, which is on a terminal)",
         [this](const std::string& when) { set_colour(when); }},
    };
  }

  void begin(const Settings& /*settings*/) override {
    const KernelChoice trial(options_.launches.kernels);
    options_.kinds = ((only_.any() ? only_ : options_.kinds) | added_) & ~skipped_;
    if (options_.kinds.none()) throw Error("--only and --skip leave nothing to look for");
    options_.export_to_environment();
    preload("libdrywarp_io.so");
    if (constexpr const char* tool = "NVTX_INJECTION64_PATH"; environment_value(tool).empty())
      pass_down(tool, library_folder() / "libdrywarp_io.so");
    inbox_.emplace();
    interim_.emplace([this](int process) { return report_news_of(process); });
  }

  void compiled(const std::string& warnings) override {
    if (options_.wants(check::Kind::uninitialized)) of_compiler_ = check::find_unset_variables(warnings);
  }

  bool report() override {
    interim_.reset();
    check::Results results = inbox_->read();
    require_selected_launches(results);
    check::Report report = select(std::move(results.findings), of_compiler_);
    report.unchecked_launches = results.unchecked_launches;
    report.launches = results.launches;
    report.library_calls = results.library_calls;
    report.own_process = launched_process();

    json_.deliver([&] { return check::as_json(report); });
    sarif_.deliver([&] { return check::as_sarif(report, DRYWARP_VERSION); });
    html_.deliver([&] { return check::as_html(report); });
    if (report.launches == 0 && report.library_calls == 0 && options_.launches.is_everything())
      report_warning("the program launched no kernel");
    if (print_) {
      print_(report);
      return false;
    }
    write_whole("/dev/stderr", check::as_text(report, colour_));
    return !report.findings.empty();
  }

 private:
  check::Report select(std::vector<check::Finding> findings, const std::vector<check::Finding>& of_compiler) const {
    check::resolve_host_frames(findings);
    check::add_unless_found(findings, of_compiler);
    const auto hidden = std::ranges::stable_partition(findings, [&](const check::Finding& finding) {
      return std::ranges::none_of(suppressions_, [&](const check::Suppression& each) { return each.hides(finding); });
    });
    const size_t suppressed = check::fold({hidden.begin(), hidden.end()}).size();
    findings.erase(hidden.begin(), hidden.end());
    check::drop_effects_of_races(findings);
    return {.findings = check::fold(std::move(findings)), .suppressed = suppressed};
  }

  // What has occurred in a process since it last asked.
  std::string report_news_of(int process) {
    check::Results results = inbox_->read();
    std::vector<check::Finding> news;
    for (size_t index = 0; index < results.findings.size(); ++index) {
      check::Finding& finding = results.findings[index];
      if (finding.witnesses.at(0).process != process) continue;
      finding.count -= std::exchange(counts_told_[index], finding.count);
      if (finding.count != 0) news.push_back(std::move(finding));
    }
    check::Report report = select(std::move(news), {});
    report.own_process = process;
    return check::findings_as_text(report);
  }

  // A selection that misses must not pass for a clean verdict.
  void require_selected_launches(const check::Results& results) const try {
    KernelChoice(options_.launches.kernels).require_matches(results.kernels, "that was launched");
    if (results.launches == 0 && options_.launches.skip != 0)
      throw Error("--launch-skip " + std::to_string(options_.launches.skip) + " leaves no launch to check");
  } catch (const Error& error) {
    report_failure(error.what());
  }

  Option page_option() {
    auto [name, value, help, set] = report_option(html_, "Write them as a page");
    return {name, value, help, [this, set = set](const std::string& path) {
              options_.histories = true;
              set(path);
            }};
  }

  void set_colour(const std::string& when) {
    if (when != "always" && when != "never" && when != "auto")
      throw Error("--color needs always, never or auto, not '" + when + "'");
    colour_ = when == "auto" ? terminal_wants_colour() : when == "always";
  }

  std::function<void(const check::Report&)> print_;
  check::Options options_;
  check::Kinds only_, added_, skipped_;
  std::vector<check::Suppression> suppressions_;
  ReportFile json_{"json", ReportFormat::json};
  ReportFile sarif_{"sarif", ReportFormat::sarif};
  ReportFile html_{"html", ReportFormat::html};
  bool colour_ = terminal_wants_colour();
  std::optional<check::Inbox> inbox_;
  std::vector<check::Finding> of_compiler_;
  std::map<size_t, uint64_t> counts_told_;  // by the index in the inbox
  std::optional<check::InterimReports> interim_;
};

}  // namespace

std::unique_ptr<Tool> make_check_tool() { return std::make_unique<CheckTool>(); }

std::unique_ptr<Tool> make_check_tool(std::function<void(const check::Report&)> print) {
  return std::make_unique<CheckTool>(std::move(print));
}

}  // namespace drywarp::cli
