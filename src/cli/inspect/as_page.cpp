// The report as one page. All text is escaped here; the page's script only marks and scrolls.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "inspect/report.h"
#include "pages/page.h"
#include "support/demangle.h"
#include "support/source_files.h"
#include "support/words.h"

namespace drywarp::inspect {
namespace {

using pages::element;

constexpr std::string_view page_style =
#include "page_style.inc"
    ;
constexpr std::string_view page_script =
#include "page_script.inc"
    ;

std::string table_element(const std::vector<std::vector<std::string>>& rows) {
  std::string html = "<div class=scroll><table>";
  for (const auto& row : rows) {
    html += "<tr>";
    for (const std::string& cell : row) html += element(&row == rows.data() ? "th" : "td", cell);
  }
  return html + "</table></div>\n";
}

std::string pipeline_section(const Pipeline& pipeline) {
  std::string html = element("h2", fmt::format("How {} builds it", pipeline.build.compiler.filename().native()));
  html += "<ol class=stages>";
  for (const Stage& stage : pipeline.stages) {
    html += "<li>" + element("b", stage.title);
    html += element("span class=file", stage.file.empty() ? stage.tool
                                                          : fmt::format("{}: {}, {}", stage.tool, stage.file.native(),
                                                                        counted(double(stage.size), "byte")));
    html += element("p", stage.explanation);
    if (!stage.excerpt.empty()) html += element("pre", fmt::to_string(fmt::join(stage.excerpt, "\n")));
  }
  return html + "</ol>\n";
}

// One function's source and code. Lines from one place carry its number, and its colour.
class Panes {
 public:
  Panes(const FunctionCode& code, SourceFiles& sources) : code_(code), sources_(sources) {
    for (const Listing* listing : {&code.llvm, &code.ptx, &code.sass}) {
      for (const CodeLine& line : *listing) {
        if (line.place.line != 0) numbers_[line.place];
      }
    }
    size_t count = 0;
    for (auto& [place, number] : numbers_) number = count++;
  }

  std::string html() {
    return "<div class=panes>" + pane("Source", source_rows()) + pane("LLVM IR", rows_of(code_.llvm)) +
           pane("PTX", rows_of(code_.ptx)) + pane("Machine code", rows_of(code_.sass)) + "</div>\n";
  }

 private:
  // The longest run of lines without code that is shown between two with some.
  static constexpr uint32_t longest_gap = 12;

  static std::string pane(const char* title, const std::string& rows) {
    return rows.empty() ? "" : fmt::format("<div class=pane><h4>{}</h4><div class=code>\n{}</div></div>", title, rows);
  }

  std::string row(const Place& place, std::string_view text, bool takes_focus = false) const {
    const auto known = numbers_.find(place);
    if (known == numbers_.end()) return element("p", text);
    return element(fmt::format("p data-at={0} style=--at:{0}{1}", known->second, takes_focus ? " tabindex=0" : ""),
                   text);
  }

  std::string rows_of(const Listing& listing) const {
    std::string rows;
    for (const CodeLine& line : listing) rows += row(line.place, line.text);
    return rows;
  }

  std::string source_rows() {
    std::string rows;
    Place shown;
    for (const auto& [place, number] : numbers_) {
      const std::vector<std::string>& lines = sources_.lines_of(place.file);
      if (place.file != shown.file || place.line - shown.line > longest_gap) {
        rows += element("p class=file", short_path(place.file) + (lines.empty() ? " (cannot be read)" : ""));
        shown = {place.file, place.line - 1};
      }
      while (shown.line < place.line) {
        const std::string text = shown.line < lines.size() ? lines[shown.line] : "";
        ++shown.line;
        rows += row(shown, fmt::format("{:>4}  {}", shown.line, text), true);
      }
    }
    return rows;
  }

  const FunctionCode& code_;
  SourceFiles& sources_;
  std::map<Place, size_t> numbers_;
};

std::string function_sections(const Report& report) {
  constexpr size_t most_open = 4;
  if (report.code.empty()) return "";
  std::string html = element("h2", "Kernels, on " + report.card);
  html += element("p class=faint",
                  "Lines of one colour belong together. Point at one to mark its kin; click to scroll to them.");
  SourceFiles sources;
  size_t count = 0;
  for (const bool wants_kernels : {true, false}) {
    for (const FunctionCode& code : report.code) {
      if (code.kernel.has_value() != wants_kernels) continue;
      html += wants_kernels && count++ < most_open ? "<details open>" : "<details>";
      html += element("summary", demangle(code.symbol) + (wants_kernels ? "" : " (a device function)"));
      if (wants_kernels) {
        html += "<dl>";
        for (const auto& [label, value] : facts_of(report.kernels[*code.kernel], report))
          html += element("dt", label) + element("dd", value);
        html += "</dl>";
      }
      html += Panes(code, sources).html() + "</details>\n";
    }
  }
  return html;
}

}  // namespace

std::string as_page(const Report& report) {
  std::string body = element("h1", (report.pipeline ? report.pipeline->build.source : report.input.path()).native());
  body += element("p", headline(report));
  body += element(report.all_obstacles().empty() ? "p class=good" : "p class=bad", verdict(report));
  for (const std::string& obstacle : report.all_obstacles()) body += element("pre", obstacle);
  for (const std::string& note : report.notes) body += element("p class=faint", "Note: " + note);
  body += function_sections(report);
  if (report.pipeline) body += pipeline_section(*report.pipeline);
  if (!report.input.parts().empty()) body += element("h2", "Images") + table_element(image_rows(report));
  if (!report.variables.empty()) body += element("h2", "Device variables") + table_element(variable_rows(report));

  return pages::Page{"inspect", page_style, body, page_script}.html();
}

}  // namespace drywarp::inspect
