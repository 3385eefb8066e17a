// Keeps the library's static objects alive to the end: programs call CUDA from their own destructors, in no order that
// we could foresee, and worker threads may still be running. The linker's --wrap sends our registrations here.

#include <cstdlib>

// NOLINTBEGIN(bugprone-reserved-identifier): the linker and the C++ ABI fix these names.
extern "C" {

int __wrap___cxa_atexit(void (* /*destructor*/)(void*), void* /*object*/, void* /*library*/) { return 0; }

// The C library's atexit is linked statically and would end up in the function above. Not __cxa_atexit with no
// library, whose argument ThreadSanitizer drops.
int __wrap_atexit(void (*handler)()) {
  const auto call = [](int /*status*/, void* function) { reinterpret_cast<void (*)()>(function)(); };
  return on_exit(call, reinterpret_cast<void*>(handler));
}
}
// NOLINTEND(bugprone-reserved-identifier)
