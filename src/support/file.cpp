// Files through system calls alone: this code also runs inside other people's processes, before their streams exist.
#include "support/file.h"

#include "support/error.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

namespace drywarp {

FileDescriptor::~FileDescriptor() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::filesystem::path FileDescriptor::path() const {
  return "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(descriptor_);
}

MappedFile::MappedFile(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) throw_system_error("read", path);
  if (!S_ISREG(status.st_mode)) throw Error("cannot read '" + path.native() + "': it is not a regular file");
  if (status.st_size == 0) return;
  void* start = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED && errno == ENOMEM) throw std::bad_alloc();
  if (start == MAP_FAILED) throw_system_error("read", path);
  bytes_ = {static_cast<const char*>(start), static_cast<size_t>(status.st_size)};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

TemporaryFolder::TemporaryFolder() {
  const char* chosen = std::getenv("TMPDIR");
  const std::filesystem::path parent = std::filesystem::absolute(chosen != nullptr && *chosen != 0 ? chosen : "/tmp");
  std::string name = parent / "drywarp-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw_system_error("make a temporary folder in", parent);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string read_file(const std::filesystem::path& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string bytes;
  if (!file || !read_all(file.get(), bytes)) throw_system_error("read", path);
  return bytes;
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  const FileDescriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file || !write_all(file.get(), bytes)) throw_system_error("write", path);
}

FileDescriptor anonymous_file(const char* label) {
  FileDescriptor file(memfd_create(label, MFD_CLOEXEC));
  if (!file) throw_system_error("make the memory file", label);
  return file;
}

void throw_system_error(std::string_view action, const std::filesystem::path& path) {
  const std::string reason = std::strerror(errno);
  throw Error("cannot " + std::string(action) + " '" + path.native() + "': " + reason);
}

bool read_all(int descriptor, std::string& bytes) {
  if (struct stat status{}; fstat(descriptor, &status) == 0) bytes.reserve(bytes.size() + status.st_size);
  std::array<char, 16384> buffer;
  while (true) {
    const ssize_t count = read(descriptor, buffer.data(), buffer.size());
    if (count == 0) return true;
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.append(buffer.data(), count);
  }
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

}  // namespace drywarp
