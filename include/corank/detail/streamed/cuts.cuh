// The co-rank search among any number of sorted runs, which may lie on the host, on devices or with other processes.
//
// Each run has a window in which its cut must lie. In a round every run offers the middle item of its window, the
// median of these, weighted by the windows' widths, becomes the pivot, and every run counts its items before the pivot.
// The sum tells on which side of the cut the pivot lies, which rules out at least a quarter of all the windows' items,
// and usually half. Equivalent items are ordered by their runs, so cuts are exact and stable whatever the keys.
#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include "probes.cuh"

namespace corank::detail {

// The processes that search together, each with equally many runs and one cut to find. This one is a process alone.
class team {
 public:
  virtual ~team() = default;

  virtual int size() const { return 1; }
  virtual int member() const { return 0; }
  // Member m gets the m-th block of everybody's `from`.
  virtual void all_to_all(const void* from, void* to, std::size_t block_bytes) { std::memcpy(to, from, block_bytes); }
  virtual void all_gather(const void* from, void* to, std::size_t block_bytes) { std::memcpy(to, from, block_bytes); }
  virtual void sum(std::vector<count_t>&) {}
};

// Items, each with a label, in a form that can be sent.
class candidates {
 public:
  struct label {
    count_t weight;
    count_t run;  // Among all the team's, in the order that decides ties.
  };

  candidates(const call& call, const ordering& order, std::size_t count)
      : label_offset_(round_up(order.item_bytes, alignof(label))),
        stride_(round_up(label_offset_ + sizeof(label), order.item_alignment)),
        memory_(allocate_pageable(call, count * stride_)) {
    std::memset(memory_.get(), 0, count * stride_);
  }

  std::size_t stride() const { return stride_; }
  std::byte* item(std::size_t index) const { return memory_.get() + index * stride_; }
  label& operator[](std::size_t index) const { return *reinterpret_cast<label*>(item(index) + label_offset_); }

 private:
  std::size_t label_offset_;
  std::size_t stride_;
  pageable_memory memory_;
};

class cut_finder {
 public:
  cut_finder(const call& call, const ordering& order, team& members, std::size_t runs)
      : order_(order),
        team_(members),
        prober_(call, order),
        cuts_(members.size()),
        runs_(runs),
        offered_(call, order, cuts_ * runs),
        received_(call, order, cuts_ * runs),
        pivots_(call, order, cuts_) {}

  // `ranks` has one rank for each member, and is the same for all. Element [c * runs + r] of the result says how many
  // items of this member's run r are among the first ranks[c] of the merge. Ties go to the lower run, and then to the
  // lower member. Even in unsorted runs the parts of a cut lie inside them, and sum to its rank.
  std::vector<count_t> find(const std::vector<region>& runs, const std::vector<count_t>& ranks) {
    open_windows(runs);
    for (rounds_ = 0; settle(ranks); ++rounds_) {
      offer_middles(runs);
      elect_pivots();
      narrow(runs, ranks);
    }
    std::vector<count_t> cuts;
    cuts.reserve(windows_.size());
    for (const window& found : windows_) cuts.push_back(found.low);
    return cuts;
  }

  int rounds() const { return rounds_; }

 private:
  struct window {
    count_t width() const { return high - low; }
    count_t middle() const { return low + width() / 2; }

    count_t low;
    count_t high;
  };

  count_t name_of(std::size_t run) const { return static_cast<count_t>(run * cuts_ + team_.member()); }

  void open_windows(const std::vector<region>& runs) {
    std::vector<count_t> total{static_cast<count_t>(total_bytes(runs) / order_.item_bytes)};
    team_.sum(total);
    sums_.assign(cuts_, {0, total[0]});
    windows_.clear();
    for (std::size_t at = 0; at < cuts_ * runs_; ++at) windows_.push_back({0, order_.count_of(runs[at % runs_])});
  }

  // Closes the windows of the cuts that are found, and says whether any other is left.
  bool settle(const std::vector<count_t>& ranks) {
    const auto close = [&](window& own, std::size_t cut) {
      if (sums_[cut].low == ranks[cut]) own.high = own.low;
      if (sums_[cut].high == ranks[cut]) own.low = own.high;
    };
    for (std::size_t at = 0; at < windows_.size(); ++at) close(windows_[at], at / runs_);
    for (std::size_t cut = 0; cut < cuts_; ++cut) close(sums_[cut], cut);
    return std::any_of(sums_.begin(), sums_.end(), [](const window& sum) { return sum.width() > 0; });
  }

