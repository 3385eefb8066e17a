#include "gpu.h"

#include <numeric>

#include <corank/detail/streamed/jobs.cuh>
#include <corank/sort.cuh>

#include "failure.h"

namespace corank::cli {
namespace {

using detail::count_t;

// Stands for a record while a share is sorted.
struct alignas(16) Entry {
  std::uint64_t word;
  count_t record;
};

struct ByWord {
  __device__ bool operator()(const Entry& a, const Entry& b) const { return a.word < b.word; }
};

__global__ void read_words_kernel(const std::byte* records, std::size_t record_bytes, count_t count, KeyWord word,
                                  bool starts, Entry* entries) {
  const count_t index = detail::grid_thread_index();
  if (index >= count) return;
  const count_t record = starts ? index : entries[index].record;
  entries[index] = {word.of(records + record * record_bytes), record};
}

template <class Unit>
__global__ void gather_records_kernel(const Unit* records, count_t record_units, count_t units, const Entry* entries,
                                      Unit* out) {
  const count_t index = detail::grid_thread_index();
  if (index < units) out[index] = records[entries[index / record_units].record * record_units + index % record_units];
}

template <class Unit>
void gather_records(const execution& where, const std::byte* records, std::size_t record_bytes, count_t count,
                    const Entry* entries, std::byte* out) {
  const auto record_units = static_cast<count_t>(record_bytes / sizeof(Unit));
  detail::call("sort", where)
      .launch_each<gather_records_kernel<Unit>>(count * record_units, reinterpret_cast<const Unit*>(records),
                                                record_units, count * record_units, entries,
                                                reinterpret_cast<Unit*>(out));
}

// Sorts by one word of the key after another, from the last, and then moves each record once. Being stable, this also
// merges a share's pieces; it costs the device more than a merge would, but far less than the files cost the host.
void sort_records(const execution& where, const Job& job, const std::byte* records, count_t count, std::byte* out) {
  detail::call call("sort", where);
  const auto sort = [&](const execution& inner, Entry* first) { stable_sort(inner, first, first + count, ByWord{}); };
  const auto entries = call.reserve<Entry>(count);
  const auto scratch = call.reserve<std::byte>(static_cast<count_t>(
      scratch_size([&](const execution& dry) { sort(dry, reinterpret_cast<Entry*>(alignof(Entry))); })));
  if (!call.begin()) return;
  for (int word = job.key.word_count - 1; word >= 0; --word) {
    detail::call("sort", where)
        .launch_each<read_words_kernel>(count, records, job.record_bytes, count, job.key.words[word],
                                        word == job.key.word_count - 1, call[entries]);
    sort(where.with_scratch(call[scratch], scratch.bytes), call[entries]);
  }
  const auto gather = job.record_bytes % 4 == 0 ? gather_records<std::uint32_t> : gather_records<std::uint8_t>;
  gather(where, records, job.record_bytes, count, call[entries], out);
}

}  // namespace

std::vector<int> find_devices(const std::vector<int>& wanted) {
  int installed = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&installed); status != cudaSuccess || installed == 0) {
    throw Failure(std::string("found no GPU to use (") + cudaGetErrorString(status) + ")",
                  "corank needs an NVIDIA card with driver 580 or newer, which nvidia-smi would list. Without one, "
                  "put `drywarp run` before the command to do the work on the CPU");
  }
  std::vector<int> all(installed);
  std::iota(all.begin(), all.end(), 0);
  return wanted.empty() ? all : wanted;
}

void run_on_devices(const Job& job) {
  const detail::call call(job.merges ? "merge" : "sort", on(nullptr));
  const budget limits =
      within(job.device_bytes).on_devices(job.devices).with_spill(job.spill).with_progress(job.progress);
  // No card but the chosen ones should get a context.
  call.check(cudaSetDevice(detail::checked_devices(call, limits.values()).front()), "choosing a device");
  const detail::ordering order = detail::ordering_by({job.record_bytes, 1}, job.key, job.key);
  const detail::step sort{false, [&](const execution& where, const detail::region& records, const std::vector<count_t>&,
                                     const detail::region& out) {
                            sort_records(where, job, records.first, order.count_of(records), out.first);
                          }};
  std::vector<detail::region> runs;
  runs.reserve(job.runs.size());
  for (const Run& run : job.runs) runs.push_back(detail::locate(call, run.first, run.bytes));
  const detail::region out = detail::locate(call, job.out, detail::total_bytes(runs));
  if (job.merges) {
    detail::merge_streamed(call, limits.values(), order, sort, runs, out);
  } else {
    detail::streamed_sorter(call, limits.values(), order, sort, sort).run(runs.front(), out);
  }
}

}  // namespace corank::cli
