#include "machine/memory/shared_window.h"

#include <sys/mman.h>
#include <unistd.h>

#include "ptx/ir/module.h"
#include "support/error.h"

namespace drywarp::machine {
namespace {

constexpr size_t reach = (size_t{1} << 31) + 2 * SharedWindow::slack;  // the start lies up to a page off the middle

}  // namespace

SharedWindow::SharedWindow() {
  void* reserved = mmap(nullptr, 2 * reach, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (reserved == MAP_FAILED) throw Error("cannot reserve addresses for a block's shared memory");
  start_ = first_page_ = static_cast<std::byte*>(reserved) + reach;
}

SharedWindow::~SharedWindow() { munmap(first_page_ - reach, 2 * reach); }

void SharedWindow::resize(size_t size) {
  const size_t wanted = ptx::align_up(size, size_t(getpagesize()));
  start_ = first_page_ + (wanted - size);
  if (wanted == mapped_) return;
  const int status = wanted > mapped_ ? mprotect(first_page_, wanted, PROT_READ | PROT_WRITE)
                                      : mprotect(first_page_ + wanted, mapped_ - wanted, PROT_NONE);
  if (status != 0) throw Error("cannot allocate a block's shared memory");
  mapped_ = wanted;
}

bool SharedWindow::surrounds(const void* address) const {
  return reinterpret_cast<uintptr_t>(address) - (reinterpret_cast<uintptr_t>(first_page_) - reach) < 2 * reach;
}

}  // namespace drywarp::machine
