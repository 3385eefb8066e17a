// Makes the code generator's object file runnable. LLVM could too, but loading it takes longer than many programs run.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "jit/cache/executable_memory.h"

namespace drywarp::jit {

// Takes ELF with code and constants only, that refers to nothing but the C library.
class LoadedObject {
 public:
  // Throws an Error on anything else.
  explicit LoadedObject(std::string_view object);

  // A function that the object defines.
  void* find(const std::string& symbol) const;
  ExecutableMemory take_memory() && { return std::move(memory_); }

 private:
  ExecutableMemory memory_;
  std::map<std::string, void*> symbols_;
};

}  // namespace drywarp::jit
