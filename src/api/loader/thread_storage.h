// With an auditor, the dynamic loader sizes static thread-local storage before it has seen the program's libraries, so
// theirs must fit in its reserve. A large reserve for all would come out of every thread's stack.
#pragma once

#include <cstddef>
#include <string>

namespace drywarp::loader {

// The item of GLIBC_TUNABLES that sets the reserve; the last one counts.
std::string thread_storage_tunable(size_t reserve);

// Enough for the libraries of most programs.
inline constexpr size_t usual_thread_storage = 8192;

// Where the reserve is smaller, starts the process over with one that will do. No code of the program may have run.
void require_thread_storage(size_t size);

}  // namespace drywarp::loader
