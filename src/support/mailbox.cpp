// The variable holds a path under /proc, not a descriptor: scripts and test runners close descriptors that they do not
// know.
#include "support/mailbox.h"

#include <fcntl.h>

#include <cstdlib>

namespace drywarp {

Mailbox::Mailbox(const char* name) : file_(anonymous_file(name)) { setenv(name, file_.path().c_str(), 1); }

std::vector<std::string> Mailbox::lines() const {
  const std::string text = read_file(file_.path());
  std::vector<std::string> lines;
  for (size_t start = 0, end = 0; (end = text.find('\n', start)) != text.npos; start = end + 1)
    lines.push_back(text.substr(start, end - start));
  return lines;
}

bool Mailbox::send(const char* name, std::string_view line) {
  const char* path = std::getenv(name);
  if (path == nullptr) return false;
  // A process can outlive the command, whose process number may then belong to a stranger.
  std::error_code error;
  if (!std::filesystem::read_symlink(path, error).native().starts_with(std::string("/memfd:") + name)) return false;
  const FileDescriptor file(open(path, O_WRONLY | O_APPEND | O_CLOEXEC));
  return file && write_all(file.get(), std::string(line) + '\n');
}

}  // namespace drywarp
