// The terminal and the page show the same text, in different markup.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "check_report/formats.h"
#include "check_report/selection.h"
#include "pages/page.h"
#include "support/source_files.h"

namespace drywarp::check {
namespace {

enum class Style : uint8_t { plain, error, message, gutter, help, context };

// Takes printable text.
using Markup = std::string (*)(Style style, const std::string& text);

std::string unmarked(Style /*style*/, const std::string& text) { return text; }

std::string with_escapes(Style style, const std::string& text) {
  constexpr std::array codes{"", "1;31", "1", "1;34", "1;36", "2"};
  return style == Style::plain ? text : fmt::format("\x1b[{}m{}\x1b[0m", codes[size_t(style)], text);
}

std::string with_tags(Style style, const std::string& text) {
  constexpr std::array classes{"", "error", "message", "gutter", "help", "context"};
  return style == Style::plain ? pages::escape(text)
                               : fmt::format(R"(<b class="{}">{}</b>)", classes[size_t(style)], pages::escape(text));
}

std::string position(const Line& line) {
  // Without a line the file is a binary, whose folder says little.
  return line.line == 0 ? line.file.substr(line.file.rfind('/') + 1)
                        : fmt::format("{}:{}", short_path(line.file), line.line);
}

class Writer {
 public:
  Writer(const Report& report, Markup markup) : report_(report), markup_(markup) {}

  std::string write(const Finding& finding) {
    latest_line_ = {};
    add(Style::error, "error: ");
    add_line(Style::message, finding.message);
    for (const Place& place : finding.places) add_place(place);
    if (!finding.help.empty()) add_note("help", finding.help);
    if (std::ranges::any_of(finding.places, [](const Place& place) { return !place.ptx.empty(); }))
      add_note("note", "compile with -lineinfo to see the kernel's source in place of its PTX");
    if (std::ranges::any_of(finding.places, [](const Place& place) { return main_line(place).line == 0; }))
      add_note("note", "compile with -g to see the host's lines");
    const auto is_clangs = [](const Place& place) {
      return main_line(place).file.find("/__clang_cuda") != std::string::npos;
    };
    if (std::ranges::any_of(finding.places, is_clangs))
      add_note("note", "clang does not record the caller's line; give drywarp the .cu file, with --compiler clang");
    if (finding.count > 1) add_line(Style::plain, fmt::format("  seen {} times", with_commas(finding.count)));
    add_witnesses(report_.witnesses_of(finding));
    return std::exchange(text_, {});
  }

  // One column for each side of a race.
  std::string histories_of(const Finding& finding) {
    for (const std::vector<Place>& history : finding.histories) {
      text_ += "<pre>";
      for (const Place& place : history) {
        const Line& line = main_line(place);
        const std::vector<std::string>& source = sources_.lines_of(place.ptx.empty() ? line.file : "");
        if (!place.role.empty()) add_line(Style::error, place.role);
        add(Style::gutter, position(line) + " | ");
        add_line(place.role.empty() ? Style::context : Style::plain,
                 line.line - 1 < source.size() ? std::string(trimmed(source[line.line - 1])) : place.ptx);
      }
      text_ += "</pre>";
    }
    return text_.empty() ? "" : "<div class=\"histories\">" + std::exchange(text_, {}) + "</div>\n";
  }

 private:
  void add(Style style, const std::string& text) { text_ += markup_(style, printable(text)); }
  void add_line(Style style, const std::string& text) {
    add(style, text);
    text_ += '\n';
  }
  void add_note(std::string_view label, const std::string& text) {
    add(Style::help, fmt::format("  {}: ", label));
    add_line(Style::plain, text);
  }

  void add_source(uint32_t number, const std::string& text, bool is_meant) {
    add(Style::gutter, fmt::format("{:5} | ", number));
    add_line(is_meant ? Style::plain : Style::context, text);
  }

  void add_witnesses(std::span<const Witness> witnesses) {
    constexpr size_t most_named = 5;
    for (const Witness& witness : witnesses.first(std::min(most_named, witnesses.size())))
      add_line(Style::plain, fmt::format("  in process {}: {}", witness.process,
                                         markup_ == with_tags ? witness.program : witness.command));
    if (witnesses.size() > most_named)
      add_line(Style::plain, fmt::format("  and in {} more, which --json lists", witnesses.size() - most_named));
  }

