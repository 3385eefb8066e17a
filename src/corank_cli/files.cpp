#include "files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <list>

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

InputFile::InputFile(std::string path) : path_(std::move(path)) {
  const Descriptor file(open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (file.get() < 0 || fstat(file.get(), &opened_) != 0) fail_on_file("open", path_);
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
  const NewFile created = create_in(folder, S_IRUSR | S_IWUSR);
  if (!created.name.empty()) unlink(created.name.c_str());
  return reserve_and_map(created.file, bytes, "a temporary file in " + in_quotes(folder));
}

OutputFile::Cleanup::~Cleanup() { remove_draft(); }

OutputFile::OutputFile(const std::string& path, std::size_t bytes)
    : path_(with_links_followed(path)), folder_(std::filesystem::path(path_).parent_path()) {
  if (folder_.empty()) folder_ = ".";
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
