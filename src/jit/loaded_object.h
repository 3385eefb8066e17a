// Makes the code generator's object file runnable. LLVM could too, but loading it takes longer than many programs run.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace drywarp::jit {

// Takes x86-64 ELF with code and constants only, that refers to nothing but the C library.
class LoadedObject {
 public:
  // Throws an Error on anything else.
  explicit LoadedObject(std::string_view object);

  // A function that the object defines.
  void* find(const std::string& symbol) const;

 private:
  struct Unmap {
    size_t size;
    void operator()(std::byte* memory) const;
  };

  std::unique_ptr<std::byte, Unmap> memory_{nullptr, Unmap{0}};
  std::map<std::string, void*> symbols_;
};

}  // namespace drywarp::jit
