// Files as memory: inputs that are only read, and an output that appears whole or not at all.
#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace corank::cli {

// The name of standard input or output.
inline constexpr std::string_view standard_stream = "-";

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// From here on, a signal that ends the process first removes an unfinished output, and a mapped file that fails is
// reported by name.
void guard_files_against_signals();

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }

 private:
  int number_;
};

class Mapping {
 public:
  Mapping() = default;
  Mapping(const Descriptor& file, std::size_t bytes, bool writable, const std::string& name);
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> bytes_;
};

class InputFile {
 public:
  // Standard input and pipes are first copied to a temporary file in that folder.
  InputFile(std::string path, const std::string& folder);

  const std::string& path() const { return path_; }
  std::span<const std::byte> bytes() const { return mapping_.bytes(); }
  void require_unchanged() const;

 private:
  std::string path_;
  struct stat opened_{};
  Mapping mapping_;
};

// Disk space in that folder, which goes with the mapping or the process.
Mapping temporary_file(const std::string& folder, std::size_t bytes);

// Where a file of this name is, with links followed; for standard output, the system's temporary folder.
std::string folder_of_output(const std::string& path);

// Has all its space from the start, and its name only from commit() on. Standard output waits until then in a temporary
// file. One at a time may exist.
class OutputFile {
 public:
  OutputFile(const std::string& path, std::size_t bytes, const std::string& temporary_folder);

  std::span<std::byte> bytes() const { return mapping_.bytes(); }
  void commit();

 private:
  // Removes the name that the file has had so far, if any.
  struct Cleanup {
    Cleanup() = default;
    Cleanup(const Cleanup&) = delete;
    Cleanup& operator=(const Cleanup&) = delete;
    ~Cleanup();
  } cleanup_;

  std::string path_;  // With links followed; empty for standard output.
  std::string folder_;
  Descriptor file_;
  Mapping mapping_;
};

}  // namespace corank::cli
