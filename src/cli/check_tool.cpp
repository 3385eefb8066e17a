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
#include "support/demangle.h"
#include "support/environment.h"
#include "support/error.h"
#include "support/kernel_choice.h"
#include "support/report.h"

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
  std::vector<Option> options() override {
    return {
        {"only", "KINDS",
         "Look only for these: out-of-bounds, misaligned, use-after-free, leak (together: memory), api-error, race, "
         "uninitialized, sync",
         [this](const std::string& list) { only_ |= check::parse_kinds(list); }},
        {"skip", "KINDS", "Do not look for these",
         [this](const std::string& list) { skipped_ |= check::parse_kinds(list); }},
        {"kernel", "PATTERN",
         "Among findings in kernels, report only those in these; may have wildcards, or be regex:PATTERN",
         [this](const std::string& pattern) { kernels_.push_back(pattern); }},
        {"suppressions", "FILE", "Hide the findings that a JSON file lists",
         [this](const std::string& path) {
           std::ranges::move(check::read_suppressions(path), std::back_inserter(suppressions_));
         }},
        {"same-value", "", "Also report threads that store the same value to one place",
         [this](const std::string&) { options_.same_value = true; }},
        {"strict-volatile", "",
         "Also report races between volatile accesses to global memory, except on flags that a loop waits for",
         [this](const std::string&) { options_.strict_volatile = true; }},
        {"all-copies", "", "Report every copy of unwritten bytes, a struct's padding too",
         [this](const std::string&) { options_.all_copies = true; }},
        report_option(json_, "Write the findings as JSON"),
        report_option(sarif_, "Write them as SARIF, for annotations in a code review"),
        report_option(html_, "Write them as a page"),
        {"color", "WHEN", "always, never or auto (default: auto, which is on a terminal)",
         [this](const std::string& when) { set_colour(when); }},
    };
  }

  void begin(const Settings& /*settings*/) override {
    const KernelChoice trial(kernels_);
    options_.kinds = (only_.any() ? only_ : options_.kinds) & ~skipped_;
    if (options_.kinds.none()) throw Error("--only and --skip leave nothing to look for");
    options_.export_to_environment();
    preload("libdrywarp_io.so");
    inbox_.emplace();
    interim_.emplace([this](int process) { return report_news_of(process); });
  }

  void compiled(const std::string& warnings) override {
    if (options_.wants(check::Kind::uninitialized)) of_compiler_ = check::find_unset_variables(warnings);
  }

  bool report() override {
    interim_.reset();
    check::Results results = inbox_->read();
    const size_t in_other_kernels = has_fitting_patterns(results) ? drop_other_kernels(results) : 0;
    check::Report report = select(std::move(results.findings), of_compiler_);
    report.in_other_kernels = in_other_kernels;
    report.launches = results.launches;
    report.library_calls = results.library_calls;
    report.own_process = launched_process();

    json_.deliver([&] { return check::as_json(report); });
    sarif_.deliver([&] { return check::as_sarif(report, DRYWARP_VERSION); });
    html_.deliver([&] { return check::as_html(report); });
    if (report.launches == 0 && report.library_calls == 0 && kernels_.empty())
      report_warning("the program launched no kernel");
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
    results.findings = std::move(news);
    drop_other_kernels(results);
    check::Report report = select(std::move(results.findings), {});
    report.own_process = process;
    return check::findings_as_text(report);
  }

  // A pattern of --kernel that fits nothing is a failure, and hides no finding.
  bool has_fitting_patterns(const check::Results& results) const try {
    KernelChoice(kernels_).require_matches(results.kernels, "that was launched");
    return true;
  } catch (const Error& error) {
    report_failure(error.what());
    return false;
  }

  // Returns the number of findings that --kernel leaves out.
  size_t drop_other_kernels(check::Results& results) const {
    const KernelChoice choice(kernels_);
    std::set<std::string> chosen;
    for (const std::string& symbol : kernels_.empty() ? std::set<std::string>() : results.kernels) {
      if (const std::string name = function_name(symbol); choice.chooses(name, symbol)) chosen.insert(name);
    }
    const auto others = std::ranges::stable_partition(results.findings, [&](const check::Finding& finding) {
      return finding.kernel.empty() || chosen.contains(finding.kernel) || choice.chooses(finding.kernel);
    });
    std::vector<check::Finding> dropped(others.begin(), others.end());
    results.findings.erase(others.begin(), others.end());
    check::resolve_host_frames(dropped);
    return check::fold(std::move(dropped)).size();
  }

  void set_colour(const std::string& when) {
    if (when != "always" && when != "never" && when != "auto")
      throw Error("--color needs always, never or auto, not '" + when + "'");
    colour_ = when == "auto" ? terminal_wants_colour() : when == "always";
  }

  check::Options options_;
  check::Kinds only_, skipped_;
  std::vector<std::string> kernels_;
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

}  // namespace drywarp::cli
