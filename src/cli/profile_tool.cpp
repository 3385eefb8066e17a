#include "profile_tool.h"

#include "report_paths.h"

#include "profile/report/documents.h"
#include "profile/report/terminal.h"
#include "support/error.h"
#include "support/report_file.h"

#include <charconv>

namespace drywarp::cli {
namespace {

class ProfileTool final : public Tool {
 public:
  std::vector<Option> options() override {
    const auto add_kernel = [this](const std::string& pattern) { options_.kernels.push_back(pattern); };
    return {
        {"kernel", "NAME", "Report only on these kernels; NAME may have wildcards, or be regex:PATTERN", add_kernel},
        {"kernel-name", "NAME", "The same, under Nsight Compute's name", add_kernel},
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
         [this](const std::string& text) { set_max_launches(text); }},
        paths_.option("log-file", "Write there what would go to standard error", log_),
        paths_.option("json", "Write the report as JSON", json_),
        paths_.option("html", "Write the report as one web page", html_),
        paths_.option("trace", "Write the timeline for Perfetto", trace_),
    };
  }

  void begin(const Settings& settings) override {
    const KernelChoice trial(options_.kernels);
    profile_.device = settings.device;
    profile_.card = runtime::load_device_description(settings.device);
    options_.export_to_environment();
    inbox_.emplace();
  }

  bool report() override {
    static_cast<profile::Recording&>(profile_) = inbox_->read();
    std::string text = is_csv_                           ? metrics_csv(profile_, page_)
                       : profile_.chosen_metrics.empty() ? summary_text(profile_)
                                                         : metrics_text(profile_);
    if (shows_lines_) text += lines_text(profile_);
    std::string breaches;
    for (const profile::Requirement& requirement : requirements_) breaches += breaches_text(profile_, requirement);
    deliver_report("/dev/stderr", (log_ ? "" : text) + breaches);
    if (log_) deliver_report(*log_, text);
    if (json_) deliver_report(*json_, json_document(profile_));
    if (html_) deliver_report(*html_, html_document(profile_));
    if (trace_) deliver_report(*trace_, trace_document(profile_));
    return !breaches.empty();
  }

 private:
  void set_page(const std::string& name) {
    if (name != "details" && name != "raw") throw Error("--page must be details or raw, not '" + name + "'");
    page_ = name == "raw" ? profile::Page::raw : profile::Page::details;
  }

  void set_max_launches(const std::string& text) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), options_.max_launches);
    if (error != std::errc() || end != text.data() + text.size())
      throw Error("--max-launches must be a whole number, not '" + text + "'");
  }

  profile::Options options_;
  std::vector<profile::Requirement> requirements_;
  bool shows_lines_ = false;
  bool is_csv_ = false;
  profile::Page page_ = profile::Page::details;
  ReportPaths paths_;
  ReportPaths::Path log_, json_, html_, trace_;
  std::optional<profile::Inbox> inbox_;
  profile::Profile profile_;
};

}  // namespace

std::unique_ptr<Tool> make_profile_tool() { return std::make_unique<ProfileTool>(); }

}  // namespace drywarp::cli
