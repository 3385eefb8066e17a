// A small harness for programs that pass both on a card and on the virtual GPU.
#pragma once

#include <unistd.h>

#include <cstdio>
#include <string>
#include <vector>

// Each case runs in a process of its own, so it starts with a fresh context and may ruin it.
#define CASE(name)                                        \
  static void name();                                     \
  static const bool name##_added = add_case(#name, name); \
  static void name()

#define CHECK(condition) expect_equal(static_cast<bool>(condition), true, #condition, __FILE__, __LINE__)
#define CHECK_EQUAL(actual, expected) expect_equal(actual, expected, #actual, __FILE__, __LINE__)
#define FAILS(call, code) expect_status(call, code, #call, __FILE__, __LINE__)
#define OK(call) expect_status(call, cudaSuccess, #call, __FILE__, __LINE__)

bool add_case(const char* name, void (*body)());
void report_mismatch(const std::string& actual, const std::string& expected, const char* what, const char* file,
                     int line);
// Also clears the last error.
void expect_status(cudaError_t actual, cudaError_t expected, const char* what, const char* file, int line);

inline std::string to_text(const std::string& text) { return '"' + text + '"'; }
inline std::string to_text(const char* text) { return to_text(std::string(text)); }
inline std::string to_text(const void* pointer) { return std::to_string(reinterpret_cast<size_t>(pointer)); }
inline std::string to_text(long long number) { return std::to_string(number); }

template <class Actual, class Expected>
void expect_equal(const Actual& actual, const Expected& expected, const char* what, const char* file, int line) {
  if (to_text(actual) != to_text(expected)) report_mismatch(to_text(actual), to_text(expected), what, file, line);
}

// Cases do not free what they make: their process ends with them.

template <class Item = int>
Item* device_array(size_t count = 1) {
  Item* items = nullptr;
  OK(cudaMalloc(&items, count * sizeof(Item)));
  OK(cudaMemset(items, 0, count * sizeof(Item)));
  OK(cudaDeviceSynchronize());
  return items;
}

template <class Item = int>
Item* pinned_array(size_t count = 1) {
  Item* items = nullptr;
  OK(cudaMallocHost(&items, count * sizeof(Item)));
  for (size_t index = 0; index < count; ++index) items[index] = Item();
  return items;
}

template <class Item>
Item fetch(const Item* item) {
  Item value{};
  OK(cudaMemcpy(&value, item, sizeof value, cudaMemcpyDefault));
  return value;
}

// The error of the latest launch, or else of running it.
inline cudaError_t finish() {
  const cudaError_t launched = cudaGetLastError();
  return launched != cudaSuccess ? launched : cudaDeviceSynchronize();
}

cudaStream_t new_stream(unsigned flags = cudaStreamDefault);
cudaEvent_t new_event(unsigned flags = cudaEventDefault);

// Launches a kernel that makes `*number` ten times as large and adds `digit`, so that the result spells the order.
void append_digit(int* number, int digit, cudaStream_t stream = cudaStreamLegacy);

// Holds up a stream with a kernel that spins on pinned memory.
class Gate {
 public:
  explicit Gate(cudaStream_t stream);
  void open() { *flag_ = 1; }

 private:
  volatile int* flag_;
};

// Collects what is written to a standard stream while it lives.
class Captured {
 public:
  explicit Captured(std::FILE* stream);
  ~Captured();
  std::string text() const;

 private:
  std::FILE* stream_;
  std::FILE* file_;
  int original_;
};