  void ask(question asked, const region& run, count_t first, count_t count, std::byte* key) {
    probes_.push_back({asked, run.home, run.first + first * order_.item_bytes, count, key});
  }

  void offer_middles(const std::vector<region>& runs) {
    probes_.clear();
    for (std::size_t at = 0; at < windows_.size(); ++at) {
      const window& own = windows_[at];
      offered_[at] = {own.width(), name_of(at % runs_)};
      if (own.width() > 0) ask(question::read_item, runs[at % runs_], own.middle(), 1, offered_.item(at));
    }
    prober_.answer(probes_);
    team_.all_to_all(offered_.item(0), received_.item(0), runs_ * offered_.stride());
  }

  // Each member elects the pivot of its own cut.
  void elect_pivots() {
    std::vector<std::size_t> ballot;
    for (std::size_t name = 0; name < windows_.size(); ++name) {
      const std::size_t at = name % cuts_ * runs_ + name / cuts_;
      if (received_[at].weight > 0) ballot.push_back(at);
    }
    std::stable_sort(ballot.begin(), ballot.end(), [&](std::size_t a, std::size_t b) {
      return order_.precedes(received_.item(a), received_.item(b));
    });
    std::size_t median = 0;
    count_t weight = 0;
    for (const std::size_t at : ballot) {
      median = at;
      weight += received_[at].weight;
      if (2 * weight >= sums_[team_.member()].width()) break;
    }
    team_.all_gather(received_.item(median), pivots_.item(0), pivots_.stride());
  }

  void narrow(const std::vector<region>& runs, const std::vector<count_t>& ranks) {
    const auto pivot_run = [&](std::size_t at) { return pivots_[at / runs_].run - name_of(at % runs_); };
    const auto holds_pivot = [&](std::size_t at) { return windows_[at].width() > 0 && pivot_run(at) == 0; };
    const auto is_searched = [&](std::size_t at) { return windows_[at].width() > 0 && pivot_run(at) != 0; };
    probes_.clear();
    for (std::size_t at = 0; at < windows_.size(); ++at) {
      if (!is_searched(at)) continue;
      ask(pivot_run(at) > 0 ? question::count_up_to_key : question::count_before_key, runs[at % runs_],
          windows_[at].low, windows_[at].width(), pivots_.item(at / runs_));
    }
    prober_.answer(probes_);

    std::vector<count_t> before(windows_.size());
    std::vector<count_t> all_before(cuts_);
    auto answer = probes_.begin();
    for (std::size_t at = 0; at < windows_.size(); ++at) {
      before[at] = is_searched(at) ? windows_[at].low + (answer++)->count : windows_[at].middle();
      all_before[at / runs_] += before[at];
    }
    team_.sum(all_before);

    const auto shrink = [&](window& own, std::size_t cut, count_t before_pivot, bool has_pivot) {
      if (own.width() == 0) return;
      if (all_before[cut] < ranks[cut]) {
        own.low = before_pivot + (has_pivot ? 1 : 0);
      } else {
        own.high = before_pivot;
      }
    };
    for (std::size_t at = 0; at < windows_.size(); ++at) shrink(windows_[at], at / runs_, before[at], holds_pivot(at));
    for (std::size_t cut = 0; cut < cuts_; ++cut) shrink(sums_[cut], cut, all_before[cut], true);
  }

  const ordering& order_;
  team& team_;
  prober prober_;
  std::size_t cuts_;
  std::size_t runs_;
  candidates offered_;
  candidates received_;
  candidates pivots_;
  std::vector<window> windows_;  // For each cut, and each of this member's runs.
  std::vector<window> sums_;     // For each cut, over all the team's runs.
  std::vector<probe> probes_;
  int rounds_ = 0;
};

// `total` items in shares that differ by one at most, the longer ones first.
struct equal_shares {
  count_t begin(count_t share) const { return share * (total / shares) + min(share, total % shares); }
  count_t length(count_t share) const { return begin(share + 1) - begin(share); }
  region of(const region& all, count_t share, std::size_t item_bytes) const {
    return all.part(begin(share) * item_bytes, length(share) * item_bytes);
  }

  count_t total;
  count_t shares;
};

}  // namespace corank::detail
