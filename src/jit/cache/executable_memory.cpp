#include "jit/cache/executable_memory.h"

#include <sys/mman.h>

#include "support/error.h"

namespace drywarp::jit {

ExecutableMemory::ExecutableMemory(size_t size) {
  void* mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (mapped == MAP_FAILED) throw Error("cannot load compiled code: out of memory");
  pages_ = {static_cast<std::byte*>(mapped), Unmap{size}};
}

void ExecutableMemory::seal() {
  if (mprotect(data(), pages_.get_deleter().size, PROT_READ | PROT_EXEC) != 0)
    throw Error("cannot load compiled code: the system does not let this process make memory executable");
}

void ExecutableMemory::Unmap::operator()(std::byte* pages) const { munmap(pages, size); }

}  // namespace drywarp::jit
