// Prints each function of its static cudart that does not start with a jump to the preloaded one of the same name.
#include <dlfcn.h>

#include <cstdio>
#include <cstring>

#define CUDART_FUNCTION(name) extern "C" void name();
#include "cudart_functions.inc"
#undef CUDART_FUNCTION

namespace {

void check(const char* name, void (*function)()) {
  constexpr int target_offset = 2;
  void* target = nullptr;
  std::memcpy(static_cast<void*>(&target), reinterpret_cast<const char*>(function) + target_offset, sizeof target);
  if (target == nullptr || target != dlsym(RTLD_NEXT, name)) std::puts(name);
}

}  // namespace

int main() {
#define CUDART_FUNCTION(name) check(#name, name);
#include "cudart_functions.inc"  // NOLINT(readability-duplicate-include)
}
