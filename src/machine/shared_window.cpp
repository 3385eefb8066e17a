#include "machine/shared_window.h"

#include <sys/mman.h>
#include <unistd.h>

#include "ptx/module.h"
#include "support/error.h"

namespace drywarp::machine {
namespace {

constexpr size_t reach = (size_t{1} << 31) + SharedWindow::slack;

}  // namespace

SharedWindow::SharedWindow() {
  void* reserved = mmap(nullptr, 2 * reach, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (reserved == MAP_FAILED) throw Error("cannot reserve addresses for a block's shared memory");
  start_ = static_cast<std::byte*>(reserved) + reach;
}

SharedWindow::~SharedWindow() { munmap(start_ - reach, 2 * reach); }

void SharedWindow::resize(size_t size) {
  size = ptx::align_up(size, size_t(getpagesize()));
  if (size == size_) return;
  const int status =
      size > size_ ? mprotect(start_, size, PROT_READ | PROT_WRITE) : mprotect(start_ + size, size_ - size, PROT_NONE);
  if (status != 0) throw Error("cannot allocate a block's shared memory");
  size_ = size;
}

bool SharedWindow::surrounds(const void* address) const {
  return reinterpret_cast<uintptr_t>(address) - (reinterpret_cast<uintptr_t>(start_) - reach) < 2 * reach;
}

}  // namespace drywarp::machine
