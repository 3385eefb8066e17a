// The stable merge of any number of sorted runs that lie anywhere in memory.
#pragma once

#include <utility>
#include <vector>

#include "detail/call.cuh"
#include "detail/multiway.cuh"
#include "execution.cuh"
#include "functional.cuh"
#include "merge.cuh"

namespace corank {
namespace detail {

template <class T, class It>
__global__ void gather_samples_kernel(const __grid_constant__ listed_runs<It> runs, T* samples) {
  await_previous_kernel();
  if (grid_thread_index() >= runs.samples) return;
  const int index = static_cast<int>(grid_thread_index());
  const int way = runs.way_of(index);
  const count_t sample = index - runs.first_samples[way];
  samples[index] = detail::read(runs.runs[way].first, (sample + 1) * multiway_shape<T>::stride - 1);
}

template <class T, class It, std::size_t... Ways>
listed_runs<It> list_runs(const global_run<It>* runs, int ways, std::index_sequence<Ways...>) {
  // Unused places repeat the last run, because an iterator need not have a default constructor.
  listed_runs<It> list{{runs[min<int>(Ways, ways - 1)]...}, {}, ways, 0};
  for (int way = 0; way < ways; ++way) {
    list.samples += static_cast<int>(runs[way].count / multiway_shape<T>::stride);
    list.first_samples[way + 1] = list.samples;
  }
  return list;
}

// Merges neighbouring runs in groups, one after another into `out`, and returns the longer runs that result.
template <class T, class It, class Out, class Compare>
std::vector<global_run<Out>> merge_listed(call& call, const std::vector<global_run<It>>& runs, T* samples,
                                          splitter* splitters, Out out, Compare compare) {
  const auto run_count = static_cast<count_t>(runs.size());
  const int most_ways = ways_for(run_count);
  std::vector<global_run<Out>> merged;
  count_t position = 0;
  for (count_t first = 0; first < run_count; first += most_ways) {
    const int ways = static_cast<int>(min(run_count - first, most_ways));
    const auto list = detail::list_runs<T>(&runs[first], ways, std::make_index_sequence<max_ways>());
    call.launch_each<gather_samples_kernel<T, It>>(list.samples, list, samples);
    detail::merge_groups(call, list, samples, false, splitters, out + position, compare);
    merged.push_back({out + position, 0});
    for (int way = 0; way < ways; ++way) merged.back().count += runs[first + way].count;
    position += merged.back().count;
  }
  return merged;
}

}  // namespace detail

// Merges sorted runs into `out`, and returns the output's end. [runs_first, runs_last) is on the host, and holds a
// pair of iterators, first and last, for each run. Of equivalent items, those of earlier runs come first.
template <class Runs, class Out, class Compare = less>
Out multiway_merge(const execution& where, Runs runs_first, Runs runs_last, Out out, Compare compare = {}) {
  using detail::count_t;
  using iterator = std::decay_t<decltype(runs_first->first)>;
  using item = detail::value_t<iterator>;
  using shape = detail::multiway_shape<item>;
  detail::call call("multiway_merge", where);
  std::vector<detail::global_run<iterator>> runs;
  count_t total = 0;
  for (; runs_first != runs_last; ++runs_first) {
    const count_t count = call.checked_length("a run", runs_first->first, runs_first->second);
    if (count > 0) runs.push_back({runs_first->first, count});
    total += count;
  }
  call.require_array("the output", out, total);
  for (const auto& run : runs) call.require_apart(out, total, run.first, run.count);
  if (runs.empty()) return out;
  if (runs.size() <= 2) {
    const iterator a = runs.front().first;
    const iterator b = runs.back().first;
    return corank::merge(where, a, a + runs.front().count, b, b + (total - runs.front().count), out, compare);
  }

  const int passes = detail::ceil_div(detail::ceil_log2(runs.size()), detail::ceil_log2(detail::max_ways));
  const int sample_count = call.checked_blocks(total / shape::stride);
  const auto samples = call.reserve<item>(sample_count);
  const auto splitters = call.reserve<detail::splitter>(sample_count / shape::samples_per_share(detail::max_ways) + 1);
  // The output may be write-only or of another type, so passes before the last stay in scratch memory.
  const detail::scratch_array<item> buffers[] = {call.reserve<item>(passes > 1 ? total : 0),
                                                 call.reserve<item>(passes > 2 ? total : 0)};
  if (!call.begin()) return out + total;
  const auto pass = [&](const auto& from, auto to) {
    return detail::merge_listed(call, from, call[samples], call[splitters], to, compare);
  };
  if (passes == 1) {
    pass(runs, out);
  } else {
    auto longer = pass(runs, call[buffers[0]]);
    for (int done = 1; done + 1 < passes; ++done) longer = pass(longer, call[buffers[done % 2]]);
    pass(longer, out);
  }
  return out + total;
}

}  // namespace corank
