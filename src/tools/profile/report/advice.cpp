#include "profile/report/advice.h"

#include <fmt/core.h>

#include "isa/state.h"
#include "profile/card.h"
#include "profile/report/words.h"

namespace drywarp::profile {
namespace {

// Below these, the waste is not worth a word.
constexpr double wasteful = 1.2;
constexpr double often = 0.25;

// How the active lanes of a request are laid out.
struct Layout {
  explicit Layout(const Sample& sample) {
    std::vector<unsigned> lanes;
    isa::for_each_lane(sample.lanes, [&](unsigned lane) { lanes.push_back(lane); });
    first_offset = sample.offsets[lanes[0]];
    if (lanes.size() < 2) return;
    const auto step = [&](size_t at) { return int64_t(sample.offsets[lanes[at]] - sample.offsets[lanes[at - 1]]); };
    stride = step(1);
    lane_step = lanes[1] - lanes[0];
    for (run = 2; run < lanes.size() && step(run) == stride;) ++run;
    is_regular = run == lanes.size();
    // A run of two is no pattern, unless it repeats.
    for (size_t at = 1; at < lanes.size(); ++at) has_rows = has_rows && (at % run == 0 || step(at) == stride);
    stride = std::abs(stride);
  }

  uint64_t first_offset = 0;
  int64_t stride = 0;  // between the first two
  unsigned lane_step = 1;
  size_t run = 1;  // lanes that keep to it
  bool is_regular = true;
  bool has_rows = true;  // all of that length
};

Advice explain_sectors(const Sample& sample, const LaunchResult& launch) {
  const Layout layout(sample);
  if (sample.path == Path::matrix) {
    return {"a fragment's rows are shorter than a sector",
            "bring whole rows of the tile into shared memory, and load the fragments from there"};
  }
  if (is_store(sample.kind) && launch.counters[Counter::tensor_flops] > 0) {
    return {"a warp holds only short pieces of each row of a product",
            "gather the tile in shared memory, and store it from there in whole rows"};
  }
  if (sample.follows_data) {
    return {"the addresses depend on loaded data, and lie apart",
            "sort or group the work so that neighbouring lanes look at neighbouring places, or keep the part that is "
            "used most in shared memory"};
  }
  const bool is_dense = layout.stride == sample.width;
  if (is_dense && layout.is_regular) {
    return {fmt::format("the warp's data starts {} into a sector", counted(layout.first_offset % sector_size, "byte")),
            "start each warp's data at a multiple of 32 bytes; cudaMallocPitch pads rows to that end"};
  }
  if (is_dense && layout.has_rows) {
    return {fmt::format("only {} lanes in a row have neighbouring addresses", layout.run),
            "make blocks wider in x, or rows longer, so that a run of lanes fills whole sectors"};
  }
  if (!layout.has_rows || layout.stride == 0) {
    return {"the lanes' addresses are scattered",
            "let neighbouring lanes work on neighbouring data, or load the block's share into shared memory first"};
  }
  if (layout.lane_step > 1) {
    return {fmt::format("only one lane in {} is active, and they are {} apart", layout.lane_step,
                        counted(layout.stride, "byte")),
            "give the work to neighbouring lanes, and give those neighbouring elements"};
  }
  const std::string finding = fmt::format("neighbouring lanes are {} apart", counted(layout.stride, "byte"));
  if (layout.stride >= line_size && (launch.block[1] > 1 || launch.grid[1] > 1)) {
    return {finding,
            "let threadIdx.x run along the rows; where the other access needs the columns, turn a tile round in "
            "shared memory"};
  }
  if (sample.is_in_loop) {
    return {finding,
            "let the lanes take neighbouring elements in each round: step by the block's size, or give a whole "
            "warp what one thread has now"};
  }
  return {finding,
          "give neighbouring lanes neighbouring elements: keep fields in arrays of their own, stride by the "
          "block's size, or use one wider access"};
}

Advice explain_banks(const Sample& sample) {
  const Layout layout(sample);
  if (sample.path == Path::matrix || sample.width == 16) {
    return {"the 16-byte pieces of eight lanes or rows share banks",
            "make the rows an odd multiple of 16 bytes, which keeps them aligned, or swizzle: store piece c of row r "
            "at c ^ (r % 8)"};
  }
  if (sample.follows_data)
    return {"the addresses depend on loaded data, and meet in banks",
            "keep several copies of the table, each for some lanes"};
  if (!layout.has_rows || layout.stride <= sample.width)
    return {"different words of the lanes lie in one bank", "lay the data out so that a warp's words differ modulo 32"};
  return {fmt::format("neighbouring lanes are {} apart, so they share banks", counted(layout.stride, "byte")),
          sample.width < 4 ? "make the stride an odd number of 4-byte words, for instance by padding each row with one"
                           : "make the stride an odd number of elements, for instance by padding each row with one"};
}

const Sample* worst_sample(const Line& line, Traffic kind) {
  const Sample* worst = nullptr;
  for (const Place& place : line.places) {
    for (const Sample& sample : place.samples) {
      if (sample.kind == kind &&
          (worst == nullptr || sample.units - sample.least_units > worst->units - worst->least_units))
        worst = &sample;
    }
  }
  return worst;
}

void advise_on_layout(const Line& line, Traffic kind, const LaunchResult& launch, std::vector<Advice>& advice) {
  const Requests& requests = line.counters[kind];
  const Sample* sample = worst_sample(line, kind);
  if (sample == nullptr || double(requests.units) < wasteful * double(requests.least_units)) return;
  // Those units choose their own order.
  if (sample->path == Path::texture || sample->path == Path::bulk) return;
  const Advice reason = is_shared(kind) ? explain_banks(*sample) : explain_sectors(*sample, launch);
  const auto each = [&](uint64_t units) { return double(units) / double(requests.count); };
  advice.push_back({fmt::format("{} {} a request where {} would do: {}{}", is_load(kind) ? "loads take" : "stores take",
                                counted(each(requests.units), is_shared(kind) ? "wavefront" : "sector"),
                                number(each(requests.least_units), 1),
                                sample->units > wasteful * each(requests.units) ? "at worst, " : "", reason.finding),
                    reason.cure});
}

void advise_on_atomics(const Counters& counters, const LaunchResult& launch, std::vector<Advice>& advice) {
  Requests global = counters[Traffic::global_atomic];
  global.add(counters[Traffic::global_reduction]);
  const Requests& shared = counters[Traffic::shared_atomic];
  const auto turns = [](const Requests& requests) { return double(requests.passes) / double(requests.count); };
  if (global.count != 0 && (turns(global) >= 2 || launch.timing.bottleneck == Resource::atomics)) {
    advice.push_back({turns(global) >= 2
                          ? fmt::format("{} lanes of a request take turns at one address", number(turns(global), 1))
                          : "the atomics of many warps queue for a few addresses",
                      "combine values within the warp or in shared memory first, and do one atomic for the block"});
  }
  if (shared.count != 0 && turns(shared) >= 4) {
    advice.push_back({fmt::format("{} lanes of a request take turns at one shared address", number(turns(shared), 1)),
                      "combine values with shuffles first, or keep several copies of the counters"});
  }
}

std::optional<Advice> advise_on_latency(const LaunchResult& launch, const Card& card) {
  const Occupancy& occupancy = launch.occupancy;
  if (launch.timing.waves < 0.5) {
    return Advice{
        fmt::format("{} cannot hide the latency: the card holds {} at once", counted(double(launch.blocks()), "block"),
                    number(occupancy.blocks * card.multiprocessors)),
        "spread the work over more blocks, or run other work beside it in another stream"};
  }
  if (launch.counters[Counter::tensor_flops] > 0) {
    return Advice{fmt::format("the tensor cores work for only {}% of the time",
                              number(100 * launch.timing.bounds[size_t(Resource::tensor)] / launch.timing.nanoseconds)),
                  "load the next tiles while these are multiplied, in more stages, and give each warp more products"};
  }
  if (theoretical_occupancy(launch) > 60) {
    return Advice{"warps mostly wait for results, and no resource is full",
                  "give each thread several independent loads, or wider ones; use fewer barriers"};
  }
  const std::string_view limit = occupancy_limit(occupancy);
  const std::string finding = fmt::format("too few warps to hide the latency: occupancy is {}%, limited by {}",
                                          number(theoretical_occupancy(launch)), limit);
  if (limit == "registers")
    return Advice{fmt::format("{} ({} a thread)", finding, occupancy.registers),
                  "ask for more blocks with __launch_bounds__(THREADS, BLOCKS)"};
  if (limit == "shared memory") {
    return Advice{
        fmt::format("{} ({} a block)", finding, counted(occupancy.static_shared + occupancy.dynamic_shared, "byte")),
        "use smaller tiles, or more threads for each"};
  }
  return Advice{finding, "choose another block size, such as 256 threads"};
}

std::optional<Advice> advise_on_bottleneck(const LaunchResult& launch, const Card& card) {
  const Counters& counters = launch.counters;
  switch (launch.timing.bottleneck) {
    case Resource::launch:
      return Advice{"the work takes less time than the launch", "do more in each launch, or join kernels"};
    case Resource::blocks:
      return Advice{fmt::format("blocks end faster than the card can start them, one every {} ns",
                                number(card.block_interval / card.gigahertz, 1)),
                    "use larger blocks, or give each thread more elements"};
    case Resource::latency: return advise_on_latency(launch, card);
    case Resource::link:
      return Advice{fmt::format("{} MB cross the link to the host", number(counters[Counter::link_bytes] / 1e6, 1)),
                    "copy the data to the device if it is used more than once"};
    case Resource::issue:
      if (card.fp64_interval < 8 * card.issue_interval || counters[Counter::double_flops] == 0) return std::nullopt;
      return Advice{fmt::format("this card is {} times slower in double precision",
                                number(card.fp64_interval / card.issue_interval)),
                    "use float where it is enough, and write constants as 1.0f"};
    default: return std::nullopt;
  }
}

}  // namespace

std::vector<Advice> advise(const Line& line, const LaunchResult& launch) {
  using enum Traffic;
  const Counters& counters = line.counters;
  std::vector<Advice> advice;
  for (const Traffic kind : {global_load, global_store, shared_load, shared_store})
    advise_on_layout(line, kind, launch, advice);
  advise_on_atomics(counters, launch, advice);
  if (const Requests& constant = counters[constant_load]; constant.count != 0 && constant.units >= 2 * constant.count) {
    advice.push_back({fmt::format("a request reads {} of constant memory, one after another",
                                  counted(double(constant.units) / double(constant.count), "address")),
                      "keep what the lanes index differently in shared memory, or read it with __ldg"});
  }
  if (const uint64_t local = counters[local_load].count + counters[local_store].count) {
    const Sample* sample = worst_sample(line, counters[local_load].count != 0 ? local_load : local_store);
    advice.push_back(
        {fmt::format("{} to local memory, which is as slow as global", counted(double(local), "request")),
         sample != nullptr && sample->path == Path::spill
             ? "registers are spilled here: allow more of them, or keep fewer values alive"
             : "an array stays in registers only if every index is known when it is compiled: unroll, or move "
               "it to shared memory"});
  }
  const double splits = counters[Counter::split_conditions], conditions = counters[Counter::conditions];
  const bool has_idle_lanes =
      launch.counters[Counter::enabled_thread_instructions] < 30 * launch.counters[Counter::instructions];
  if (splits > 0 && splits >= often * conditions && has_idle_lanes) {
    advice.push_back(
        {fmt::format("the warp's lanes disagree at {}% of the branches, and each side then runs with the other idle",
                     number(100 * splits / conditions)),
         "arrange the work so that all 32 lanes of a warp go the same way"});
  }
  return advice;
}

std::vector<Advice> advise(const LaunchResult& launch, const runtime::DeviceDescription& card) {
  std::vector<Advice> advice;
  if (std::optional<Advice> main = advise_on_bottleneck(launch, Card(card))) advice.push_back(std::move(*main));
  if (const uint32_t rest = launch.block_threads() % 32; rest != 0 && launch.blocks() > 1) {
    advice.push_back({fmt::format("a block of {} leaves {} lanes of its last warp idle",
                                  counted(launch.block_threads(), "thread"), 32 - rest),
                      "use a multiple of 32 threads"});
  }
  if (launch.occupancy.spilled_bytes != 0) {
    advice.push_back({fmt::format("each thread has {} of stack for spilled registers and calls",
                                  counted(launch.occupancy.spilled_bytes, "byte")),
                      "allow more registers, or keep fewer values alive"});
  }
  return advice;
}

}  // namespace drywarp::profile
