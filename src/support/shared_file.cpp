#include "support/shared_file.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>

namespace drywarp {
namespace {

constexpr const char* shared_label = "drywarp-shared";

// The system lets only the same user follow it.
std::string link_of(const FileReference& reference) {
  return "/proc/" + std::to_string(reference.process) + "/fd/" + std::to_string(reference.descriptor);
}

}  // namespace

FileReference FileReference::to(int descriptor) {
  struct stat status{};
  fstat(descriptor, &status);
  return {getpid(), descriptor, status.st_ino};
}

bool FileReference::is_held() const {
  struct stat status{};
  return stat(link_of(*this).c_str(), &status) == 0 && status.st_ino == inode;
}

FileDescriptor FileReference::open() const {
  std::error_code error;
  const std::string link = link_of(*this);
  if (!std::filesystem::read_symlink(link, error).native().starts_with(std::string("/memfd:") + shared_label))
    return FileDescriptor();
  FileDescriptor file(::open(link.c_str(), O_RDWR | O_CLOEXEC));
  return to(file.get()).inode == inode ? std::move(file) : FileDescriptor();
}

bool FileReference::is_own() const { return process == getpid(); }

FileDescriptor shared_file(size_t size) {
  FileDescriptor file = anonymous_file(shared_label);
  if (fchmod(file.get(), S_IRUSR | S_IWUSR) != 0 || ftruncate(file.get(), off_t(size)) != 0)
    throw_system_error("make", "shared memory");
  return file;
}

std::shared_ptr<std::byte> map_shared(const FileDescriptor& file, size_t size) {
  void* const start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (start == MAP_FAILED) throw_system_error("map", "shared memory");
  return {static_cast<std::byte*>(start), [size](std::byte* bytes) { munmap(bytes, size); }};
}

void Doorbell::ring() {
  ++rings_;
  if (sleepers_ != 0) syscall(SYS_futex, &rings_, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

void Doorbell::wait(uint32_t seen, std::chrono::milliseconds longest) {
  const timespec limit{longest.count() / 1000, longest.count() % 1000 * 1'000'000};
  ++sleepers_;
  syscall(SYS_futex, &rings_, FUTEX_WAIT, seen, &limit, nullptr, 0);
  --sleepers_;
}

}  // namespace drywarp
