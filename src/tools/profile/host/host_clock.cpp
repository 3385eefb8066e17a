#include "profile/host/host_clock.h"

#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <ctime>

// The linker's marks round this library's code.
extern "C" [[gnu::visibility("hidden")]] const char own_first_byte[] asm("__ehdr_start");
extern "C" [[gnu::visibility("hidden")]] const char own_code_end[] asm("__etext");

namespace drywarp::profile {
namespace {

// The most that a call takes which neither issues work nor waits.
constexpr int64_t longest_plain_call = 2000;

int64_t real_nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

HostLink* find_host_link() { return static_cast<HostLink*>(dlsym(RTLD_DEFAULT, "drywarp_host_link")); }

HostClock::HostClock(HostLink& link) : link_(link) {
  link.cpu_start = real_nanoseconds() - std::clock() * (1'000'000'000 / CLOCKS_PER_SEC);
  link.own_start = reinterpret_cast<uintptr_t>(own_first_byte);
  link.own_end = reinterpret_cast<uintptr_t>(own_code_end);
}

int64_t HostClock::call_begins() {
  const int64_t now = real_nanoseconds();
  settled_ = std::max({settled_, link_.latest.load(), calls_++ == 0 ? now - link_.lag : 0});
  return now;
}

void HostClock::call_ends(int64_t began, double issuing, double waiting) {
  const int64_t now = real_nanoseconds();
  --calls_;
  settled_ += issuing > 0 ? int64_t(issuing) : std::min(now - began, longest_plain_call);
  if (issuing > 0) last_issue_ = settled_;
  settled_ = std::max({settled_, last_issue_ + int64_t(waiting), link_.latest.load()});
  link_.lag = now - settled_;
}

}  // namespace drywarp::profile
