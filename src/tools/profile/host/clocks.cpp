// Wraps the C library's clocks, which the recorder sets back by the time that the virtual GPU takes beyond a card's.
// Deadlines are moved by as much, so a wait lasts as long as the program means it to.
#include "host_link.h"

#include <dlfcn.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>

#define DRYWARP_EXPORT extern "C" [[gnu::visibility("default")]]

constinit drywarp::profile::HostLink drywarp_host_link;

namespace {

// The C library's headers are left out, since the wrappers would have to repeat their attributes.
struct Time {
  int64_t seconds;
  int64_t fraction;
};
struct Timer {
  Time interval;
  Time first;
};
constexpr int64_t second = 1'000'000'000;
constexpr int monotonic = 1, absolute = 1;
constexpr unsigned wall_clocks = 0b1000'1111'0011;  // by their ids: all but those of CPU time and of alarms

auto& shared = drywarp_host_link;

// It takes no lock, since a signal's handler may read the clock.
template <auto wrapper>
auto next(const char* name, const char* version = nullptr) {
  static constinit std::atomic<void*> found = nullptr;
  if (found == nullptr) found = version != nullptr ? dlvsym(RTLD_NEXT, name, version) : dlsym(RTLD_NEXT, name);
  return reinterpret_cast<decltype(wrapper)>(found.load());
}

int read_real(int clock, Time* time) { return next<read_real>("clock_gettime")(clock, time); }

int64_t real_now() {
  Time time{};
  read_real(monotonic, &time);
  return time.seconds * second + time.fraction;
}

Time moved(Time time, int64_t by) {
  const bool is_valid = time.fraction >= 0 && time.fraction < second && time.seconds > 0;
  if (!is_valid || time.seconds > INT64_MAX / second) return time;
  const int64_t fraction = time.fraction + by % second + second;
  return {time.seconds + by / second - 1 + fraction / second, fraction % second};
}

bool is_programs(const void* caller) {
  return shared.own_end != 0 &&
         reinterpret_cast<uintptr_t>(caller) - shared.own_start >= shared.own_end - shared.own_start;
}
#define CALLER __builtin_return_address(0)

// Gives the program's time, which never goes back.
int64_t reach(int64_t time) {
  int64_t latest = shared.latest;
  while (latest < time && !shared.latest.compare_exchange_weak(latest, time)) {
  }
  return std::max(latest, time);
}

int read_clock(int clock, Time* time, const void* caller) {
  const int status = read_real(clock, time);
  if (status != 0 || unsigned(clock) > 11 || (wall_clocks >> clock & 1) == 0 || !is_programs(caller)) return status;
  const int64_t real = clock == monotonic ? time->seconds * second + time->fraction : real_now();
  *time = moved(*time, reach(real - shared.lag) - real);
  return 0;
}

// A sleep, or a wait with a deadline.
class Pause {
 public:
  explicit Pause(const void* caller) : applies_(is_programs(caller)), start_(applies_ ? real_now() : 0) {}

  const Time* real(const Time* deadline) {
    return deadline == nullptr || !applies_ ? deadline : &(deadline_ = moved(*deadline, lag_));
  }

  // If it has lasted its time, that has passed for the program too, whatever other threads have waited for meanwhile.
  template <class Result>
  Result ended(Result result, bool has_expired) const {
    if (!applies_ || !has_expired) return result;
    const int64_t now = real_now();
    if (shared.lag > lag_) shared.lag = now - reach(now - lag_);
    if (shared.cpu_start != 0) shared.cpu_start += now - start_;
    return result;
  }

 private:
  bool applies_;
  int64_t start_;
  int64_t lag_ = shared.lag;
  Time deadline_{};
};

}  // namespace

DRYWARP_EXPORT int own_clock_gettime(int clock, Time* time) asm("clock_gettime");
int own_clock_gettime(int clock, Time* time) { return read_clock(clock, time, CALLER); }

// NOLINTBEGIN(bugprone-macro-parentheses)
#define WRAPPER(Result, name, parameters)                 \
  DRYWARP_EXPORT Result own_##name parameters asm(#name); \
  Result own_##name parameters

WRAPPER(int, gettimeofday, (Time * time, void* zone)) {
  const int status = next<own_gettimeofday>("gettimeofday")(time, zone);
  if (status != 0 || time == nullptr || !is_programs(CALLER)) return status;
  read_clock(0, time, CALLER);
  time->fraction /= 1000;
  return 0;
}

