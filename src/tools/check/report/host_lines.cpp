#include "check_report/host_lines.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "fatbin/elf.h"
#include "support/error.h"
#include "support/file.h"
#include "support/paths.h"
#include "support/process.h"
#include "support/source_files.h"

namespace drywarp::check {
namespace {

struct Call {
  std::string function;
  Line line;
};
// By object and offset, the innermost first.
using Calls = std::map<std::string, std::map<uint64_t, std::vector<Call>>>;

// GNU's tool, at least up to 2.40, names the wrong file for some of clang's DWARF 5.
std::string addr2line_for(const std::string& object) {
  const MappedFile file(object);
  const fatbin::ElfFile elf(file.bytes());
  const fatbin::Section* makers = elf.find_section(".comment");
  const bool is_clangs = makers != nullptr && makers->bytes.find("clang version") != std::string_view::npos;
  return (is_clangs ? find_llvm_tool("llvm-addr2line") : std::nullopt).value_or("addr2line");
}

// For each address the tool prints the address, and then a function and a "file:line" for each inlined call.
void look_up(const std::string& object, std::map<uint64_t, std::vector<Call>>& calls) try {
  ProcessOptions options;
  for (const auto& [offset, known] : calls) options.input += fmt::format("{:#x}\n", offset);
  std::istringstream output(run_process({addr2line_for(object), "-a", "-f", "-i", "-C", "-e", object}, options).output);
  std::vector<Call>* current = nullptr;
  for (std::string function, place; std::getline(output, function);) {
    if (function.starts_with("0x")) {
      current = &calls[std::strtoull(function.c_str(), nullptr, 16)];
    } else if (current != nullptr && std::getline(output, place)) {
      place = place.substr(0, place.rfind(" (discriminator "));
      const size_t colon = std::min(place.rfind(':'), place.size() - 1);
      const auto line = uint32_t(std::strtoul(place.c_str() + colon + 1, nullptr, 10));
      current->push_back({function == "??" ? "" : function, {line != 0 ? place.substr(0, colon) : object, line}});
    }
  }
} catch (const Error&) {
  calls.clear();
}

bool is_system_object(const std::string& object) {
  return object.starts_with("/lib") || object.starts_with("/usr/lib") || object.ends_with("/libdrywarp_io.so");
}

void resolve(Place& place, Calls& known) {
  std::vector<Call> calls;
  for (const auto& [object, offset] : place.frames) {
    if (is_system_object(object)) continue;
    const std::vector<Call>& inlined = known[object][offset];
    calls.insert(calls.end(), inlined.begin(), inlined.end());
    if (inlined.empty()) calls.push_back({"", {object, 0}});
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

  for (const Call& call : calls) {
    if (call.line.line != 0) place.lines.push_back(call.line);
  }
  if (std::ranges::any_of(place.lines, std::not_fn(is_system_source), &Line::file)) return;
  place.lines = {calls[0].line};
  if (!calls[0].function.empty()) place.role += fmt::format(", in `{}`", calls[0].function);
}

}  // namespace

void resolve_host_frames(std::span<Finding> findings) {
  Calls calls;
  for (const Finding& finding : findings) {
    for (const Place& place : finding.places) {
      for (const auto& [object, offset] : place.frames) {
        if (!is_system_object(object)) calls[object][offset];
      }
    }
  }
  for (auto& [object, of_object] : calls) look_up(object, of_object);
  for (Finding& finding : findings) {
    for (Place& place : finding.places) resolve(place, calls);
    std::erase_if(finding.places, [](const Place& place) { return place.lines.empty(); });
  }
}

}  // namespace drywarp::check
