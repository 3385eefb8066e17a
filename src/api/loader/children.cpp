// The exec family, posix_spawn, system and popen all end in one of three functions, which the C library calls directly.
// So those are overwritten, since they cannot be interposed. They may run after vfork, and so take no lock and no heap.
#include "children.h"

#include "takeover.h"

#include "support/environment.h"

#include <alloca.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace drywarp::loader {
namespace {

struct Variable {
  std::string start;  // "NAME="
  std::string entry;  // for an environment that lacks the variable
  std::string item;   // for a list that lacks it
  ListEnd end;
};

const std::vector<Variable>* variables = nullptr;
int* (*programs_errno)() = nullptr;

class Environment {
 public:
  explicit Environment(char* const* given) : given_(given) {
    while (given != nullptr && given[count_] != nullptr) ++count_;
  }

  // The bytes that `complete` needs, or 0 if it would change nothing.
  size_t room_to_complete() const {
    const std::span<char* const> entries(given_, count_);
    if (std::ranges::count(entries, std::string_view("LD_AUDIT=")) != 0) return 0;
    size_t room = 0, longest_list = 0;
    for (const Variable& variable : *variables) {
      char* const* found = find(entries, variable);
      if (found != nullptr && has(*found, variable)) continue;
      longest_list = std::max(longest_list, found != nullptr ? std::strlen(*found) : 0) + variable.entry.size() + 2;
      room += sizeof(char*) + longest_list;
    }
    return room == 0 ? 0 : room + (count_ + 1) * sizeof(char*);
  }

  char** complete(char* room, size_t size) const {
    char** const entries = reinterpret_cast<char**>(room);
    size_t count = std::copy_n(given_, count_, entries) - entries;
    char* texts = room + size;
    for (const Variable& variable : *variables) {
      char** const found = const_cast<char**>(find({entries, count}, variable));
      if (found == nullptr) {
        entries[count++] = const_cast<char*>(variable.entry.c_str());
      } else if (!has(*found, variable)) {
        const std::string_view list = *found + variable.start.size();
        const bool is_first = variable.end == ListEnd::front;
        char* next = *found = texts -= variable.entry.size() + list.size() + 2;
        for (const std::string_view part :
             {std::string_view(variable.start), is_first ? std::string_view(variable.item) : list,
              std::string_view(list.empty() ? "" : ":"), is_first ? list : std::string_view(variable.item)})
          next = std::ranges::copy(part, next).out;
        *next = '\0';
      }
    }
    entries[count] = nullptr;
    return entries;
  }

 private:
  static char* const* find(std::span<char* const> entries, const Variable& variable) {
    const auto found = std::ranges::find_if(entries, [&](const char* entry) {
      return std::strncmp(entry, variable.start.data(), variable.start.size()) == 0;
    });
    return found != entries.end() ? &*found : nullptr;
  }

  static bool has(std::string_view entry, const Variable& variable) {
    return variable.end == ListEnd::none || entry.find(variable.item) != entry.npos;
  }

  char* const* given_;
  size_t count_ = 0;
};

int own_execveat(int folder, const char* path, char* const* arguments, char* const* given, int flags) {
  constexpr size_t most_on_stack = 16 << 10;  // posix_spawn gives its child 32 KiB
  const Environment environment(given);
  if (const size_t size = environment.room_to_complete()) {
    void* const room = size <= most_on_stack
                           ? alloca(size)
                           : mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room != MAP_FAILED) given = environment.complete(static_cast<char*>(room), size);
  }
  if (folder == AT_FDCWD && flags == 0) {
    syscall(SYS_execve, path, arguments, given);
  } else {
    syscall(SYS_execveat, folder, path, arguments, given, flags);
  }
  *programs_errno() = errno;
  return -1;
}

int own_execve(const char* path, char* const* arguments, char* const* environment) {
  return own_execveat(AT_FDCWD, path, arguments, environment, 0);
}

int own_fexecve(int file, char* const* arguments, char* const* environment) {
  return own_execveat(file, "", arguments, environment, AT_EMPTY_PATH);
}

}  // namespace

void watch_children(const MappedObject& c_library) {
  auto* const passed = new std::vector<Variable>;
  for (const auto& [name, end, item] : passed_variables()) {
    std::string value = end == ListEnd::none ? std::string(environment_value(name.c_str())) : item;
    if (name == "PATH") value.append(":").append(default_path);
    const std::string start = name + '=';
    passed->push_back({start, start + value, item, end});
  }
  variables = passed;
  programs_errno = reinterpret_cast<int* (*)()>(c_library.find_function("__errno_location"));
  std::vector<Redirection> redirections = {
      {c_library.find_function("execve"), reinterpret_cast<uintptr_t>(&own_execve)},
      {c_library.find_function("execveat"), reinterpret_cast<uintptr_t>(&own_execveat)},
      {c_library.find_function("fexecve"), reinterpret_cast<uintptr_t>(&own_fexecve)}};
  std::erase_if(redirections, [](const Redirection& each) { return each.from == 0; });
  overwrite_with_jumps(c_library, redirections);
}

}  // namespace drywarp::loader
