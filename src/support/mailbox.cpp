// The variable holds a path under /proc, not a descriptor: scripts and test runners close descriptors that they do not
// know.
#include "support/mailbox.h"

#include "support/environment.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

namespace drywarp {
namespace {

constexpr const char* processes_variable = "DRYWARP_CUDA_PROCESSES";

FileDescriptor publish_file(const char* name) {
  FileDescriptor file = anonymous_file(name);
  pass_down(name, file.path());
  return file;
}

FileDescriptor open_published(const char* name, int flags) {
  const std::filesystem::path path = environment_value(name);
  // A process can outlive the command, whose process number may then belong to a stranger.
  std::error_code error;
  const bool is_ours = std::filesystem::read_symlink(path, error).native().starts_with(std::string("/memfd:") + name);
  return FileDescriptor(is_ours ? open(path.c_str(), flags | O_CLOEXEC) : -1);
}

}  // namespace

Mailbox::Mailbox(const char* name) : file_(publish_file(name)) {}

std::vector<std::string> Mailbox::messages() const {
  const std::string text = read_file(file_.path());
  std::vector<std::string> messages;
  for (size_t start = 0, end = 0; (end = text.find('\0', start)) != text.npos; start = end + 1)
    messages.push_back(text.substr(start, end - start));
  return messages;
}

bool Mailbox::send(const char* name, std::string_view message) {
  const FileDescriptor file = open_published(name, O_WRONLY | O_APPEND);
  return file && write_all(file.get(), std::string(message) + '\0');
}

SharedCounter::SharedCounter(const char* name) : file_(publish_file(name)) {
  if (ftruncate(file_.get(), sizeof(uint64_t)) != 0) throw_system_error("write", name);
}

uint64_t SharedCounter::value() const {
  uint64_t value = 0;
  if (pread(file_.get(), &value, sizeof value, 0) < 0) throw_system_error("read", file_.path());
  return value;
}

std::atomic<uint64_t>& SharedCounter::join(const char* name) {
  void* shared =
      mmap(nullptr, sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED, open_published(name, O_RDWR).get(), 0);
  return shared != MAP_FAILED ? *static_cast<std::atomic<uint64_t>*>(shared) : *new std::atomic<uint64_t>;
}

// Each process holds a shared lock, which the system releases however the process ends.
CudaProcesses::CudaProcesses() : file_(publish_file(processes_variable)) {}

bool CudaProcesses::is_any_left() const {
  if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0) return true;
  flock(file_.get(), LOCK_UN);
  return false;
}

void CudaProcesses::join() {
  const FileDescriptor file = open_published(processes_variable, O_RDONLY);
  // The copy is never closed. Its number is one that programs do not expect to get next.
  constexpr int least_number = 200;
  if (file && flock(file.get(), LOCK_SH) == 0) fcntl(file.get(), F_DUPFD_CLOEXEC, least_number);
}

}  // namespace drywarp