WRAPPER(int, timespec_get, (Time * time, int base)) { return base == 1 && read_clock(0, time, CALLER) == 0 ? base : 0; }

WRAPPER(int64_t, time, (int64_t* seconds)) {
  Time time{};
  read_clock(0, &time, CALLER);
  return seconds != nullptr ? *seconds = time.seconds : time.seconds;
}

// A card's host spins while it waits, so its CPU time is all the time in which it does not sleep.
WRAPPER(int64_t, clock, ()) {
  if (shared.cpu_start == 0 || !is_programs(CALLER)) return next<own_clock>("clock")();
  return (reach(real_now() - shared.lag) - shared.cpu_start) / 1000;
}

#define PAUSE(name, version, parameters, arguments, expiry)        \
  WRAPPER(int, name, parameters) {                                 \
    Pause pause(CALLER);                                           \
    const int result = next<own_##name>(#name, version) arguments; \
    return pause.ended(result, expiry);                            \
  }
#define PAUSE_AT(name, version, expiry) \
  PAUSE(name, version, (void* object, const Time* deadline), (object, pause.real(deadline)), expiry)
#define PAUSE_BY_CLOCK(name, expiry) \
  PAUSE(name, nullptr, (void* object, int clock, const Time* deadline), (object, clock, pause.real(deadline)), expiry)
#define PAUSE_WITH(name, version)                                                                                \
  PAUSE(name, version, (void* object, void* other, const Time* deadline), (object, other, pause.real(deadline)), \
        result == ETIMEDOUT)
#define PAUSE_BY_CLOCK_WITH(name)                                                    \
  PAUSE(name, nullptr, (void* object, void* other, int clock, const Time* deadline), \
        (object, other, clock, pause.real(deadline)), result == ETIMEDOUT)
// NOLINTEND(bugprone-macro-parentheses)

PAUSE(sleep, nullptr, (unsigned seconds), (seconds), true)
PAUSE(usleep, nullptr, (unsigned microseconds), (microseconds), true)
PAUSE(nanosleep, nullptr, (const Time* length, Time* left), (length, left), true)
PAUSE(clock_nanosleep, nullptr, (int clock, int flags, const Time* time, Time* left),
      (clock, flags, (flags & absolute) != 0 ? pause.real(time) : time, left), true)
PAUSE_AT(pthread_mutex_timedlock, nullptr, result == ETIMEDOUT)
PAUSE_AT(pthread_rwlock_timedrdlock, nullptr, result == ETIMEDOUT)
PAUSE_AT(pthread_rwlock_timedwrlock, nullptr, result == ETIMEDOUT)
PAUSE_AT(sem_timedwait, nullptr, result != 0)
PAUSE_BY_CLOCK(pthread_mutex_clocklock, result == ETIMEDOUT)
PAUSE_BY_CLOCK(pthread_rwlock_clockrdlock, result == ETIMEDOUT)
PAUSE_BY_CLOCK(pthread_rwlock_clockwrlock, result == ETIMEDOUT)
PAUSE_BY_CLOCK(sem_clockwait, result != 0)
PAUSE_WITH(pthread_cond_timedwait, "GLIBC_2.3.2")
PAUSE_WITH(pthread_timedjoin_np, nullptr)
PAUSE_BY_CLOCK_WITH(pthread_cond_clockwait)
PAUSE_BY_CLOCK_WITH(pthread_clockjoin_np)

WRAPPER(int, timerfd_settime, (int file, int flags, const Timer* timer, Timer* old)) {
  Pause pause(CALLER);
  Timer real{};
  if ((flags & absolute) != 0 && timer != nullptr) timer = &(real = {timer->interval, *pause.real(&timer->first)});
  return next<own_timerfd_settime>("timerfd_settime")(file, flags, timer, old);
}

// The waits of std::future and of Rust. The six arguments of any call are in registers or on the caller's stack.
WRAPPER(long, syscall,
        (long number, long first, long operation, long third, const Time* fourth, long fifth, long sixth)) {
  const auto call = next<own_syscall>("syscall");
  if (number != SYS_futex || (int(operation) & FUTEX_CMD_MASK) != FUTEX_WAIT_BITSET || fourth == nullptr)
    return call(number, first, operation, third, fourth, fifth, sixth);
  Pause pause(CALLER);
  const long result = call(number, first, operation, third, pause.real(fourth), fifth, sixth);
  return pause.ended(result, result != 0 && errno == ETIMEDOUT);
}
