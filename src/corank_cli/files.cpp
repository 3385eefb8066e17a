#include "files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <list>
#include <vector>

#include "failure.h"

namespace corank::cli {
namespace {

// What the signal handlers read. Mappings come and go only while no other thread is at work.
struct WatchedMapping {
  std::span<std::byte> bytes;
  std::string complaint;
};
std::list<WatchedMapping> watched_mappings;
char draft_path[PATH_MAX];
std::atomic<bool> has_draft = false;

void remove_draft() {
  if (has_draft) unlink(draft_path);
  has_draft = false;
}

void end_by_signal(int number) {
  remove_draft();
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void end_by_failed_mapping(int number, siginfo_t* fault, void*) {
  static std::atomic_flag reported;
  const auto* const address = static_cast<const std::byte*>(fault->si_addr);
  for (const auto& [bytes, complaint] : watched_mappings) {
    if (address < bytes.data() || address >= bytes.data() + bytes.size()) continue;
    while (reported.test_and_set()) pause();
    remove_draft();
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, complaint.data(), complaint.size());
    _exit(1);
  }
  end_by_signal(number);
}

// Tries hidden names in the folder until `create(name)` finds one free. Returns the name, or nothing with errno set.
template <class Create>
std::string with_free_name(const std::string& folder, Create create) {
  for (int attempt = 0;; ++attempt) {
    std::string name = folder + "/.corank-" + std::to_string(getpid()) + "-" + std::to_string(attempt);
    if (create(name.c_str())) return name;
    if (errno != EEXIST) return {};
  }
}

void remember_draft(const std::string& name) {
  std::snprintf(draft_path, sizeof draft_path, "%s", name.c_str());
  has_draft = true;
}

struct NewFile {
  Descriptor file;
  std::string name;  // Only where the file system has no nameless files.
};

NewFile create_in(const std::string& folder, mode_t mode) {
  // A nameless file gets its name through /proc.
  NewFile created{Descriptor(open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode)), {}};
  if (created.file.get() >= 0 && access("/proc/self/fd", F_OK) == 0) return created;
  created.name = with_free_name(folder, [&](const char* name) {
    const int number = open(name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
    if (number >= 0) created.file = Descriptor(number);
    return number >= 0;
  });
  if (created.name.empty()) fail_on_file("create a file in", folder);
  return created;
}

// Reserving the space makes a full disk an error now, rather than a fault in the middle of the work.
Mapping reserve_and_map(const Descriptor& file, std::size_t bytes, const std::string& name) {
  if (const int code = bytes == 0 ? 0 : posix_fallocate(file.get(), 0, static_cast<off_t>(bytes))) {
    throw Failure("no room for " + std::to_string(bytes) + " bytes of " + name + ": " + std::strerror(code));
  }
  return {file, bytes, true, name};
}

std::string with_links_followed(std::filesystem::path path) {
  constexpr int most_links = 40;
  std::error_code unreadable;
  for (int links = 0; links < most_links; ++links) {
    const std::filesystem::path target = std::filesystem::read_symlink(path, unreadable);
    if (unreadable) break;
    path = path.parent_path() / target;
  }
  return path;
}

bool write_all(int file, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    bytes = bytes.subspan(std::max<ssize_t>(written, 0));
  }
  return true;
}

Descriptor nameless_file(const std::string& folder) {
  NewFile created = create_in(folder, S_IRUSR | S_IWUSR);
  if (!created.name.empty()) unlink(created.name.c_str());
  return std::move(created.file);
}

Mapping copy_of_stream(int stream, const std::string& path, const std::string& folder) {
  const Descriptor copy = nameless_file(folder);
  std::vector<std::byte> buffer(1 << 20);
  for (std::size_t total = 0;;) {
    const ssize_t got = read(stream, buffer.data(), buffer.size());
    if (got == 0) return {copy, total, false, in_quotes(path)};
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) fail_on_file("read", path);
    if (!write_all(copy.get(), std::span(buffer).first(got))) fail_on_file("write a temporary file in", folder);
    total += got;
  }
}

}  // namespace

void guard_files_against_signals() {
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE}) {
    if (std::signal(number, end_by_signal) == SIG_IGN) std::signal(number, SIG_IGN);
  }
  std::signal(SIGXFSZ, SIG_IGN);
  struct sigaction on_fault{};
  on_fault.sa_sigaction = end_by_failed_mapping;
  on_fault.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &on_fault, nullptr);
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Mapping::Mapping(const Descriptor& file, std::size_t bytes, bool writable, const std::string& name) {
  if (bytes == 0) return;
  void* const memory = mmap(nullptr, bytes, writable ? PROT_READ | PROT_WRITE : PROT_READ, MAP_SHARED, file.get(), 0);
  if (memory == MAP_FAILED) throw Failure("cannot map " + name + ": " + std::strerror(errno));
  bytes_ = {static_cast<std::byte*>(memory), bytes};
  const char* const cause =
      writable ? ": the disk is full or has failed\n" : ": it was truncated, or the disk failed\n";
  watched_mappings.push_back(
      {bytes_, (writable ? "\ncorank: cannot write " : "\ncorank: cannot read ") + name + cause});
}

