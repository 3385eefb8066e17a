// A program may exit while a worker thread is compiling, so LLVM's static objects must never be destroyed. The linker's
// --wrap sends their registrations here.

// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker and the C++ ABI fix this name.
extern "C" int __wrap___cxa_atexit(void (* /*destructor*/)(void*), void* /*object*/, void* /*library*/) { return 0; }
