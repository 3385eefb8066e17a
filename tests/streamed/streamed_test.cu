// The streamed merges and sorts against the standard library, on as many devices as there are.

#include <map>

#include "places.cuh"

using pointer_runs = std::vector<std::pair<const record*, const record*>>;

constexpr std::size_t item_bytes = sizeof(record);

// The linker sends allocations here. cudaMemGetInfo would count whole pages, and what the driver takes.
struct allocation {
  int device;
  std::size_t bytes;
};
std::map<void*, allocation> allocations;
std::size_t most_on_a_device = 0;

extern "C" cudaError_t __real_cudaMalloc(void** memory, std::size_t bytes);
extern "C" cudaError_t __real_cudaFree(void* memory);

extern "C" cudaError_t __wrap_cudaMalloc(void** memory, std::size_t bytes) {
  if (const cudaError_t status = __real_cudaMalloc(memory, bytes)) return status;
  int device = 0;
  check::cuda(cudaGetDevice(&device));
  allocations[*memory] = {device, bytes};
  std::size_t held = 0;
  for (const auto& entry : allocations) held += entry.second.device == device ? entry.second.bytes : 0;
  most_on_a_device = std::max(most_on_a_device, held);
  return cudaSuccess;
}

extern "C" cudaError_t __wrap_cudaFree(void* memory) {
  allocations.erase(memory);
  return __real_cudaFree(memory);
}

template <class Call>
void check_within(const corank::budget& limits, Call call) {
  allocations.clear();
  most_on_a_device = 0;
  call(limits);
  CHECK(most_on_a_device <= limits.values().device_bytes && allocations.empty());
}

std::vector<int> all_devices() { return sequence<int>(device_count()); }

placed anywhere(const std::vector<record>& items) {
  const place where = some_place();
  return {items, where, static_cast<int>(random_below(device_count()))};
}

// From an eighth of the data to far more than all of it, on some of the devices.
corank::budget some_budget(int64_t count) {
  std::vector<int> devices = all_devices();
  std::shuffle(devices.begin(), devices.end(), check::generator);
  devices.resize(1 + random_below(device_count()));
  const auto limits = corank::within(4096 + (count * item_bytes << random_below(7)) / 8).on_devices(devices);
  return random_below(3) == 0 ? limits.without_peer_copies() : limits;
}

// Runs of very different lengths, some of them empty.
std::vector<std::vector<record>> some_runs(int64_t count, int64_t longest) {
  const int64_t variety = some_variety();
  std::vector<std::vector<record>> runs(count);
  for (auto& run : runs) run = sorted_items<record>(random_below(longest) >> 4 * random_below(3), variety);
  return runs;
}

struct placed_runs {
  explicit placed_runs(const std::vector<std::vector<record>>& runs) {
    for (const auto& run : runs) {
      memory.push_back(anywhere(run));
      pointers.emplace_back(memory.back().begin(), memory.back().end());
    }
  }

  std::vector<placed> memory;
  pointer_runs pointers;
};

TEST(co_ranks_are_exact_and_stable) {
  for (const int ways : {0, 1, 2, 5, 19}) {
    const auto runs = some_runs(ways, 300);
    const placed_runs inputs(runs);
    std::vector<record> origins;
    for (int way = 0; way < ways; ++way) {
      for (const record& item : runs[way]) origins.emplace_back(item.key, way);
    }
    origins = in_order(origins);
    const auto total = static_cast<int64_t>(origins.size());
    for (const int64_t rank : {int64_t{0}, total / 2, total, random_below(total + 1), random_below(total + 1)}) {
      check::trying("ways, rank", ways, rank);
      std::vector<int64_t> wanted(ways);
      for (int64_t i = 0; i < rank; ++i) ++wanted[origins[i].tags[0]];
      check::equal(corank::multiway_co_rank(rank, inputs.pointers.begin(), inputs.pointers.end(), fallible_order{}),
                   wanted);
    }
  }
}