  void add_place(const Place& place) {
    const size_t index = main_line_index(place);
    const Line& line = place.lines[index];
    add(Style::gutter, "  --> ");
    add_line(Style::plain, fmt::format("{}   {}", position(line), place.role));
    const std::vector<std::string>& source = sources_.lines_of(place.ptx.empty() && line.line != 0 ? line.file : "");
    if (std::exchange(latest_line_, line) != line) {
      if (!place.ptx.empty()) add_source(line.line, place.ptx, true);
      const uint32_t around = markup_ == with_tags ? 2 : 0;
      for (uint32_t at = std::max(line.line, around + 1) - around;
           at <= line.line + around && line.line <= source.size() && at <= source.size(); ++at)
        add_source(at, source[at - 1], at == line.line);
    }
    if (index != 0 && !place.is_on_host) add_line(Style::plain, "        inside " + position(place.lines[0]));
    // A kernel's whole inline stack, but of the host's only the nearest callers; Python's calls nest deeper.
    size_t callers_left = !place.is_on_host ? place.lines.size() : line.file.ends_with(".py") ? 6 : 2;
    for (size_t at = index + 1; at < place.lines.size() && callers_left != 0; ++at) {
      const Line& caller = place.lines[at];
      if (caller == place.lines[at - 1] || (is_system_source(caller.file) && !is_system_source(line.file))) continue;
      --callers_left;
      add_line(Style::plain, "        called from " + position(caller));
    }
  }

  const Report& report_;
  Markup markup_;
  SourceFiles sources_;
  std::string text_;
  Line latest_line_;  // whose source has just been shown
};

std::string summary_of(const Report& report) {
  std::map<Kind, size_t> counts;
  for (const Finding& finding : report.findings) ++counts[finding.kind];
  std::string kinds;
  for (const auto& [kind, count] : counts)
    kinds += fmt::format("{}{} {}", kinds.empty() ? " (" : ", ", count, name_of(kind));
  const size_t total = report.findings.size();
  std::string text =
      report.unchecked_launches != 0 ? fmt::format("checked {} of ", with_commas(report.launches)) : "checked ";
  text += counted(double(report.launches + report.unchecked_launches), "launch");
  if (report.library_calls != 0) text += " and " + counted(double(report.library_calls), "library call");
  text += total == 0 ? ": no findings" : ": " + counted(double(total), "finding") + kinds + ')';
  if (report.suppressed != 0) text += fmt::format(", {} suppressed", with_commas(report.suppressed));
  return text;
}

constexpr std::string_view page_style = R"(
body { max-width: 75rem; }
pre { border-left: 3px solid var(--bad); font-size: 14px; overflow-wrap: anywhere; white-space: pre-wrap; }
.error { color: var(--bad); }
.gutter { color: var(--accent); }
.help { color: var(--good); }
.context { font-weight: normal; opacity: 0.65; }
.histories { display: flex; gap: 1rem; }
.histories pre { border-color: var(--accent); flex: 1; min-width: 0; }
)";

constexpr size_t most_shown = 100;

std::string first_findings(const Report& report, Markup markup) {
  Writer writer(report, markup);
  std::string text;
  for (const Finding& finding : std::span(report.findings).first(std::min(most_shown, report.findings.size())))
    text += writer.write(finding) + '\n';
  return text;
}

}  // namespace

std::string findings_as_text(const Report& report) { return first_findings(report, unmarked); }

std::string as_text(const Report& report, bool colour) {
  const std::string text = first_findings(report, colour ? with_escapes : unmarked);
  const std::string cut = report.findings.size() > most_shown
                              ? fmt::format("; the first {} are shown, and --json or --html has all", most_shown)
                              : "";
  return fmt::format("{}drywarp: {}{}\n", text, summary_of(report), cut);
}

std::string as_html(const Report& report) {
  Writer writer(report, with_tags);
  std::string page = "<h1>drywarp check</h1>\n" + pages::element("p", summary_of(report));
  for (const std::string_view kind : kind_names) {
    std::string section;
    for (const Finding& finding : report.findings) {
      if (name_of(finding.kind) != kind) continue;
      section += fmt::format("<pre>{}</pre>\n", writer.write(finding));
      section += writer.histories_of(finding);
    }
    if (!section.empty()) page += fmt::format("<h2 id=\"{0}\">{0}</h2>\n{1}", kind, section);
  }
  return pages::Page{.command = "check", .style = page_style, .body = page}.html();
}

}  // namespace drywarp::check
