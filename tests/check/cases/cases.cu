// Usage: cases [NAME bad|good]. With no arguments it lists "NAME,KIND,OPTIONS,HELP".
#include <cstring>

#include "cases.cuh"

namespace {

struct Entry {
  const char *name, *kind, *options, *help;
  void (*run)(bool bad);
};

Entry entries[200];
int entry_count = 0;

}  // namespace

Case::Case(const char* name, const char* kind, const char* options, const char* help, void (*run)(bool)) {
  entries[entry_count++] = {name, kind, options, help, run};
}

// One unit, since nvcc takes longer over its headers than over these.
#ifdef HOPPER
#include "pipelines.cuh"
#include "runtime.cuh"
#include "threads.cuh"
#else
#include "host.cuh"
#include "memory.cuh"
#include "pointers.cuh"
#include "races.cuh"
#include "sync.cuh"
#include "unwritten.cuh"
#endif

int main(int count, char** words) {
  for (int index = 0; index < entry_count; ++index) {
    const Entry& entry = entries[index];
    if (count < 3) {
      std::printf("%s,%s,%s,%s\n", entry.name, entry.kind, entry.options, entry.help);
    } else if (std::strcmp(words[1], entry.name) == 0) {
      entry.run(std::strcmp(words[2], "bad") == 0);
    }
  }
}