TEST(co_ranks_beyond_32_bits) {
  const sparse_run a(beyond_32_bits, 10), b(beyond_31_bits, 20);
  const pointer_runs runs{{a.begin(), a.end()}, {b.begin(), b.end()}};
  const auto cut = [&](int64_t rank) {
    return corank::multiway_co_rank(rank, runs.begin(), runs.end(), fallible_order{});
  };
  check::equal(cut(beyond_32_bits), {beyond_32_bits - 10, 10});
  check::equal(cut(beyond_32_bits + beyond_31_bits - 25), {beyond_32_bits - 5, beyond_31_bits - 20});
}

TEST(merges_of_ranges_that_lie_anywhere) {
  for (int round = 0; round < 30; ++round) {
    check::trying("round", round);
    const auto runs = some_runs(2, 4'000);
    const placed a = anywhere(runs[0]), b = anywhere(runs[1]);
    std::vector<record> wanted = joined(runs);
    const placed out = anywhere(blanks(wanted.size()));
    std::merge(runs[0].begin(), runs[0].end(), runs[1].begin(), runs[1].end(), wanted.begin(), by_sealed_key{});
    check_within(some_budget(wanted.size()), [&](const corank::budget& limits) {
      CHECK(corank::merge(limits, a.begin(), a.end(), b.begin(), b.end(), out.begin(), fallible_order{}) == out.end());
    });
    check::equal(out.read(), wanted);
  }
}

placed_pairs pairs_anywhere(const std::vector<record>& items) {
  const place of_keys = some_place();
  return {items, of_keys, some_place()};
}

TEST(values_follow_their_keys_wherever_each_lie) {
  for (int round = 0; round < 12; ++round) {
    check::trying("round", round);
    const auto runs = some_runs(2, 4'000);
    const std::vector<record> wanted = in_order(joined(runs));
    const placed_pairs a = pairs_anywhere(runs[0]), b = pairs_anywhere(runs[1]),
                       out = pairs_anywhere(blanks(wanted.size()));
    check_within(some_budget(wanted.size()), [&](const corank::budget& limits) {
      CHECK(corank::merge_by_key(limits, a.keys.begin(), a.keys.end(), b.keys.begin(), b.keys.end(), a.values.begin(),
                                 b.values.begin(), out.keys.begin(),
                                 out.values.begin()) == std::pair{out.keys.end(), out.values.end()});
    });
    out.check_holds(wanted);

    const auto items = random_items<record>(random_below(9'000), some_variety());
    const placed_pairs sorted = pairs_anywhere(items);
    check_within(some_budget(items.size()), [&](const corank::budget& limits) {
      corank::stable_sort_by_key(limits, sorted.keys.begin(), sorted.keys.end(), sorted.values.begin());
    });
    sorted.check_holds(in_order(items));
  }
}

TEST(keys_and_values_share_the_callers_spill_and_may_not_overlap) {
  const auto items = random_items<record>(5'001, 200);
  const placed_pairs sorted(items, place::heap, place::pinned);
  std::vector<uint64_t> spill;
  corank::traffic counts;
  const auto limits = corank::within(20'000).with_traffic(&counts).with_spill([&](std::size_t bytes) {
    CHECK(bytes == items.size() * 12);
    spill.resize(bytes / 8 + 1);
    return spill.data();
  });
  corank::stable_sort_by_key(limits, sorted.keys.begin(), sorted.keys.end(), sorted.values.begin());
  sorted.check_holds(in_order(items));
  CHECK(counts.uploaded == 2 * items.size() * 12);
  auto* const keys = reinterpret_cast<uint32_t*>(sorted.values.begin());
  check::throws("overlaps", [&] { corank::stable_sort_by_key(limits, keys + 9, keys + 19, sorted.values.begin()); });
}

TEST(multiway_merges_of_runs_that_lie_anywhere) {
  for (const int ways : {0, 1, 2, 3, 7, 16, 17, 40}) {
    check::trying("ways", ways);
    const auto runs = some_runs(ways, 1'000);
    const placed_runs inputs(runs);
    const std::vector<record> wanted = in_order(joined(runs));
    const placed out = anywhere(blanks(wanted.size()));
    check_within(some_budget(4 * wanted.size()), [&](const corank::budget& limits) {
      CHECK(corank::multiway_merge(limits, inputs.pointers.begin(), inputs.pointers.end(), out.begin(),
                                   fallible_order{}) == out.end());
    });
    check::equal(out.read(), wanted);
  }
}

TEST(sorts_of_a_range_that_lies_anywhere) {
  for (const int count : {0, 1, 2, 5, 700, 1'001, 2'048, 3'000, 4'999, 6'000}) {
    check::trying("count", count);
    const auto items = random_items<record>(count, some_variety());
    const placed in = anywhere(items);
    if (count % 2 == 0) {
      check_within(some_budget(2 * count), [&](const corank::budget& limits) {
        corank::stable_sort(limits, in.begin(), in.end(), fallible_order{});
      });
      check::equal(in.read(), in_order(items));
    } else {
      const placed out = anywhere(blanks(count));
      check_within(some_budget(2 * count), [&](const corank::budget& limits) {
        CHECK(corank::stable_sort_copy(limits, in.begin(), in.end(), out.begin(), fallible_order{}) == out.end());
      });
      check::equal(out.read(), in_order(items));
      check::equal(in.read(), items);
    }
  }
}

// Sorts on the heap, and returns what moved.
corank::traffic check_heap_sort(const corank::budget& limits, int64_t count) {
  corank::traffic moved;
  const auto items = random_items<record>(count, 500);
  const placed sorted(items, place::heap);
  check_within(limits.with_traffic(&moved), [&](const corank::budget& counted) {
    corank::stable_sort(counted, sorted.begin(), sorted.end(), fallible_order{});
  });
  check::equal(sorted.read(), in_order(items));
  return moved;
}

TEST(an_eighth_of_the_data_takes_two_passes_within_the_budget) {
  constexpr int64_t count = 12'000;
  constexpr std::size_t bytes = count * item_bytes;
  std::vector<double> fractions;
  const placed spill(blanks(count), place::file);
  int spills = 0;
  const auto limits = corank::within(bytes / 8)
                          .with_spill([&](std::size_t wanted) {
                            CHECK(wanted == bytes && ++spills == 1);
                            return spill.begin();
                          })
                          .with_progress([&](double fraction) { fractions.push_back(fraction); });
  const corank::traffic moved = check_heap_sort(limits, count);
  CHECK(moved.uploaded == 2 * bytes && moved.downloaded == 2 * bytes);
  CHECK(std::is_sorted(fractions.begin(), fractions.end()) && fractions.front() < 0.1 && fractions.back() == 1);
  CHECK(spills == 1 && spill.read().back().key < 500);
  CHECK(most_on_a_device > bytes / 16);
}

TEST(a_tiny_budget_takes_more_passes) {
  constexpr int64_t count = 3'000;
  CHECK(check_heap_sort(corank::within(2'048), count).uploaded == 3 * count * item_bytes);
}

TEST(data_that_fits_crosses_the_bus_once) {
  constexpr int64_t count = 4'000;
  constexpr std::size_t bytes = count * item_bytes;
  int are_peers = 0;
  if (device_count() > 1) check::cuda(cudaDeviceCanAccessPeer(&are_peers, 0, 1));
  // With four devices, no single one could hold the data.
  const auto limits = corank::within(3 * bytes / device_count()).on_devices(all_devices());
  for (const bool allowed : {true, false}) {
    const corank::traffic moved = check_heap_sort(allowed ? limits : limits.without_peer_copies(), count);
    CHECK(moved.uploaded == bytes && moved.downloaded == bytes);
    const bool direct = allowed && are_peers != 0;
    const double elsewhere = bytes * (1 - 1.0 / device_count());
    CHECK(std::abs((direct ? moved.peer_copied : moved.relayed) - elsewhere) < 0.1 * bytes);
    CHECK((direct ? moved.relayed : moved.peer_copied) == 0);
  }
  if (are_peers == 0) return;
  // Peer access is left as it was: closed, and then open.
  check::cuda(cudaDeviceEnablePeerAccess(1, 0));
  CHECK(check_heap_sort(limits, count).relayed == 0);
  check::cuda(cudaDeviceDisablePeerAccess(1));
}

TEST(several_threads_stage_pageable_memory) {
  const auto a = sorted_items<record>(30'000, 999), b = sorted_items<record>(20'001, 999);
  const placed out(blanks(a.size() + b.size()), place::file);
  corank::merge(corank::within_free_memory().with_copy_threads(3), a.data(), a.data() + a.size(), b.data(),
                b.data() + b.size(), out.begin(), fallible_order{});
  check::equal(out.read(), in_order(joined({a, b})));
}

TEST(a_failure_ends_the_call_and_spares_the_input) {
  const auto items = random_items<record>(2'000, 999);
  const placed in(items, place::pinned), out(items, place::heap);
  const auto fails = [&](const corank::budget& limits) {
    try {
      corank::stable_sort_copy(limits.on_devices(all_devices()), in.begin(), in.end(), out.begin(), fallible_order{});
    } catch (const planted_failure&) {
      return true;
    }
    return false;
  };
  const auto limits = corank::within(6'000);
  for (const double fatal : {0.0, 0.3, 0.7, 1.0}) {
    CHECK(fails(limits.with_progress([=](double fraction) {
      if (fraction >= fatal) throw planted_failure();
    })));
  }
  comparisons_until_failure = 1'000;
  CHECK(fails(limits));
  check::equal(in.read(), items);
  int current = -1;
  check::cuda(cudaGetDevice(&current));
  CHECK(current == 0);
}

TEST(bad_arguments_are_named_before_anything_is_written) {
  const auto items = random_items<record>(1'000, 999);
  const placed in(items, place::heap);
  const auto refuses = [&](const char* words, const corank::budget& limits) {
    check::throws(words, [&] { corank::stable_sort(limits, in.begin(), in.end(), fallible_order{}); });
  };
  const auto limits = corank::within(4'096);
  refuses("corank::stable_sort: a budget of 100 bytes of device memory is too small", corank::within(100));
  refuses("a budget of 0 bytes", corank::within(0));
  refuses("the list of devices is empty", limits.on_devices({}));
  refuses("there is no device 99", limits.on_devices({0, 99}));
  refuses("there is no device -1", limits.on_devices({-1}));
  refuses("device 0 is listed twice", limits.on_devices({0, 0}));
  refuses("copy threads", limits.with_copy_threads(0));
  refuses("the spill memory is a null pointer", limits.with_spill([](std::size_t) { return nullptr; }));
  refuses("overlaps", limits.with_spill([&](std::size_t) { return in.begin(); }));
  const auto merge = [&](const record* a, const record* a_end, record* out) {
    return [=] { corank::merge(limits, a, a_end, a, a, out, fallible_order{}); };
  };
  check::throws("the first range ends before it begins", merge(in.end(), in.begin(), in.begin()));
  check::throws("the output is a null pointer", merge(in.begin(), in.end(), nullptr));
  check::throws("an output overlaps an input", merge(in.begin(), in.begin() + 10, in.begin() + 9));
  const pointer_runs runs{{in.begin(), in.end()}};
  check::throws("the rank exceeds",
                [&] { corank::multiway_co_rank(1'001, runs.begin(), runs.end(), fallible_order{}); });
  check::equal(in.read(), items);
}

MISUSE_TEST(unsorted_runs_give_only_items_of_the_input) {
  const placed_runs inputs(
      {random_items<record>(3'000, 999), random_items<record>(2'000, 999), random_items<record>(1'000, 999)});
  const placed out(blanks(6'000), place::heap);
  corank::multiway_merge(corank::within(40'000), inputs.pointers.begin(), inputs.pointers.end(), out.begin(),
                         fallible_order{});
  for (const record& item : out.read()) CHECK(item.key < 999 && item.seal == item.expected_seal());
}

struct only_on_the_device {
  __device__ bool operator()(const record& a, const record& b) const { return a.key < b.key; }
};

int main(int argc, char** argv) {
  if (argc != 2 || std::string(argv[1]) != "--device-only-comparator") return check::run(argc, argv);
  const std::vector<record> items = blanks(2);
  const pointer_runs runs(2, {items.data(), items.data() + 2});
  corank::multiway_co_rank(1, runs.begin(), runs.end(), only_on_the_device{});
}
