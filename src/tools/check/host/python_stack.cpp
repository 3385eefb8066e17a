#include "check/host/python_stack.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <mutex>
#include <unordered_set>

#include "support/file.h"

extern "C" [[gnu::weak]] int Py_IsInitialized();  // NOLINT(readability-identifier-naming)

namespace drywarp::check {
namespace {

ino_t inode_of(int descriptor) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

class StackPrinter {
 public:
  StackPrinter(int signal, int descriptor)
      : signal_(signal), descriptor_(descriptor), inode_(inode_of(descriptor)), print_(std::signal(signal, SIG_DFL)) {}

  const std::string* print() {
    const std::scoped_lock lock(mutex_);
    // The program may have closed the descriptor, and opened a file of its own under that number.
    if (Py_IsInitialized() == 0 || inode_of(descriptor_) != inode_) return nullptr;
    if (std::exchange(process_, getpid()) != process_) {
      dup3(anonymous_file("python-stack").get(), descriptor_, O_CLOEXEC);
      inode_ = inode_of(descriptor_);
    }
    lseek(descriptor_, 0, SEEK_SET);
    print_(signal_);
    std::string text(lseek(descriptor_, 0, SEEK_CUR), '\0');
    if (pread(descriptor_, text.data(), text.size(), 0) <= 0) return nullptr;
    return &*texts_.insert(std::move(text)).first;
  }

 private:
  int signal_;
  int descriptor_;
  ino_t inode_;
  void (*print_)(int signal);
  pid_t process_ = getpid();  // a forked child needs a file of its own
  std::mutex mutex_;
  std::unordered_set<std::string> texts_;
};

StackPrinter* printer = nullptr;

// Letters beyond ASCII are printed as \xe9, \u4e2d or \U0001f600.
std::string unescaped(std::string_view text) {
  std::u32string letters;
  while (!text.empty()) {
    const size_t length = text.starts_with("\\x") ? 4 : text.starts_with("\\u") ? 6 : text.starts_with("\\U") ? 10 : 1;
    const std::string_view letter = text.substr(0, length);
    uint32_t code = uint8_t(letter[0]);
    if (letter.size() > 2) std::from_chars(letter.begin() + 2, letter.end(), code, 16);
    const bool is_valid = code < 0xd800 || (code > 0xdfff && code <= 0x10ffff);
    letters += is_valid ? code : U'?';
    text.remove_prefix(letter.size());
  }
  return std::filesystem::path(letters);
}

}  // namespace

void PythonStack::enable(int signal, int descriptor) { printer = new StackPrinter(signal, descriptor); }

PythonStack PythonStack::capture() {
  PythonStack stack;
  if (printer != nullptr) stack.text_ = printer->print();
  return stack;
}

std::vector<Line> PythonStack::lines() const {
  if (text_ == nullptr) return {};
  constexpr std::string_view before_file = "  File \"", before_line = "\", line ";
  std::vector<Line> lines;
  for (const std::string_view frame : split_lines(*text_)) {
    const size_t end = frame.rfind(before_line);
    if (!frame.starts_with(before_file) || end == frame.npos || frame.find("/drywarp_glue/") != frame.npos) continue;
    Line line{unescaped(frame.substr(before_file.size(), end - before_file.size()))};
    std::from_chars(frame.begin() + end + before_line.size(), frame.end(), line.line);
    if (line.line != 0) lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace drywarp::check
