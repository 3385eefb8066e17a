// What passes between the command and the processes of the program.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <variant>

#include "profile/results.h"
#include "support/launch_selection.h"
#include "support/mailbox.h"

namespace drywarp::profile {

struct Options {
  LaunchSelection launches;
  std::vector<std::string> ranges;  // of NVTX, outside which no launch is chosen
  bool awaits_start = false;        // by cudaProfilerStart
  bool ends_early = false;          // after the last chosen launch
  bool has_real_clocks = false;
  bool lists_ptx = false;
  std::vector<std::string> requirements;
  uint64_t max_launches = 10'000;

  void export_to_environment() const;
  static std::optional<Options> from_environment();
};

// The text is the symbol of a kernel, at its first launch.
using Message = std::variant<LaunchResult, UnlistedLaunches, std::vector<Span>, std::string, PtxListing>;

// Gives the bytes that it has sent.
size_t send(const Message& message);

struct Recording {
  std::vector<LaunchResult> launches;  // in the order of issue, one process after another
  std::vector<UnlistedLaunches> unlisted;
  std::vector<Span> spans;
  std::map<std::string, std::vector<PtxLine>> ptx;  // by symbol
  std::set<std::string> kernels;                    // the symbols of all that were launched, chosen or not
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
