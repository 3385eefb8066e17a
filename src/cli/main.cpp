// The drywarp command.
#include "command_line.h"
#include "compile/compiler.h"
#include "launch/child_environment.h"
#include "launch/launch.h"
#include "launch/program.h"
#include "stand_ins/stand_in.h"

#include "runtime/device/description.h"
#include "support/file.h"
#include "support/report.h"

#include <fcntl.h>

#include <algorithm>
#include <exception>

namespace drywarp::cli {
namespace {

namespace fs = std::filesystem;

// A compiled source runs from memory, so that neither an unwritable cache nor another process's eviction matters.
FileDescriptor executable_in_memory(std::string_view bytes) {
  const FileDescriptor writable = anonymous_file("program");
  if (!write_all(writable.get(), bytes)) throw_system_error("write", writable.path());
  // Some kernels refuse to execute a file that is open for writing.
  FileDescriptor readable(open(writable.path().c_str(), O_RDONLY | O_CLOEXEC));
  if (!readable) throw_system_error("read", writable.path());
  return readable;
}

// The program and its children may change their working folder before they read a device file.
std::string device_for_children(const std::string& device) {
  const bool is_builtin = std::ranges::count(runtime::builtin_device_names(), device) != 0 || !fs::exists(device);
  return is_builtin ? device : fs::absolute(device).native();
}

void keep_reports_apart(const RunRequest& request) {
  const std::vector<const ReportFile*>& reports = request.tool->report_files();
  for (const ReportFile* report : reports) {
    for (const ReportFile* other : reports) {
      if (other != report) report->require_apart_from(other->path(), "two reports cannot both go to");
    }
    report->require_apart_from(request.program, "a report cannot take the place of");
    for (const fs::path& source : request.compile.more_sources)
      report->require_apart_from(source, "a report cannot take the place of the source");
    for (const std::string& argument : request.arguments) {
      for (const std::string& file : {argument, argument.substr(argument.find('=') + 1)})
        report->require_apart_from(file, "a report cannot take the place of the program's argument");
    }
  }
}

int carry_out(RunRequest& request, const Tool::Start& own_start) {
  if (request.tool) keep_reports_apart(request);
  const FailureMark failure;
  const unsigned card_arch = runtime::load_device_description(request.settings.device).architecture();
  request.settings.device = device_for_children(request.settings.device);
  const bool is_source = fs::path(request.program).extension() == ".cu";
  request.settings.is_built_from_source = is_source;
  request.settings.export_to_environment();
  const ChildEnvironment environment(request.tool != nullptr);
  if (request.tool) request.tool->begin(request.settings);
  if (request.logs_calls) log_calls();
  std::function<bool()> report;
  if (request.tool) report = [&] { return request.tool->report(); };
  if (!is_source) request.compile.require_unused(request.program);
  if (request.tool && !request.tool->runs_program()) {
    request.tool->read(request.program, request.compile);
    return report() ? 1 : failure.is_set() ? failure_status : 0;
  }

  std::vector<std::string>& arguments = request.arguments;
  const auto start = [&](const fs::path& executable) {
    if (!own_start) return launch(executable, arguments, failure, report);
    const int status = own_start(executable, arguments);
    return failure.is_set() ? failure_status : status;
  };
  if (fs::path source = request.program; is_source) {
    const Compiled compiled = compile(source, request.compile, card_arch, arguments);
    if (request.tool) request.tool->compiled(compiled.warnings);
    const FileDescriptor executable = executable_in_memory(compiled.executable);
    // Programs look for their data beside argv[0].
    arguments.insert(arguments.begin(), source.replace_extension());
    return start(executable.path());
  }
  arguments.insert(arguments.begin(), request.program);
  return start(find_program(request.program));
}

int run(RunRequest request) {
  return request.tool ? request.tool->conduct(request, carry_out) : carry_out(request, nullptr);
}

}  // namespace
}  // namespace drywarp::cli

int main(int count, char** words) {
  try {
    const std::vector<std::string> arguments(words + 1, words + count);
    if (const std::optional<int> status = drywarp::cli::run_utility_command(arguments)) return *status;
    if (!arguments.empty() && arguments[0] == "stand-in")
      return drywarp::cli::run_stand_in(std::span(arguments).subspan(1), drywarp::cli::run);
    auto request = drywarp::cli::parse_command_line(arguments);
    return request ? drywarp::cli::run(std::move(*request)) : 0;
  } catch (const std::exception& error) {
    drywarp::report_error(drywarp::message_of(error));
    return drywarp::failure_status;
  }
}
