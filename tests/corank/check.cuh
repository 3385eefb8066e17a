// A test harness small enough for machines that have nothing but the CUDA toolkit.
//
//     PROGRAM [--huge] [--valid-only] [NAME...]
//
// Runs the named tests, or all. --huge adds those that need a card with 40 GB. --valid-only leaves out those that break
// a precondition on purpose, where only the bounds of accesses are promised and a checker may find races.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include <corank/error.cuh>

namespace check {

enum class kind { ordinary, huge, misuse };

struct test {
  std::string name;
  void (*run)();
  kind category;
};

inline std::vector<test> tests;
inline std::string current_case;
inline std::mt19937_64 generator;  // Seeded anew for each test, which therefore sees the same data when run alone.

inline bool add(const char* name, void (*run)(), kind category) {
  tests.push_back({name, run, category});
  return true;
}

// Names the inputs now being tried, for the report of a failure.
template <class... Numbers>
void trying(const char* label, Numbers... numbers) {
  current_case = label;
  ((current_case += " " + std::to_string(numbers)), ...);
}

inline void that(bool holds, const std::string& what, const char* file = __builtin_FILE(),
                 int line = __builtin_LINE()) {
  if (!holds) throw std::logic_error(std::string(file) + ":" + std::to_string(line) + ": " + what);
}

inline void cuda(cudaError_t status, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  that(status == cudaSuccess, cudaGetErrorName(status), file, line);
}

// Compares bits, so that -0.0 differs from +0.0 and a NaN cannot slip through. Items must have no padding.
template <class T>
void equal(const std::vector<T>& got, const std::vector<T>& wanted, const char* file = __builtin_FILE(),
           int line = __builtin_LINE()) {
  that(got.size() == wanted.size(), std::to_string(got.size()) + " items, not " + std::to_string(wanted.size()), file,
       line);
  if (got.empty() || std::memcmp(got.data(), wanted.data(), got.size() * sizeof(T)) == 0) return;
  std::size_t index = 0;
  // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the bits are meant.
  while (std::memcmp(&got[index], &wanted[index], sizeof(T)) == 0) ++index;
  that(false, "item " + std::to_string(index) + " of " + std::to_string(got.size()) + " differs", file, line);
}

template <class Action>
void throws(const std::string& words, Action action, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  std::string message = "no error";
  try {
    action();
  } catch (const corank::error& error) {
    message = error.what();
  }
  that(message.find(words) != std::string::npos, "expected '" + words + "', got: " + message, file, line);
}

inline bool passes(const test& test) {
  current_case.clear();
  generator.seed();
  try {
    test.run();
    cuda(cudaDeviceSynchronize());
    std::printf("ok      %s\n", test.name.c_str());
    return true;
  } catch (const std::exception& failure) {
    std::printf("FAILED  %s [%s]\n        %s\n", test.name.c_str(), current_case.c_str(), failure.what());
    return false;
  }
}

inline int run(int argc, char** argv, void (*after_failure)() = [] {}) {
  std::vector<std::string> names(argv + 1, argv + argc);
  const auto take_flag = [&](const char* flag) {
    const std::size_t before = names.size();
    names.erase(std::remove(names.begin(), names.end(), flag), names.end());
    return names.size() < before;
  };
  const bool huge = take_flag("--huge");
  const bool valid_only = take_flag("--valid-only");
  for (const std::string& name : names) {
    if (std::none_of(tests.begin(), tests.end(), [&](const test& test) { return test.name == name; })) {
      std::fprintf(stderr, "no test is named '%s'\n", name.c_str());
      return 2;
    }
  }
  int failures = 0;
  for (const test& test : tests) {
    const bool left_out = (test.category == kind::huge && !huge) || (test.category == kind::misuse && valid_only);
    const bool chosen = names.empty() ? !left_out : std::count(names.begin(), names.end(), test.name) > 0;
    if (chosen && !passes(test)) ++failures;
    std::fflush(stdout);
    if (failures > 0) after_failure();
  }
  return failures == 0 ? 0 : 1;
}

}  // namespace check

#define CHECK(...) check::that((__VA_ARGS__), #__VA_ARGS__)

#define CHECK_DEFINE_TEST(name, category)                                                    \
  static void name();                                                                        \
  [[maybe_unused]] const bool name##_added = check::add(#name, name, check::kind::category); \
  static void name()

#define TEST(name) CHECK_DEFINE_TEST(name, ordinary)
#define HUGE_TEST(name) CHECK_DEFINE_TEST(name, huge)
#define MISUSE_TEST(name) CHECK_DEFINE_TEST(name, misuse)
