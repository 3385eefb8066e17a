// The report for a terminal, and the sentences that the page shares with it.
#include <fmt/format.h>

#include <algorithm>

#include "inspect/report.h"
#include "support/demangle.h"
#include "support/source_files.h"
#include "support/words.h"

namespace drywarp::inspect {
namespace {

constexpr size_t text_width = 116;
constexpr size_t code_width = 56;

std::string wrapped(std::string_view text, std::string_view indent) {
  std::string lines;
  while (!text.empty()) {
    const size_t room = text_width - indent.size();
    const size_t end = text.size() <= room ? text.size() : std::min(text.rfind(' ', room), text.size());
    lines.append(indent).append(text.substr(0, end)) += '\n';
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

std::string message_text(const char* label, std::string_view message) {
  std::string text;
  for (const std::string_view line : split_lines(message))
    text += fmt::format("  {}{}\n", text.empty() ? label : "", printable(line));
  return text;
}

std::string pipeline_text(const Pipeline& pipeline) {
  std::string text = fmt::format("How {} builds {}\n", printable(pipeline.build.compiler.filename().native()),
                                 printable(pipeline.build.source.native()));
  size_t count = 0;
  for (const Stage& stage : pipeline.stages) {
    text += fmt::format("\n{:>2}. {} ({})", ++count, stage.title, stage.tool);
    if (!stage.file.empty())
      text += fmt::format(": {}, {}", printable(stage.file.native()), counted(double(stage.size), "byte"));
    text += "\n" + wrapped(stage.explanation, "    ");
    for (const std::string& line : stage.excerpt) text += "      | " + line + "\n";
  }
  return text + fmt::format("\nThe commands are in {}.\n\n", printable(pipeline.build.commands.native()));
}

// The code stands on the left, because the width of a source's characters is not known.
std::string listing_text(const char* language, const FunctionCode& code, const Listing& listing, SourceFiles& sources) {
  if (listing.empty()) return "";
  std::string text = fmt::format("\n{} of {}\n", language, printable(demangle(code.symbol)));
  Place last;
  for (const auto& [line, place] : listing) {
    if (place.line == 0 || place == std::exchange(last, place)) {
      text += line + "\n";
      continue;
    }
    const std::vector<std::string>& source = sources.lines_of(place.file);
    text += fmt::format("{:<{}} // {}:{}", line, code_width, printable(short_path(place.file)), place.line);
    text += place.line <= source.size() ? fmt::format("  {}\n", shortened(trimmed(source[place.line - 1]), 200)) : "\n";
  }
  return text;
}

std::string occupancy_text(const Occupancy& occupancy, uint64_t dynamic_shared) {
  return fmt::format("{}% with {}{}: {} on a multiprocessor, limited by {}", number(occupancy.percent, 1),
                     counted(occupancy.threads, "thread"),
                     dynamic_shared == 0 ? "" : " and " + counted(double(dynamic_shared), "dynamic shared byte"),
                     counted(occupancy.blocks, "block"), fmt::join(occupancy.limits, " and "));
}

}  // namespace

std::vector<std::pair<std::string, std::string>> facts_of(const Kernel& kernel, const Report& report) {
  std::vector<std::string> parameters;
  parameters.reserve(kernel.parameters.size());
  for (const auto& [type, offset, size] : kernel.parameters) {
    parameters.push_back(fmt::format("{}{}{} at {}", shortened(type, 60), type.empty() ? "" : ": ",
                                     counted(double(size), "byte"), offset));
  }
  std::vector<std::pair<std::string, std::string>> facts = {
      {"symbol", shortened(kernel.symbol, 200)},
      {"parameters", parameters.empty() ? "none" : fmt::to_string(fmt::join(parameters, "; "))},
      {"registers",
       kernel.registers ? fmt::format("{} a thread, on sm_{}", *kernel.registers, kernel.registers_arch) : "not known"},
      {"memory", fmt::format("{} shared, {} local, {} constant", counted(double(kernel.shared_bytes), "byte"),
                             with_commas(kernel.local_bytes), with_commas(kernel.constant_bytes))}};
  if (kernel.max_threads) facts.emplace_back("bounds", "at most " + counted(double(*kernel.max_threads), "thread"));
  if (kernel.occupancy) {
    std::vector<std::string> sizes;
    sizes.reserve(kernel.by_block_size.size());
    for (const Occupancy& each : kernel.by_block_size)
      sizes.push_back(fmt::format("{}: {}%", each.threads, number(each.percent)));
    facts.emplace_back("occupancy", occupancy_text(*kernel.occupancy, report.dynamic_shared));
    facts.emplace_back("by block", fmt::to_string(fmt::join(sizes, "  ")));
  }
  if (!kernel.obstacle.empty()) facts.emplace_back("runs", "not on drywarp");
  for (const std::string& name : kernel.unsupported)
    facts.emplace_back(&name == kernel.unsupported.data() ? "because of" : "", name);
  return facts;
}

std::vector<std::vector<std::string>> image_rows(const Report& report) {
  std::vector<std::vector<std::string>> rows = {{"#", "kind", "for", "version", "bytes", "compression", ""}};
  for (const Part& part : report.input.parts()) {
    const char* role = part.is_device_runtime ? "NVIDIA's device runtime" : part.is_relocatable ? "relocatable" : "";
    for (const fatbin::Image& image : part.container.images) {
      std::string compression = compression_of(image);
      if (image.compression != fatbin::Image::Compression::none)
        compression += ", to " + with_commas(image.stored.size());
      rows.push_back({std::to_string(rows.size()), kind_of(image), architecture_of(image), ptx_version_of(image),
                      with_commas(image.size), compression, std::string(trimmed(printable(part.member) + " " + role))});
    }
  }
  return rows;
}

std::vector<std::vector<std::string>> variable_rows(const Report& report) {
  std::vector<std::vector<std::string>> rows = {{"space", "bytes", "name"}};
  for (const auto& [symbol, space, size] : report.variables)
    rows.push_back({space, with_commas(size), printable(demangle(symbol))});
  return rows;
}

std::string headline(const Report& report) {
  std::string text = fmt::format("{}: {}", report.input.path().native(), report.input.kind_name());
  if (!report.runtime.empty()) text += fmt::format("; runtime: {}", report.runtime);
  if (!report.libraries.empty()) text += fmt::format("; libraries: {}", fmt::join(report.libraries, ", "));
  return printable(text);
}

std::string verdict(const Report& report) {
  if (!report.all_obstacles().empty()) return "drywarp cannot run all of it:";
  if (report.input.parts().empty()) return "It holds no device code.";
  return report.input.kind() == Input::Kind::executable ? "drywarp can run it."
                                                        : "drywarp can run its kernels, as part of a program.";
}

std::string as_text(const Report& report, bool shows_ptx, bool shows_sass) {
  std::string text = (report.pipeline ? pipeline_text(*report.pipeline) : "") + headline(report) + "\n";
  if (!report.input.parts().empty()) text += "\nImages\n" + table(image_rows(report), "rlllrll");
  if (!report.kernels.empty()) text += fmt::format("\nKernels, on {}\n", printable(report.card));
  for (const Kernel& kernel : report.kernels) {
    text += fmt::format("  {}\n", printable(demangle(kernel.symbol)));
    for (const auto& [label, value] : facts_of(kernel, report)) text += fmt::format("    {:<12}{}\n", label, value);
  }
  if (!report.variables.empty()) text += "\nDevice variables\n" + table(variable_rows(report), "lrl");
  SourceFiles sources;
  for (const FunctionCode& code : report.code) {
    if (shows_ptx) text += listing_text("PTX", code, code.ptx, sources);
    if (shows_sass) text += listing_text("Machine code", code, code.sass, sources);
  }
  text += "\n" + verdict(report) + "\n";
  for (const std::string& obstacle : report.all_obstacles()) text += message_text("", obstacle);
  for (const std::string& note : report.notes) text += message_text("note: ", note);
  return text;
}

}  // namespace drywarp::inspect
