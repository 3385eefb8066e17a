#include "support/report_file.h"

#include "support/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

namespace drywarp {
namespace {

// False with errno set. Some file systems admit to being full only when they are asked to keep the bytes.
bool write_draft(const FileDescriptor& draft, const std::filesystem::path& target, std::string_view bytes) {
  if (struct stat old{}; stat(target.c_str(), &old) == 0) fchmod(draft.get(), old.st_mode & ACCESSPERMS);
  // Under `ulimit -f`, this signal would end the process before it could clean up.
  const auto previous = std::signal(SIGXFSZ, SIG_IGN);
  const bool is_written = write_all(draft.get(), bytes) && (fdatasync(draft.get()) == 0 || errno == EINVAL);
  std::signal(SIGXFSZ, previous);
  return is_written;
}

// The length of the character that `text` starts with, or 0 if it is malformed or a control character.
size_t printable_length(std::string_view text) {
  const auto byte = [&](size_t at) -> unsigned { return at < text.size() ? uint8_t(text[at]) : 0; };
  if (byte(0) < 0x80) return (byte(0) >= ' ' && byte(0) != 0x7f) || byte(0) == '\t' ? 1 : 0;
  const size_t length = byte(0) < 0xc2 ? 0 : byte(0) < 0xe0 ? 2 : byte(0) < 0xf0 ? 3 : byte(0) < 0xf5 ? 4 : 0;
  unsigned code = byte(0) & (0x7f >> length);
  for (size_t at = 1; at < length; ++at) {
    if ((byte(at) & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte(at) & 0x3f);
  }
  const unsigned least = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
  return code >= least && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? length : 0;
}

}  // namespace

bool is_stream(const std::filesystem::path& path) {
  std::error_code error;
  const auto status = std::filesystem::status(path, error);
  return path.native().starts_with("/dev/fd/") || path.native().starts_with("/dev/std") ||
         (exists(status) && !is_regular_file(status));
}

void require_writable(const std::filesystem::path& path) {
  std::error_code error;
  errno = path.empty() ? ENOENT : EISDIR;
  if (path.empty() || is_directory(path, error)) throw_system_error("write", path);
  if (exists(path, error) && access(path.c_str(), W_OK) != 0) throw_system_error("write", path);
  if (is_stream(path)) return;
  if (access(weakly_canonical(absolute(path)).parent_path().c_str(), W_OK) != 0) throw_system_error("write", path);
}

void write_report(const std::filesystem::path& path, std::string_view bytes) {
  if (path == "/dev/stdout" || path == "/dev/stderr") {
    // Opened anew, a file that the stream leads to would lose the program's output.
    if (!write_all(path == "/dev/stdout" ? STDOUT_FILENO : STDERR_FILENO, bytes)) throw_system_error("write", path);
    return;
  }
  if (is_stream(path)) return write_file(path, bytes);
  const std::filesystem::path target = weakly_canonical(absolute(path));
  const std::filesystem::path draft = target.parent_path() / (".drywarp-" + std::to_string(getpid()));
  unlink(draft.c_str());
  const FileDescriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file && write_draft(file, target, bytes) && rename(draft.c_str(), target.c_str()) == 0) return;
  const int reason = errno;
  unlink(draft.c_str());
  errno = reason;
  throw_system_error("write", path);
}

void make_folder(const std::filesystem::path& path) {
  std::error_code error;
  create_directories(path, error);
  errno = error.value();
  if (error) throw_system_error("make the folder", path);
}

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    safe += length == 0 ? "\xEF\xBF\xBD" : text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return safe;
}

std::string escape_html(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (std::string_view("&<>\"'").find(letter) == std::string_view::npos) {
      escaped += letter;
    } else {
      escaped += "&#" + std::to_string(int{letter}) + ";";
    }
  }
  return escaped;
}

}  // namespace drywarp
