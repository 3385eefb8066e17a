#include "check_report/host_lines.h"

#include <fmt/core.h>
#include <llvm/DebugInfo/Symbolize/Symbolize.h>

#include <algorithm>
#include <utility>

#include "support/demangle.h"
#include "support/source_files.h"

namespace drywarp::check {
namespace {

struct Call {
  std::string function;
  Line line;
};

// The innermost first; for an object that cannot be read, only its name.
std::vector<Call> calls_at(const HostFrame& frame, llvm::symbolize::LLVMSymbolizer& symbolizer) {
  auto found =
      symbolizer.symbolizeInlinedCode(frame.object, {frame.offset, llvm::object::SectionedAddress::UndefSection});
  std::vector<Call> calls;
  if (!found) llvm::consumeError(found.takeError());
  for (uint32_t index = 0; found && index < found->getNumberOfFrames(); ++index) {
    const llvm::DILineInfo& info = found->getFrame(index);
    calls.push_back({info.FunctionName == llvm::DILineInfo::BadString ? "" : demangle(info.FunctionName),
                     {info.Line != 0 ? info.FileName : frame.object, info.Line}});
  }
  if (calls.empty()) calls.push_back({"", {frame.object, 0}});
  return calls;
}

bool is_system_library(const std::string& object) {
  const bool is_in_system_folder = std::ranges::any_of(std::array{"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"},
                                                       [&](const char* folder) { return object.starts_with(folder); });
  const bool is_library = object.find(".so", object.rfind('/')) != object.npos;
  return (is_in_system_folder && is_library) || object.ends_with("/libdrywarp_io.so");
}

void resolve(Place& place, llvm::symbolize::LLVMSymbolizer& symbolizer) {
  std::vector<Call> calls;
  for (const HostFrame& frame : place.frames) {
    // A framework's libraries take long to read, and Python's lines say more.
    if (!place.lines.empty() && is_in_python_package(frame.object)) continue;
    if (!is_system_library(frame.object)) std::ranges::move(calls_at(frame, symbolizer), std::back_inserter(calls));
  }
  // A launch goes through stubs. Under nvcc, whose stub holds the kernel's mangled name, it then goes through a host
  // function that has the kernel's name and line.
  const bool is_nvccs = std::ranges::any_of(
      calls, [](const Call& call) { return call.function.find("__device_stub__Z") != std::string::npos; });
  const auto is_stub = [](const Call& call) { return call.function.find("__device_stub_") != std::string::npos; };
  if (const auto stub = std::find_if(calls.rbegin(), calls.rend(), is_stub); stub != calls.rend())
    calls.erase(calls.begin(),
                stub.base() + (is_nvccs && stub != calls.rbegin() && stub.base()->function != "main" ? 1 : 0));
  // So do the templates in the toolkit's headers, which without lines only their names give away.
  std::erase_if(calls, [](const Call& call) { return call.line.line == 0 && call.function.starts_with("cuda"); });
  if (calls.empty()) return;

  const std::vector<Line> of_python = std::exchange(place.lines, {});
  for (const Call& call : calls) {
    if (call.line.line != 0) place.lines.push_back(call.line);
  }
  place.lines.insert(place.lines.end(), of_python.begin(), of_python.end());
  if (!of_python.empty() || std::ranges::any_of(place.lines, std::not_fn(is_system_source), &Line::file)) return;
  place.lines = {calls[0].line};
  if (!calls[0].function.empty()) place.role += fmt::format(", in `{}`", calls[0].function);
}

}  // namespace

void resolve_host_frames(std::span<Finding> findings) {
  llvm::symbolize::LLVMSymbolizer::Options options;
  options.Demangle = false;
  llvm::symbolize::LLVMSymbolizer symbolizer(options);
  for (Finding& finding : findings) {
    for (Place& place : finding.places) resolve(place, symbolizer);
    std::erase_if(finding.places, [](const Place& place) { return place.lines.empty(); });
  }
}

}  // namespace drywarp::check
