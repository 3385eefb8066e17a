// The corank command: sorts and merges files.

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <string_view>

#include "failure.h"
#include "files.h"
#include "gpu.h"
#include "host_memory.h"
#include "inputs.h"
#include "options.h"
#include "progress_bar.h"

namespace corank::cli {
namespace {

void run(const Options& options) {
  guard_files_against_signals();
  const std::string folder = options.temporary_folder ? *options.temporary_folder : folder_of_output(options.output);
  Inputs inputs(options, folder);
  const std::vector<int> devices = find_devices(options.devices);
  const std::string header = inputs.header_for(options.output);
  OutputFile output(options.output, header.size() + inputs.bytes(), folder);
  inputs.unify_layouts(folder);
  const bool shows_progress = options.progress.value_or(isatty(STDERR_FILENO) != 0);
  if (options.merges) {
    ProgressBar bar(shows_progress, "checking");
    inputs.require_sorted(bar);
  }

  ProgressBar bar(shows_progress, options.merges ? "merging" : "sorting");
  {
    Mapping spill;
    run_on_devices({.merges = options.merges,
                    .record_bytes = inputs.layout().record_bytes,
                    .key = inputs.key(),
                    .runs = inputs.runs(),
                    .out = output.bytes().data() + header.size(),
                    .devices = devices,
                    .device_bytes = std::min(options.device_bytes, most_device_bytes(devices.size())),
                    .spill = [&](std::size_t bytes) { return (spill = temporary_file(folder, bytes)).bytes().data(); },
                    // The last step is the disk's.
                    .progress = [&](double fraction) { bar.show(0.99 * fraction); }});
  }
  std::ranges::copy(std::as_bytes(std::span(header)), output.bytes().begin());
  inputs.require_unchanged();
  output.commit();
  bar.show(1);
}

void report(const std::exception& failure) {
  std::string_view cause = failure.what();
  // The library's errors name its own functions.
  if (cause.starts_with("corank::")) cause.remove_prefix(cause.find(' ') + 1);
  std::fprintf(stderr, "corank: %.*s\n", static_cast<int>(cause.size()), cause.data());
  if (const auto* own = dynamic_cast<const Failure*>(&failure); own != nullptr && !own->help().empty()) {
    std::fprintf(stderr, "  help: %s\n", own->help().c_str());
  }
}

}  // namespace
}  // namespace corank::cli

int main(int argc, char** argv) {
  using namespace corank::cli;
  try {
    if (const std::optional<Options> options = parse_options(argc, argv)) run(*options);
    return 0;
  } catch (const UsageError& failure) {
    report(failure);
    return 2;
  } catch (const std::exception& failure) {
    report(failure);
    return 1;
  }
}
