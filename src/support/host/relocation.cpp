#include "support/host/relocation.h"

#include <cstring>

namespace drywarp::host {

bool relocate(uint32_t type, std::byte* place, size_t room, const std::byte* target) {
  const auto distance = int32_t(target - place);
  if ((type != R_X86_64_PC32 && type != R_X86_64_PLT32) || room < sizeof distance) return false;
  std::memcpy(place, &distance, sizeof distance);
  return true;
}

}  // namespace drywarp::host
