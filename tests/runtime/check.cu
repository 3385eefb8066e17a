// Runs the cases named on the command line, or all of them; --list names them.
#include "check.cuh"

#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <map>

namespace {

std::map<std::string, void (*)()>& cases() {
  static std::map<std::string, void (*)()> all;
  return all;
}

std::atomic<int> mismatches{0};
std::FILE* const log_file = fdopen(dup(STDERR_FILENO), "w");  // stays put while a case captures stderr

bool passes(const std::string& name) {
  constexpr unsigned time_limit_in_seconds = 120;
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(time_limit_in_seconds);
    cases().at(name)();
    std::exit(mismatches == 0 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  if (status != 0) std::fprintf(log_file, "FAILED %s (wait status %d)\n", name.c_str(), status);
  return status == 0;
}

__global__ void append(int* number, int digit) { *number = *number * 10 + digit; }

__global__ void spin_until_set(const volatile int* flag) {
  while (*flag == 0) {
  }
}

}  // namespace

bool add_case(const char* name, void (*body)()) { return cases().emplace(name, body).second; }

void report_mismatch(const std::string& actual, const std::string& expected, const char* what, const char* file,
                     int line) {
  std::fprintf(log_file, "%s:%d: %s is %s, expected %s\n", file, line, what, actual.c_str(), expected.c_str());
  std::fflush(log_file);
  ++mismatches;
}

void expect_status(cudaError_t actual, cudaError_t expected, const char* what, const char* file, int line) {
  if (actual != expected) report_mismatch(cudaGetErrorName(actual), cudaGetErrorName(expected), what, file, line);
  cudaGetLastError();
}

cudaStream_t new_stream(unsigned flags) {
  cudaStream_t stream = nullptr;
  OK(cudaStreamCreateWithFlags(&stream, flags));
  return stream;
}

cudaEvent_t new_event(unsigned flags) {
  cudaEvent_t event = nullptr;
  OK(cudaEventCreateWithFlags(&event, flags));
  return event;
}

void append_digit(int* number, int digit, cudaStream_t stream) { append<<<1, 1, 0, stream>>>(number, digit); }

Gate::Gate(cudaStream_t stream) : flag_(pinned_array()) {
  // A card loads a kernel at its first use, and may wait for all running kernels to do so.
  cudaFuncAttributes attributes;
  OK(cudaFuncGetAttributes(&attributes, append));
  spin_until_set<<<1, 1, 0, stream>>>(flag_);
  OK(cudaGetLastError());
}

Captured::Captured(std::FILE* stream) : stream_(stream), file_(std::tmpfile()), original_(dup(fileno(stream))) {
  std::fflush(stream_);
  dup2(fileno(file_), fileno(stream_));
}

Captured::~Captured() {
  std::fflush(stream_);
  dup2(original_, fileno(stream_));
  close(original_);
  std::fclose(file_);
}

std::string Captured::text() const {
  std::fflush(stream_);
  std::string text(lseek(fileno(file_), 0, SEEK_END), '\0');
  text.resize(std::max<ssize_t>(pread(fileno(file_), text.data(), text.size(), 0), 0));
  return text;
}

int main(int count, char** words) {
  std::vector<std::string> names(words + 1, words + count);
  const bool listing = names == std::vector<std::string>{"--list"};
  if (names.empty() || listing) {
    names.clear();
    for (const auto& entry : cases()) names.push_back(entry.first);
  }
  size_t failed = 0;
  for (const std::string& name : names) {
    if (listing) {
      std::puts(name.c_str());
    } else if (!passes(name)) {
      ++failed;
    }
  }
  return failed == 0 ? 0 : 1;
}
