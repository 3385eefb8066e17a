// What the program's process tells the command: launches, and the spans of the timeline.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "profile/counters.h"

namespace drywarp::profile {

struct SourceLine {
  std::string file;
  uint32_t line = 0;

  friend auto operator<=>(const SourceLine&, const SourceLine&) = default;
};

// What makes a request.
enum class Path : uint8_t {
  plain,
  matrix,   // ldmatrix, stmatrix and wmma, whose rows start at multiples of 16 bytes
  copy,     // cp.async
  texture,  // or a surface
  bulk,
  operand,  // the tensor cores themselves
  spill,
};

// The addresses of one request.
struct Sample {
  Traffic kind = Traffic::global_load;
  Path path = Path::plain;
  uint32_t width = 0;  // in bytes a lane
  uint32_t lanes = 0;
  uint32_t units = 0;
  uint32_t least_units = 0;
  std::array<uint64_t, 32> offsets{};  // from the start of the lowest line of 128 bytes
  bool is_in_loop = false;
  bool follows_data = false;  // its addresses depend on what was loaded
};

// The index of the user's own line in a chain of a line and its calls: the first that is in the outermost one's file,
// or outside the folders in which libraries keep their headers.
size_t own_line_in(std::span<const SourceLine> chain);

// A line as one chain of calls has inlined it. It has no file where the program has no line information.
struct Place {
  SourceLine source;
  std::vector<SourceLine> inlined_at;  // the innermost call first
  Counters counters;
  uint64_t line_threads = 0;    // distinct ones, through any chain of calls
  std::vector<Sample> samples;  // the most wasteful request of each kind
  SourceLine within;            // once a library's lines are rolled up into it: the costliest of those
};

enum class Resource : uint8_t {
  launch,
  blocks,
  latency,
  issue,
  tensor,
  texture,
  l1,
  shared,
  constant,
  l2,
  dram,
  atomics,
  link,
};
inline constexpr std::array<std::string_view, 13> resource_names{
    "launch", "block rate", "latency", "issue", "tensor cores", "textures", "L1",
    "shared", "constant",   "L2",      "DRAM",  "atomics",      "host link"};
inline constexpr size_t resource_count = resource_names.size();

struct Occupancy {
  uint32_t registers = 0;
  uint32_t static_shared = 0;
  uint32_t dynamic_shared = 0;
  uint32_t spilled_bytes = 0;
  uint32_t max_warps = 0;
  // Blocks on one multiprocessor: what fits, and what each limit alone would allow.
  uint32_t blocks = 0;
  uint32_t by_warps = 0;
  uint32_t by_registers = 0;
  uint32_t by_shared = 0;
  uint32_t by_blocks = 0;
  std::vector<uint32_t> blocks_by_size;  // for blocks of 1, 2, ... warps
};

struct Timing {
  double nanoseconds = 0;
  std::array<double, resource_count> bounds{};  // the time that each resource alone would take
  Resource bottleneck = Resource::launch;
  double active_warps = 0;  // on a busy multiprocessor
  double waves = 0;
  double share_of_card = 0;  // the part of the card that other launches cannot use meanwhile
  // Of the card.
  double gigahertz = 0;
  double dram_gb_per_s = 0;
  uint32_t multiprocessors = 0;
};

struct LaunchResult {
  int process = 0;
  std::string program;
  uint64_t id = 0;  // in the order of issue, within the process
  std::string kernel;
  std::string symbol;
  uint32_t device = 0;
  std::array<uint32_t, 3> grid{};
  std::array<uint32_t, 3> block{};
  bool failed = false;
  std::vector<std::string> caveats;
  Counters counters;
  Occupancy occupancy;
  Timing timing;
  std::vector<Place> places;           // in the order of their lines
  std::vector<uint64_t> segment_runs;  // where the PTX is wanted

  uint64_t blocks() const { return uint64_t{grid[0]} * grid[1] * grid[2]; }
  uint32_t block_threads() const { return block[0] * block[1] * block[2]; }
  uint32_t block_warps() const { return (block_threads() + 31) / 32; }
};

struct PtxLine {
  SourceLine source;  // the user's own
  uint32_t segment = 0;
  std::string text;
};

struct PtxListing {
  std::string symbol;
  std::vector<PtxLine> lines;
};

// The launches of one kernel that came after the list was full.
struct UnlistedLaunches {
  std::string kernel;
  uint64_t count = 0;
  double nanoseconds = 0;
};

enum class SpanKind : uint8_t {
  kernel,
  copy_in,
  copy_out,
  copy_between,
  copy_within,
  fill,
  host_function,
  library,
  range
};
inline constexpr std::array<std::string_view, 9> span_kind_names{"kernel",        "copy to device", "copy to host",
                                                                 "copy to peer",  "copy on device", "memset",
                                                                 "host function", "library call",   "NVTX range"};

// The stream of work that comes from a graph or from a kernel. Others are numbered in the order of first use, with 0
// for the legacy stream.
inline constexpr int no_stream = -1;
inline constexpr int stream_of_ranges = -2;

struct Span {
  int process = 0;
  SpanKind activity = SpanKind::kernel;
  std::string kernel;  // or a library's function, or a range's name
  uint64_t launch = 0;
  uint64_t bytes = 0;
  uint32_t device = 0;
  int stream = no_stream;
  double start = 0;  // in nanoseconds
  double end = 0;
};

}  // namespace drywarp::profile
