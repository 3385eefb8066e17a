// Reads the images that a program loads or links, under the options that it gives the driver's compiler.
#pragma once

#include "call.h"

#include "runtime/modules/module.h"

namespace drywarp::api::driver {

// The program's two arrays. Those options that steer only the making of machine code are accepted, and do nothing.
class JitOptions {
 public:
  JitOptions() = default;
  JitOptions(unsigned count, const CUjit_option* options, void** values);

  bool has_error_log() const { return error_capacity_ != 0; }
  // Each word follows a space.
  std::string for_assembler() const;
  // 0 where the option is not given. A number takes the place of the pointer, whose upper half may hold anything.
  unsigned number(CUjit_option option) const;
  // Gives the program its results: no time spent, nothing to tell, and this error, if any.
  void report(std::string_view error = {}) const;

 private:
  void** find(CUjit_option option) const;
  void write_log(CUjit_option buffer, CUjit_option size, size_t capacity, std::string_view text) const;

  std::vector<CUjit_option> options_;
  void** values_ = nullptr;
  size_t info_capacity_ = 0;
  size_t error_capacity_ = 0;
};

// Bytes of known size, a file, or an image in memory that tells its own size.
struct CodeSource {
  std::string name;
  std::variant<std::string_view, std::filesystem::path, const void*> image;

  static CodeSource in_memory(const void* image);
  static CodeSource in_file(const char* path);
};

// Makes a module and registers it. Fails as a card does on a bad image, and says so where only drywarp cannot use it.
std::shared_ptr<Module> load_module(const CodeSource& source, const JitOptions& options = {});

}  // namespace drywarp::api::driver
