// For tests of input that asks for too much.
#pragma once

#include "support/error.h"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <string>

namespace drywarp {

// While it lives, the process may take no more memory than this, beyond what it has. A reader that wants more
// throws std::bad_alloc.
class MemoryCap {
 public:
  explicit MemoryCap(rlim_t mebibytes) {
    getrlimit(RLIMIT_DATA, &previous_);
    rlim_t pages = 0;
    std::ifstream sizes("/proc/self/statm");
    constexpr int data_column = 6;
    for (int column = 0; column < data_column; ++column) sizes >> pages;
    const rlimit capped{pages * getpagesize() + (mebibytes << 20), previous_.rlim_max};
    EXPECT_EQ(setrlimit(RLIMIT_DATA, &capped), 0);
  }
  MemoryCap(const MemoryCap&) = delete;
  MemoryCap& operator=(const MemoryCap&) = delete;
  ~MemoryCap() { setrlimit(RLIMIT_DATA, &previous_); }

 private:
  rlimit previous_{};
};

inline auto refuses_with(const std::string& phrase) {
  return ::testing::ThrowsMessage<Error>(::testing::HasSubstr(phrase));
}

// `count` copies of the text, in each of which `#` stands for the copy's number.
inline std::string repeated(std::string_view text, size_t count) {
  const size_t mark = text.find('#');
  if (mark == text.npos) {
    std::string all(count == 0 ? "" : text);
    while (all.size() < text.size() * count) all.append(all, 0, text.size() * count - all.size());
    return all;
  }
  std::string all;
  for (size_t number = 0; number < count; ++number) {
    size_t start = 0;
    for (size_t end = mark; end != text.npos; start = end + 1, end = text.find('#', start))
      all.append(text, start, end - start).append(std::to_string(number));
    all.append(text, start);
  }
  return all;
}

}  // namespace drywarp
