// Each process holds a shared lock on a file in memory, which the system releases however the process ends.
#include "support/attendance.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cstdlib>

namespace drywarp {
namespace {

constexpr const char* attendance_variable = "DRYWARP_ATTENDANCE";

}  // namespace

Attendance::Attendance() : file_(anonymous_file(attendance_variable)) {
  setenv(attendance_variable, file_.path().c_str(), 1);
}

bool Attendance::is_anybody_left() const {
  if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0) return true;
  flock(file_.get(), LOCK_UN);
  return false;
}

void Attendance::join() {
  const char* path = std::getenv(attendance_variable);
  std::error_code error;
  // Once the command has ended, the path may lead to a stranger's file.
  if (path == nullptr || !std::filesystem::read_symlink(path, error).native().starts_with("/memfd:DRYWARP")) return;
  const FileDescriptor file(open(path, O_RDONLY | O_CLOEXEC));
  // The copy is never closed. Its number is one that programs do not expect to get next.
  constexpr int least_number = 200;
  if (file && flock(file.get(), LOCK_SH) == 0) fcntl(file.get(), F_DUPFD_CLOEXEC, least_number);
}

}  // namespace drywarp
