// The log's lines on standard error, with marks where main starts and ends.
#include "call.h"

#include "../loader/libraries.h"
#include "support/file.h"
#include "support/words.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>

namespace drywarp::log {
namespace {

using Main = int (*)(int, char**, char**);

Main programs_main = nullptr;
std::atomic<bool> has_logged = false;
thread_local unsigned depth = 0;  // of calls within calls

// The program's own process, and its first thread, go without saying.
std::string origin() {
  static std::atomic<unsigned> threads = 1;
  thread_local const unsigned thread = gettid() == getpid() ? 1 : ++threads;
  const char* command = std::getenv(loader::logging_command_variable);
  const bool is_child = command == nullptr || std::to_string(getppid()) != command;
  return (is_child ? fmt::format("[process {}] ", getpid()) : "") +
         (thread != 1 ? fmt::format("[thread {}] ", thread) : "");
}

void write_line(std::string_view line) {
  write_all(STDERR_FILENO, fmt::format("drywarp: {}{}\n", origin(), printable(line)));
}

// A process that has made no call, such as a shell, stays out of the log.
int marked_main(int count, char** arguments, char** environment) {
  if (has_logged) write_line("--- main starts");
  const int status = programs_main(count, arguments, environment);
  if (has_logged) write_line(fmt::format("--- main returns {}", status));
  return status;
}

}  // namespace

void enter() { ++depth; }

void leave(const char* symbol, const Value* arguments, size_t count, Value result) {
  if (--depth != 0) return;
  const int error = errno;
  has_logged = true;
  write_line(describe({symbol, {arguments, count}, result}));
  errno = error;
}

}  // namespace drywarp::log

// The C library's own runs the program's constructors, and then main.
extern "C" [[gnu::visibility("default")]] int __libc_start_main(drywarp::log::Main main, int count, char** arguments,
                                                                void* initialize, void* finalize, void* loader_finalize,
                                                                void* stack_end) {
  drywarp::log::programs_main = main;
  const auto start = reinterpret_cast<decltype(&__libc_start_main)>(dlsym(RTLD_NEXT, "__libc_start_main"));
  return start(drywarp::log::marked_main, count, arguments, initialize, finalize, loader_finalize, stack_end);
}
