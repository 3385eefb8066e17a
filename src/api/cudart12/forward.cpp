// Jumps through pointers. Most targets have the jump's own name, in another version, so they are looked up by hand.
#include "support/host/jump.h"

#include <dlfcn.h>

#define FORWARD(name, target)           \
  extern "C" {                          \
  [[gnu::used]] void* target_of_##name; \
  }                                     \
  DRYWARP_FORWARDING_FUNCTION(name, target_of_##name)
#include "cudart12_functions.inc"
#undef FORWARD

namespace {

// It runs before the constructors of whatever needs this library.
[[gnu::constructor]] void find_targets() {
#define FORWARD(name, target) target_of_##name = dlvsym(RTLD_DEFAULT, #target, "libcudart.so.13");
#include "cudart12_functions.inc"  // NOLINT(readability-duplicate-include)
}

}  // namespace
