// Keeps the library's static objects alive to the end: programs call CUDA from their own destructors, in no order that
// we could foresee, and worker threads may still be running. The linker's --wrap sends our registrations here.

// NOLINTBEGIN(bugprone-reserved-identifier): the linker and the C++ ABI fix these names.
extern "C" {

int __real___cxa_atexit(void (*function)(void*), void* argument, void* library);

int __wrap___cxa_atexit(void (* /*destructor*/)(void*), void* /*object*/, void* /*library*/) { return 0; }

// The C library's atexit is linked statically and would end up in the function above.
int __wrap_atexit(void (*handler)()) {
  const auto call = [](void* function) { reinterpret_cast<void (*)()>(function)(); };
  return __real___cxa_atexit(call, reinterpret_cast<void*>(handler), nullptr);
}
}
// NOLINTEND(bugprone-reserved-identifier)
