#include "report_files.h"

#include "support/error.h"
#include "support/file.h"
#include "support/report.h"
#include "support/source_files.h"
#include "support/words.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <set>

namespace drywarp::cli {
namespace {

namespace fs = std::filesystem;

// False with errno set. Some file systems admit to being full only when they are asked to keep the bytes.
bool write_draft(const FileDescriptor& draft, const fs::path& target, std::string_view bytes) {
  if (struct stat old{}; stat(target.c_str(), &old) == 0) fchmod(draft.get(), old.st_mode & ACCESSPERMS);
  // Under `ulimit -f`, this signal would end the process before it could clean up.
  const auto previous = std::signal(SIGXFSZ, SIG_IGN);
  const bool is_written = write_all(draft.get(), bytes) && (fdatasync(draft.get()) == 0 || errno == EINVAL);
  std::signal(SIGXFSZ, previous);
  return is_written;
}

// Whether it is a pipe, a device or a descriptor of this process, and so cannot be replaced.
bool is_stream(const fs::path& path) {
  std::error_code error;
  const auto status = fs::status(path, error);
  return path.native().starts_with("/dev/fd/") || path.native().starts_with("/dev/std") ||
         (exists(status) && !is_regular_file(status));
}

// A report is added to what these two hold.
bool is_own_output(const fs::path& path) { return path == "/dev/stdout" || path == "/dev/stderr"; }

// Whether the bytes start as a report does that any of drywarp's commands has written in that format.
bool is_report(std::string_view bytes, ReportFormat format) {
  std::string head(bytes.substr(0, 8192));
  std::erase_if(head, [](unsigned char letter) { return std::isspace(letter) != 0; });
  const auto has = [&](std::string_view part) { return head.find(part) != head.npos; };
  switch (format) {
    case ReportFormat::json:
      return head.starts_with(R"({"findings":[])") ||
             (head.starts_with(R"({"findings":[{"count":)") && has(R"("help":)")) ||
             (head.starts_with(R"({"version":)") && (has(R"(,"launches":[)") || has(R"(,"card":")")));
    case ReportFormat::sarif: return head.starts_with(R"({"$schema":"https://json.schemastore.org/sarif-)");
    case ReportFormat::trace: return head.starts_with(R"({"displayTimeUnit":"ns","traceEvents":)");
    case ReportFormat::html:
      return head.starts_with("<!DOCTYPEhtml>") &&
             (has("<title>drywarpcheck<") || has("<title>drywarpprofile<") || has("<title>drywarpinspect<"));
    case ReportFormat::text:
      return head.starts_with("drywarpprofile:") || head.starts_with(R"("ID","ProcessID",)") ||
             has("MetricNameMetricUnitMetricValueBasis") || head.starts_with("==PROF==Connected") ||
             head.starts_with("==WARNING==Nokernels") || head.starts_with("=========COMPUTE-SANITIZER") ||
             (head.starts_with("==") && has("==NVPROFisprofiling"));
  }
  return false;
}

}  // namespace

void ReportFile::choose(const std::string& path) {
  std::error_code error;
  errno = path.empty() ? ENOENT : EISDIR;
  if (path.empty() || fs::is_directory(path, error)) throw_system_error("write", path);
  if (fs::exists(path, error) && access(path.c_str(), W_OK) != 0) throw_system_error("write", path);
  path_ = fs::absolute(path);
  if (!is_stream(path_) && access(weakly_canonical(path_).parent_path().c_str(), W_OK) != 0)
    throw_system_error("write", path);
  require_replaceable();
}

void ReportFile::require_replaceable() const {
  std::error_code error;
  const bool holds_data = is_regular_file(path_, error) ? file_size(path_, error) != 0 : is_block_file(path_, error);
  if (!holds_data || is_own_output(path_)) return;
  if (is_regular_file(path_, error) && is_report(MappedFile(path_).bytes(), format_)) return;
  throw Error(
      fmt::format("--{0} cannot take the place of '{1}', which is no such report\n"
                  "  help: --{0} takes the report's name first; to replace that file, remove it",
                  option_, short_path(path_)));
}

void ReportFile::require_apart_from(const fs::path& file, std::string_view objection) const {
  std::error_code error;
  if (!*this || file.empty() || is_stream(path_)) return;
  if (equivalent(path_, file, error) || weakly_canonical(path_, error) == weakly_canonical(absolute(file), error))
    throw Error(fmt::format("{} '{}'", objection, file.native()));
}

void ReportFile::deliver(const std::function<std::string()>& make) const try {
  if (!*this) return;
  require_replaceable();  // the program may have written there
  write_whole(path_, make());
} catch (const Error& error) {
  report_failure(error.what());
}

void write_whole(const fs::path& path, std::string_view bytes) {
  if (is_own_output(path)) {
    // Opened anew, a file that the stream leads to would lose the program's output.
    if (!write_all(path == "/dev/stdout" ? STDOUT_FILENO : STDERR_FILENO, bytes)) throw_system_error("write", path);
    return;
  }
  if (is_stream(path)) return write_file(path, bytes);
  const fs::path target = weakly_canonical(absolute(path));
  const fs::path draft = target.parent_path() / (".drywarp-" + std::to_string(getpid()));
  unlink(draft.c_str());
  const FileDescriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file && write_draft(file, target, bytes) && rename(draft.c_str(), target.c_str()) == 0) return;
  const int reason = errno;
  unlink(draft.c_str());
  errno = reason;
  throw_system_error("write", path);
}

OutputFolder::OutputFolder(fs::path path, std::span<const std::string> names) : path_(std::move(path)) {
  std::error_code error;
  create_directories(path_, error);
  errno = error.value();
  if (error) throw_system_error("make the folder", path_);
  const fs::path list = path_ / ".drywarp-files";
  std::string listed = exists(list, error) ? read_file(list) : "";
  const std::vector<std::string_view> lines = split_lines(listed);
  const std::set<std::string, std::less<>> own(lines.begin(), lines.end());
  for (const std::string& name : names) {
    if (own.contains(printable(name))) continue;
    if (exists(symlink_status(path_ / name, error))) {
      throw Error(
          fmt::format("will not replace '{}', which drywarp did not write\n"
                      "  help: remove it, or name another folder with --extract",
                      (path_ / name).native()));
    }
    listed += printable(name) + '\n';
  }
  write_whole(list, listed);
}

fs::path OutputFolder::write(const std::string& name, std::string_view bytes) const {
  std::error_code ignored;
  remove(path_ / name, ignored);  // a link there must not lead the bytes elsewhere
  write_file(path_ / name, bytes);
  return path_ / name;
}

}  // namespace drywarp::cli
