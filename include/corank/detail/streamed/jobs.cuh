// The streamed merge and sort, for items of any type.
#pragma once

#include <utility>
#include <vector>

#include "pipeline.cuh"

namespace corank::detail {

// Shares are small enough that filling and draining the pipeline takes little of the time, and large enough that a
// piece is worth a copy of its own.
inline plan plan_merge(const pipeline& line, const ordering& order, const step& merge, count_t total, count_t ways,
                       std::size_t memory) {
  constexpr std::size_t mebibyte = 1 << 20;
  const std::size_t brief = total * order.pair_bytes() / line.devices().size() / 32;
  const std::size_t share_bytes = max(clamp(brief, 4 * mebibyte, 64 * mebibyte), ways * mebibyte);
  return line.fit(merge, total, ways, memory, static_cast<count_t>(ceil_div(share_bytes, order.pair_bytes())));
}

// One pass. Each share is cut from what the last one left, while earlier shares are under way.
inline void merge_once(const call& call, pipeline& line, const ordering& order, const step& merge,
                       std::vector<region> runs, const region& out, std::size_t memory) {
  const plan planned = plan_merge(line, order, merge, order.count_of(out), static_cast<count_t>(runs.size()), memory);
  team alone;
  cut_finder finder(call, order, alone, runs.size());
  line.run(planned, merge, [&](count_t index) {
    share_of_work share{runs, planned.split.of(out, index, order.item_bytes)};
    for (region& piece : share.pieces) piece.bytes = min(piece.bytes, share.out.bytes);
    const std::vector<count_t> cut = finder.find(share.pieces, {planned.split.length(index)});
    for (std::size_t run = 0; run < runs.size(); ++run) {
      const std::size_t taken = share.pieces[run].bytes = cut[run] * order.item_bytes;
      runs[run] = runs[run].part(taken, runs[run].bytes - taken);
    }
    return share;
  });
}

inline void merge_streamed(const call& call, const budget_settings& settings, const ordering& order, const step& merge,
                           const std::vector<region>& runs, const region& out) {
  pipeline line(call, settings, order);
  if (out.bytes == 0) return;
  line.expect_passes(1, out);
  merge_once(call, line, order, merge, runs, out, line.budget());
}

// Sorts equal shares into runs, and merges those. `out` is `in`, or apart from it.
class streamed_sorter {
 public:
  streamed_sorter(const call& call, const budget_settings& settings, const ordering& order, const step& sort,
                  const step& merge)
      : call_(call), settings_(settings), order_(order), sort_(sort), merge_(merge), line_(call, settings, order) {}

  void run(const region& in, const region& out) {
    if (in.bytes == 0) return;
    const plan planned = line_.fit(sort_, order_.count_of(in), 1, line_.budget());
    if (planned.split.shares == 1) {
      line_.expect_passes(1, in);
      make_runs(planned, in, {out});
    } else if (!sort_on_devices(in, out)) {
      sort_through_spill(planned, in, out);
    }
  }

 private:
  void make_runs(const plan& planned, const region& in, const std::vector<region>& runs) {
    line_.run(planned, sort_, [&](count_t share) {
      return share_of_work{{planned.split.of(in, share, order_.item_bytes)}, runs[share]};
    });
  }

  // Where the runs fit in three quarters of the budget, they stay where they were sorted, and the merge fetches its
  // pieces from device to device. Each item then crosses the host's bus only once each way.
  bool sort_on_devices(const region& in, const region& out) {
    const std::vector<int>& devices = line_.devices();
    const std::size_t working = line_.budget() / 4;
    if (in.all_bytes() / devices.size() > 3 * working) return false;
    const plan planned = line_.fit(sort_, order_.count_of(in), 1, working);
    const equal_shares split = planned.split;
    const std::size_t run_bytes = round_up(split.length(0) * order_.pair_bytes(), order_.alignment());
    const std::size_t store_bytes = ceil_div(split.shares, static_cast<count_t>(devices.size())) * run_bytes;
    if (store_bytes > 3 * working || planned.device_bytes() > working ||
        plan_merge(line_, order_, merge_, split.total, split.shares, working).device_bytes() > working) {
      return false;
    }
    std::vector<region> runs;
    for (count_t share = 0; share < split.shares; ++share) {
      const std::size_t owner = share % devices.size();
      if (owner == stores_.size()) stores_.push_back(allocate_on_device(call_, devices[owner], store_bytes));
      runs.push_back(order_.packed(stores_[owner].get() + share / devices.size() * run_bytes, split.length(share),
                                   devices[owner]));
    }
    line_.expect_passes(2, in);
    make_runs(planned, in, runs);
    merge_once(call_, line_, order_, merge_, runs, out, working);
    return true;
  }

  // A merge of k runs cuts each share into k pieces. Where those would be tiny, it is quicker to make more passes.
  void sort_through_spill(const plan& planned, const region& in, const region& out) {
    constexpr count_t least_ways = 64;
    constexpr std::size_t least_piece_bytes = 256 << 10;
    const equal_shares split = planned.split;
    const count_t ways = max(static_cast<count_t>(planned.buffer_bytes / least_piece_bytes), least_ways);
    line_.require_within_budget(planned);
    line_.require_within_budget(
        plan_merge(line_, order_, merge_, split.total, min(ways, split.shares), line_.budget()));
    int passes = 0;
    for (count_t runs = split.shares; runs > 1; runs = ceil_div(runs, ways)) ++passes;
    line_.expect_passes(1 + passes, in);

    // The passes alternate between the two, and must end in the caller's.
    region from = spill(in, out);
    region to = out;
    if (passes % 2 == 0) std::swap(from, to);
    std::vector<region> runs(split.shares);
    for (count_t share = 0; share < split.shares; ++share) runs[share] = split.of(from, share, order_.item_bytes);
    make_runs(planned, in, runs);
    for (; runs.size() > 1; std::swap(from, to)) {
      const equal_shares groups{static_cast<count_t>(runs.size()), ceil_div(static_cast<count_t>(runs.size()), ways)};
      std::vector<region> longer;
      for (count_t group = 0; group < groups.shares; ++group) {
        const std::vector<region> merged(runs.begin() + groups.begin(group), runs.begin() + groups.begin(group + 1));
        longer.push_back(to.part(merged.front().first - from.first, total_bytes(merged)));
        merge_once(call_, line_, order_, merge_, merged, longer.back(), line_.budget());
      }
      runs = std::move(longer);
    }
  }

  region spill(const region& in, const region& out) {
    if (!settings_.spill) {
      heap_ = allocate_pageable(call_, in.all_bytes());
      return order_.packed(heap_.get(), order_.count_of(in), region::pageable);
    }
    auto* const memory = static_cast<std::byte*>(settings_.spill(in.all_bytes()));
    const auto bytes = static_cast<count_t>(in.all_bytes());
    call_.require_array("the spill memory", memory, bytes);
    if (reinterpret_cast<std::uintptr_t>(memory) % order_.alignment() != 0) {
      call_.reject("the spill memory is not aligned for the items' type");
    }
    for (const region& other : {in, out, in.values(), out.values()}) {
      call_.require_apart(memory, bytes, other.first, static_cast<count_t>(other.bytes));
    }
    return order_.packed(memory, order_.count_of(in), locate(call_, memory, bytes).home);
  }

  const call& call_;
  const budget_settings& settings_;
  const ordering& order_;
  const step& sort_;
  const step& merge_;
  pageable_memory heap_;
  std::vector<device_memory> stores_;
  pipeline line_;  // Last, so that its streams are drained before the runs' memory goes.
};

}  // namespace corank::detail