Mapping::~Mapping() {
  if (bytes_.empty()) return;
  watched_mappings.remove_if([&](const WatchedMapping& watched) { return watched.bytes.data() == bytes_.data(); });
  munmap(bytes_.data(), bytes_.size());
}

InputFile::InputFile(std::string path, const std::string& folder) : path_(std::move(path)) {
  if (path_ == standard_stream && isatty(STDIN_FILENO) != 0) throw Failure("standard input is a terminal");
  const Descriptor file(path_ == standard_stream ? dup(STDIN_FILENO) : open(path_.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() < 0 || fstat(file.get(), &opened_) != 0) fail_on_file("open", path_);
  if (path_ == standard_stream || S_ISFIFO(opened_.st_mode)) {
    mapping_ = copy_of_stream(file.get(), path_, folder);
    opened_ = {};
    return;
  }
  if (!S_ISREG(opened_.st_mode)) throw Failure(in_quotes(path_) + " is not a regular file");
  mapping_ = Mapping(file, opened_.st_size, false, in_quotes(path_));
}

void InputFile::require_unchanged() const {
  struct stat now{};
  // If the name is gone or means another file, the mapping has kept the old one.
  if (stat(path_.c_str(), &now) != 0 || now.st_dev != opened_.st_dev || now.st_ino != opened_.st_ino) return;
  if (now.st_size != opened_.st_size || now.st_mtim.tv_sec != opened_.st_mtim.tv_sec ||
      now.st_mtim.tv_nsec != opened_.st_mtim.tv_nsec) {
    throw Failure(in_quotes(path_) + " changed while it was being read");
  }
}

Mapping temporary_file(const std::string& folder, std::size_t bytes) {
  return reserve_and_map(nameless_file(folder), bytes, "a temporary file in " + in_quotes(folder));
}

std::string folder_of_output(const std::string& path) {
  if (path == standard_stream) return std::filesystem::temp_directory_path();
  const std::string folder = std::filesystem::path(with_links_followed(path)).parent_path();
  return folder.empty() ? "." : folder;
}

OutputFile::Cleanup::~Cleanup() { remove_draft(); }

OutputFile::OutputFile(const std::string& path, std::size_t bytes, const std::string& temporary_folder) {
  if (path == standard_stream) {
    if (isatty(STDOUT_FILENO) != 0) throw Failure("standard output is a terminal", "redirect it, or name a file");
    mapping_ = temporary_file(temporary_folder, bytes);
    return;
  }
  path_ = with_links_followed(path);
  folder_ = folder_of_output(path);
  struct stat old{};
  const bool replaces = stat(path.c_str(), &old) == 0;
  if (replaces && !S_ISREG(old.st_mode)) throw Failure(in_quotes(path) + " is not a regular file");
  if (replaces ? access(path.c_str(), W_OK) != 0 : errno != ENOENT) fail_on_file("write", path);
  NewFile created = create_in(folder_, replaces ? S_IRUSR | S_IWUSR : DEFFILEMODE);
  if (!created.name.empty()) remember_draft(created.name);
  file_ = std::move(created.file);
  if (replaces) {
    // Not every user may keep the owner, and not every file system has modes.
    [[maybe_unused]] const int kept = fchown(file_.get(), old.st_uid, old.st_gid);
    fchmod(file_.get(), old.st_mode & ACCESSPERMS);
  }
  mapping_ = reserve_and_map(file_, bytes, in_quotes(path));
}

void OutputFile::commit() {
  if (path_.empty()) {
    if (!write_all(STDOUT_FILENO, bytes())) fail_on_file("write", std::string(standard_stream));
    return;
  }
  if (msync(bytes().data(), bytes().size(), MS_SYNC) != 0 || fsync(file_.get()) != 0) fail_on_file("write", path_);
  if (!has_draft) {
    const std::string handle = "/proc/self/fd/" + std::to_string(file_.get());
    const std::string name = with_free_name(folder_, [&](const char* draft) {
      return linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, draft, AT_SYMLINK_FOLLOW) == 0;
    });
    if (name.empty()) fail_on_file("write", path_);
    remember_draft(name);
  }
  if (std::rename(draft_path, path_.c_str()) != 0) fail_on_file("write", path_);
  has_draft = false;
  fsync(Descriptor(open(folder_.c_str(), O_RDONLY | O_CLOEXEC)).get());
}

}  // namespace corank::cli
