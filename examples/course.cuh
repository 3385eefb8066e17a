// What the course's programs share: inputs, and a ladder whose rungs are timed and checked. See docs/course.md.
#pragma once

#include "corank_example.cuh"

// Small whole numbers, whose sums are exact in any order.
template <class T>
std::vector<T> small_numbers(int count, unsigned seed = 1) {
  std::vector<T> items(count);
  for (T& item : items) item = T((seed = seed * 1664525 + 1013904223) >> 28);
  return items;
}

template <class T, class Formula>
std::vector<T> tabulate(int count, Formula formula) {
  std::vector<T> items(count);
  for (int i = 0; i < count; ++i) items[i] = formula(i);
  return items;
}

class ladder {
 public:
  ladder() {
    check(cudaEventCreate(&start_));
    check(cudaEventCreate(&stop_));
  }
  ladder(const ladder&) = delete;
  ladder& operator=(const ladder&) = delete;
  ~ladder() {
    cudaEventDestroy(start_);
    cudaEventDestroy(stop_);
  }

  // Times `work` with events, and then asks `is_right`.
  template <class Work, class Test>
  void rung(const char* name, Work work, Test is_right) {
    check(cudaEventRecord(start_));
    work();
    check(cudaGetLastError());
    check(cudaEventRecord(stop_));
    check(cudaEventSynchronize(stop_));
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start_, stop_));
    const bool right = is_right();
    std::printf("%-36s %9.1f us   %s\n", name, 1000 * milliseconds, right ? "ok" : "WRONG");
    all_right_ = all_right_ && right;
  }

  // For work that is given a zeroed array on the device, and must leave `expected` in it.
  template <class T, class Work>
  void rung(const char* name, const std::vector<T>& expected, Work work) {
    const device_array<T> out{std::vector<T>(expected.size())};
    rung(name, [&] { work(out.begin()); }, [&] { return out.to_host() == expected; });
  }

  bool all_right() const { return all_right_; }

 private:
  cudaEvent_t start_ = nullptr;
  cudaEvent_t stop_ = nullptr;
  bool all_right_ = true;
};

// A lesson works on side * side items. The side is the program's one argument.
inline int run_lesson(int argc, char** argv, void (*lesson)(ladder&, int side)) {
  char* rest = nullptr;
  const long side = argc == 2 ? std::strtol(argv[1], &rest, 10) : 2048;
  if (argc > 2 || (rest != nullptr && *rest != '\0') || side < 256 || side > 8192 || (side & (side - 1)) != 0) {
    std::fprintf(stderr, "usage: %s [SIDE]\nSIDE is a power of two from 256 to 8192, by default 2048\n", argv[0]);
    return 2;
  }
  setenv("CUDA_MODULE_LOADING", "EAGER", 0);  // Or a card would load each kernel within its timed launch.
  try {
    ladder rungs;
    lesson(rungs, int(side));
    return rungs.all_right() ? EXIT_SUCCESS : EXIT_FAILURE;
  } catch (const std::exception& problem) {
    std::fprintf(stderr, "error: %s\n", problem.what());
    return EXIT_FAILURE;
  }
}
