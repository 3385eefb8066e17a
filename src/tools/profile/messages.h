// What passes between the command and the processes of the program.
#pragma once

#include <optional>

#include "profile/results.h"
#include "support/mailbox.h"

namespace drywarp::profile {

struct Options {
  std::vector<std::string> kernels;
  std::vector<std::string> requirements;
  uint64_t max_launches = 10'000;

  void export_to_environment() const;
  static std::optional<Options> from_environment();
};

// Each gives the bytes that it has sent.
size_t send(const LaunchResult& launch);
size_t send(const UnlistedLaunches& launches);
size_t send(const std::vector<Span>& spans);

struct Recording {
  std::vector<LaunchResult> launches;  // in the order of issue, one process after another
  std::vector<UnlistedLaunches> unlisted;
  std::vector<Span> spans;
};

// Hears from every process that is started after its construction.
class Inbox {
 public:
  Inbox();
  Recording read() const;

 private:
  Mailbox mailbox_;
};

}  // namespace drywarp::profile
