// Owners of descriptors, mappings and temporary folders, and whole-file reads and writes.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace drywarp {

class FileDescriptor {
 public:
  explicit FileDescriptor(int descriptor = -1) : descriptor_(descriptor) {}
  FileDescriptor(FileDescriptor&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  FileDescriptor& operator=(FileDescriptor other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~FileDescriptor();

  int get() const { return descriptor_; }
  explicit operator bool() const { return descriptor_ >= 0; }
  // A name by which the user's other processes can open the file while this descriptor lives.
  std::filesystem::path path() const;

 private:
  int descriptor_;
};

// A regular file's bytes, read lazily. Throws Error where it cannot be read.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(MappedFile&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

 private:
  std::string_view bytes_;
};

// A private folder under $TMPDIR that goes away with its contents.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// These throw an Error that names the file and the system's reason.
std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, std::string_view bytes);
// A file in memory that no folder lists; closed on exec.
FileDescriptor anonymous_file(const char* label);
[[noreturn]] void throw_system_error(std::string_view action, const std::filesystem::path& path);

// These resume after signals and short transfers, and return false with errno set.
bool read_all(int descriptor, std::string& bytes);
bool write_all(int descriptor, std::string_view bytes);

}  // namespace drywarp
