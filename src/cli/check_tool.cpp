#include "check_tool.h"

#include "launch.h"
#include "report_paths.h"

#include "check/options.h"
#include "check_report/compiler_warnings.h"
#include "check_report/formats.h"
#include "check_report/host_lines.h"
#include "check_report/selection.h"
#include "support/error.h"
#include "support/kernel_choice.h"
#include "support/mailbox.h"
#include "support/report_file.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

namespace drywarp::cli {
namespace {

bool terminal_wants_colour() {
  const char* refusal = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (refusal == nullptr || *refusal == '\0') && terminal != nullptr &&
         std::string_view(terminal) != "dumb";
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
        paths_.option("json", "Write the findings as JSON", json_),
        paths_.option("sarif", "Write them as SARIF, for annotations in a code review", sarif_),
        paths_.option("html", "Write them as a page", html_),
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
    mailbox_.emplace(check::findings_mailbox);
  }

  void compiled(const std::string& warnings) override {
    if (options_.wants(check::Kind::uninitialized)) of_compiler_ = check::find_unset_variables(warnings);
  }

  bool report() override {
    std::vector<check::Finding> findings = check::decode(mailbox_->lines());
    const KernelChoice choice(kernels_);
    std::erase_if(findings, [&](const check::Finding& finding) {
      return !finding.kernel.empty() && !choice.chooses(finding.kernel);
    });
    check::resolve_host_frames(findings);
    check::add_unless_found(findings, of_compiler_);
    const auto hidden = std::ranges::stable_partition(findings, [&](const check::Finding& finding) {
      return std::ranges::none_of(suppressions_, [&](const check::Suppression& each) { return each.hides(finding); });
    });
    const size_t suppressed = check::fold({hidden.begin(), hidden.end()}).size();
    findings.erase(hidden.begin(), hidden.end());
    check::drop_effects_of_races(findings);
    check::Report report{check::fold(std::move(findings)), suppressed};
    // The program itself goes without saying, and without its number a seed repeats the report.
    for (check::Finding& finding : report.findings) {
      if (finding.witnesses.size() == 1 && finding.witnesses[0].process == launched_process())
        finding.witnesses.clear();
    }

    deliver_report("/dev/stderr", check::as_text(report, colour_));
    if (json_) deliver_report(*json_, check::as_json(report));
    if (sarif_) deliver_report(*sarif_, check::as_sarif(report, DRYWARP_VERSION));
    if (html_) deliver_report(*html_, check::as_html(report));
    return !report.findings.empty();
  }

 private:
  void set_colour(const std::string& when) {
    if (when != "always" && when != "never" && when != "auto")
      throw Error("--color needs always, never or auto, not '" + when + "'");
    colour_ = when == "auto" ? terminal_wants_colour() : when == "always";
  }

  check::Options options_;
  check::Kinds only_, skipped_;
  std::vector<std::string> kernels_;
  std::vector<check::Suppression> suppressions_;
  ReportPaths paths_;
  ReportPaths::Path json_, sarif_, html_;
  bool colour_ = terminal_wants_colour();
  std::optional<Mailbox> mailbox_;
  std::vector<check::Finding> of_compiler_;
};

}  // namespace

std::unique_ptr<Tool> make_check_tool() { return std::make_unique<CheckTool>(); }

}  // namespace drywarp::cli
