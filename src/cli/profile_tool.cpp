#include "profile_tool.h"

#include "launch/child_environment.h"
#include "stand_ins/stand_in.h"

#include "profile/host/host_link.h"
#include "profile/report/baseline.h"
#include "profile/report/documents.h"
#include "profile/report/terminal.h"
#include "runtime/device/card_choice.h"
#include "support/environment.h"
#include "support/error.h"
#include "support/paths.h"

namespace drywarp::cli {
namespace {

class ProfileTool final : public Tool {
 public:
  explicit ProfileTool(std::function<void(const profile::Profile&)> print = {}) : print_(std::move(print)) {}

  std::vector<Option> options() override {
    const auto add_kernel = [this](const std::string& pattern) { options_.launches.kernels.push_back(pattern); };
    return {
        {"kernel", "NAME", "Report only on these kernels; NAME may have wildcards, or be regex:PATTERN", add_kernel},
        {"kernel-name", "NAME", "The same, under Nsight Compute's name", add_kernel},
        {"launch-skip", "N", "Leave out the first N launches of the chosen kernels in each process",
         [this](const std::string& text) {
           options_.launches.skip = parse_whole_number("--launch-skip", text, 0, UINT64_MAX);
         }},
        {"launch-count", "N", "Report only on N launches after those",
         [this](const std::string& text) {
           options_.launches.count = parse_whole_number("--launch-count", text, 1, UINT64_MAX);
         }},
        {"kill", "", "End the program after the last launch of --launch-count",
         [this](const std::string&) { options_.ends_early = true; }},
        {"range", "NAME", "Report only on launches within this NVTX range; may be repeated",
         [this](const std::string& name) { options_.ranges.push_back(name); }},
        {"profile-from-start", "on|off", "With off, only on those between cudaProfilerStart and cudaProfilerStop",
         [this](const std::string& word) { options_.awaits_start = !is_yes(word); }},
        {"real-clocks", "", "Leave the program's clocks at the CPU's pace",
         [this](const std::string&) { options_.has_real_clocks = true; }},
        {"baseline", "FILE", "Set the run beside an earlier one's JSON",
         [this](const std::string& path) { baseline_.emplace(path); }},
        {"max-slowdown", "PERCENT", "Fail where a kernel takes so much longer than in the baseline",
         [this](const std::string& text) {
           max_slowdown_ = parse_whole_number("--max-slowdown",
                                              text.substr(0, text.size() - size_t(text.ends_with('%'))), 0, UINT32_MAX);
         }},
        {"ptx", "", "Show every line with its PTX", [this](const std::string&) { shows_ptx_ = true; }},
        {"lines", "", "Show every line, by the calls that inlined it",
         [this](const std::string&) { shows_lines_ = true; }},
        {"metrics", "A,B", "Show these metrics of each launch; or `all`, or regex:PATTERN",
         [this](const std::string& list) {
           std::ranges::copy(profile::choose_metrics(list), std::back_inserter(profile_.chosen_metrics));
         }},
        {"csv", "", "Show metrics as comma-separated values", [this](const std::string&) { is_csv_ = true; }},
        {"page", "PAGE", "details (default) or raw: a row of CSV for each metric, or for each launch",
         [this](const std::string& name) { set_page(name); }},
        {"require", "'METRIC<=N'", "Fail unless this holds for every launch",
         [this](const std::string& text) { options_.requirements.push_back(requirements_.emplace_back(text).text()); }},
        {"max-launches", "N", "List so many launches, and only sum the rest (default: 10000)",
         [this](const std::string& text) {
           options_.max_launches = parse_whole_number("--max-launches", text, 0, UINT64_MAX);
         }},
        report_option(log_, "Write there what would go to standard error"),
        report_option(json_, "Write the report as JSON"),
        report_option(html_, "Write the report as one web page"),
        report_option(trace_, "Write the timeline for Perfetto"),
    };
  }

  void begin(const Settings& settings) override {
    const KernelChoice trial(options_.launches.kernels);
    if (max_slowdown_ && !baseline_) throw Error("--max-slowdown needs --baseline");
    if (options_.ends_early && options_.launches.count == UINT64_MAX) throw Error("--kill needs --launch-count");
    options_.lists_ptx = shows_ptx_ || html_;
    preload(profile::host_library);
    pass_down("NVTX_INJECTION64_PATH", library_folder() / profile::host_library);
    set_card(settings.device.empty() ? runtime::default_card : settings.device);
    chosen_cards_.emplace(runtime::chosen_card_mailbox);
    options_.export_to_environment();
    inbox_.emplace();
  }

  bool report() override {
    for (const std::string& name : chosen_cards_->messages()) set_card(name);
    static_cast<profile::Recording&>(profile_) = inbox_->read();
    std::string text = print_ ? "" : printable_lines(text_of_report());
    std::string breaches = max_slowdown_ && baseline_ ? baseline_->slowdowns(profile_, double(*max_slowdown_)) : "";
    for (const profile::Requirement& requirement : requirements_) breaches += breaches_text(profile_, requirement);
    log_.deliver([&] { return text; });
    json_.deliver([&] { return json_document(profile_); });
    html_.deliver([&] { return html_document(profile_); });
    trace_.deliver([&] { return trace_document(profile_); });
    if (print_) {
      print_(profile_);
      return false;
    }
    write_whole("/dev/stderr", (log_ ? "" : text) + printable_lines(breaches));
    KernelChoice(options_.launches.kernels).require_matches(profile_.kernels, "that was launched");
    return !breaches.empty();
  }

 private:
  std::string text_of_report() const {
    std::string text = is_csv_                           ? metrics_csv(profile_, page_)
                       : profile_.chosen_metrics.empty() ? summary_text(profile_)
                                                         : metrics_text(profile_);
    if (shows_lines_) text += lines_text(profile_);
    if (shows_ptx_) text += ptx_text(profile_);
    return baseline_ ? text + baseline_->comparison(profile_) : text;
  }

  void set_card(std::string_view name) {
    profile_.device = name;
    profile_.card = runtime::load_device_description(name);
  }

  void set_page(const std::string& name) {
    if (name != "details" && name != "raw") throw Error("--page must be details or raw, not '" + name + "'");
    page_ = name == "raw" ? profile::Page::raw : profile::Page::details;
  }

  std::function<void(const profile::Profile&)> print_;
  profile::Options options_;
  std::optional<profile::Baseline> baseline_;
  std::optional<uint64_t> max_slowdown_;
  bool shows_ptx_ = false;
  std::optional<Mailbox> chosen_cards_;
  std::vector<profile::Requirement> requirements_;
  bool shows_lines_ = false;
  bool is_csv_ = false;
  profile::Page page_ = profile::Page::details;
  ReportFile log_{"log-file", ReportFormat::text};
  ReportFile json_{"json", ReportFormat::json};
  ReportFile html_{"html", ReportFormat::html};
  ReportFile trace_{"trace", ReportFormat::trace};
  std::optional<profile::Inbox> inbox_;
  profile::Profile profile_;
};

}  // namespace

std::unique_ptr<Tool> make_profile_tool() { return std::make_unique<ProfileTool>(); }

std::unique_ptr<Tool> make_profile_tool(std::function<void(const profile::Profile&)> print) {
  return std::make_unique<ProfileTool>(std::move(print));
}

}  // namespace drywarp::cli
