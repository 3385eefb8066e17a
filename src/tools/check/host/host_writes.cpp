#include "check/host/host_writes.h"

#include <fcntl.h>
#include <unistd.h>
#include <algorithm>

#include "check/memory/byte_states.h"
#include "support/file.h"

namespace drywarp::check {

bool absorb_host_writes(Region& region, uint64_t offset) {
  constexpr uint64_t present_or_swapped = uint64_t{3} << 62;
  const auto page = uint64_t(getpagesize());
  const uint64_t first = (region.start + offset) / page;
  std::array<uint64_t, 16> entries{};
  const FileDescriptor table(open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC));
  if (pread(table.get(), entries.data(), sizeof entries, off_t(first * sizeof(uint64_t))) != sizeof entries) {
    region.was_written_unseen = true;
    return true;
  }
  const auto is_touched = [](uint64_t entry) { return (entry & present_or_swapped) != 0; };
  const auto pages = uint64_t(std::ranges::find_if_not(entries, is_touched) - entries.begin());
  if (pages == 0) return false;
  const uint64_t begin = std::max(first * page, region.start) - region.start;
  const uint64_t end = std::min((first + pages) * page - region.start, region.size);
  std::fill(region.states + begin / 4, region.states + (end + 3) / 4, byte_states::all_written);
  return true;
}

}  // namespace drywarp::check
