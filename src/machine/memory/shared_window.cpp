#include "machine/memory/shared_window.h"

#include <unistd.h>

#include "ptx/ir/module.h"
#include "support/error.h"
#include "support/report.h"

namespace drywarp::machine {
namespace {

constexpr size_t reach = (size_t{1} << 31) + 2 * SharedWindow::slack;  // the start lies up to a page off the middle

}  // namespace

SharedWindow::SharedWindow()
    : range_(2 * reach), first_page_(reinterpret_cast<std::byte*>(range_.start() + reach)), start_(first_page_) {}

void SharedWindow::resize(size_t size) {
  const size_t wanted = ptx::align_up(size, size_t(getpagesize()));
  start_ = first_page_ + (wanted - size);
  if (wanted == mapped_) return;
  const uintptr_t first = range_.start() + reach;
  if (wanted < mapped_) {
    range_.unmap(first + wanted, mapped_ - wanted);
  } else if (!range_.map(first + mapped_, wanted - mapped_)) {
    throw Error(out_of_host_memory);
  }
  mapped_ = wanted;
}

bool SharedWindow::surrounds(const void* address) const {
  return reinterpret_cast<uintptr_t>(address) - (reinterpret_cast<uintptr_t>(first_page_) - reach) < 2 * reach;
}

}  // namespace drywarp::machine
