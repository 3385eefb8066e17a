// Passing equal shares through devices: while a device works on one share, the next comes in and the last goes out.
#pragma once

#include <algorithm>
#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "../../budget.cuh"
#include "copier.cuh"
#include "cuts.cuh"

namespace corank::detail {

// What a device does to a share. `enqueue(where, items, lengths, out)` is an algorithm like any of the library's: it
// takes its scratch from `where`, and can be measured. The share's pieces lie side by side in `items`.
struct step {
  bool in_place;  // If so, `out` is `items`.
  std::function<void(const execution&, const region&, const std::vector<count_t>&, const region&)> enqueue;
};

struct share_of_work {
  std::vector<region> pieces;
  region out;
};

// How a job is cut, and how each device's memory is divided for it.
struct plan {
  std::size_t device_bytes() const { return buffers * buffer_bytes + scratch_bytes; }

  equal_shares split;
  int slots;    // Shares that are under way on one device.
  int buffers;  // One for each slot, and one more unless the step works in place.
  std::size_t buffer_bytes;
  std::size_t scratch_bytes;
};

// The caller's devices, or the current one.
inline std::vector<int> checked_devices(const call& call, const budget_settings& settings) {
  int installed = 0;
  call.check(cudaGetDeviceCount(&installed), "finding a device");
  if (!settings.devices) return {call.device()};
  const std::vector<int>& devices = *settings.devices;
  if (devices.empty()) call.reject("the list of devices is empty");
  for (const int device : devices) {
    const std::string name = "device " + std::to_string(device);
    if (device < 0 || device >= installed) {
      call.reject("there is no " + name + " among " + std::to_string(installed), cudaErrorInvalidDevice);
    }
    if (std::count(devices.begin(), devices.end(), device) > 1) call.reject(name + " is listed twice");
  }
  return devices;
}

// What is free, less some for the driver, which loads kernels and rounds allocations up.
inline std::size_t usable_bytes(const call& call, int device) {
  const device_scope scope(call, device);
  std::size_t free = 0;
  std::size_t all = 0;
  call.check(cudaMemGetInfo(&free, &all), "asking for the device's free memory");
  return free / 8 * 7;
}

class pipeline {
 public:
  pipeline(const call& call, const budget_settings& settings, const item_layout& layout)
      : call_(call),
        layout_(layout),
        devices_(checked_devices(call, settings)),
        budget_(settings.device_bytes),
        meter_(settings),
        peers_(call, settings.peer_copies) {
    constexpr int threads_to_fill_a_bus = 8;
    const auto cores = static_cast<int>(std::thread::hardware_concurrency() / (2 * devices_.size()));
    const int threads = settings.copy_threads.value_or(clamp(cores, 1, threads_to_fill_a_bus));
    if (threads < 1) call.reject("the number of copy threads is not positive");
    for (const int device : devices_) {
      await_device(call, device);
      budget_ = min(budget_, usable_bytes(call, device));
      stations_.emplace_back(call, device, threads, peers_, meter_);
    }
  }

  const std::vector<int>& devices() const { return devices_; }
  std::size_t budget() const { return budget_; }
  void expect_passes(int passes, const region& items) { meter_.expect(2 * items.all_bytes() * passes); }

  // The fewest shares, of up to `ways` pieces and `most_items` items each, that fit `memory`. If even single items do
  // not, the plan is for those.
  plan fit(const step& work, count_t total, count_t ways, std::size_t memory, count_t most_items = INT64_MAX) const {
    const auto devices = static_cast<count_t>(devices_.size());
    const count_t longest = clamp(static_cast<count_t>(memory / layout_.pair_bytes()), 1, most_items);
    for (count_t each = ceil_div(ceil_div(total, longest), devices);; each += 1 + each / 16) {
      const plan tried = lay_out(work, {total, min(each * devices, total)}, ways);
      if (tried.device_bytes() <= memory || tried.split.shares == total) return tried;
    }
  }

  void require_within_budget(const plan& planned) const {
    if (planned.device_bytes() <= budget_) return;
    call_.reject("a budget of " + std::to_string(budget_) +
                 " bytes of device memory is too small; even one item at a " + "time needs " +
                 std::to_string(planned.device_bytes()));
  }

  // Share i goes to device i modulo their number. `describe(i)` is called for each in turn, by one thread at a time.
  void run(const plan& planned, const step& work, const std::function<share_of_work(count_t)>& describe) {
    require_within_budget(planned);
    const count_t workers = min(static_cast<count_t>(stations_.size()) * planned.slots, planned.split.shares);
    for (count_t i = 0; i < min(workers, static_cast<count_t>(stations_.size())); ++i) stations_[i].prepare(planned);

    std::mutex mutex;
    std::map<count_t, share_of_work> described;
    count_t next = 0;
    std::atomic<bool> failed = false;
    const auto take = [&](count_t share) {
      const std::lock_guard<std::mutex> lock(mutex);
      for (; next <= share; ++next) described.emplace(next, describe(next));
      return std::move(described.extract(share).mapped());
    };
    in_parallel(static_cast<int>(workers), [&](int worker) {
      try {
        station& own = stations_[worker % stations_.size()];
        const device_scope scope(call_, own.device());
        const owned_event done = create_event(call_);
        std::byte* buffer = own.buffer(planned, worker / static_cast<int>(stations_.size()));
        for (count_t share = worker; share < planned.split.shares && !failed; share += workers) {
          own.pass(planned, work, take(share), layout_, buffer, done.get());
        }
      } catch (...) {
        failed = true;
        throw;
      }
    });
  }

 private:
  static constexpr count_t stages = 3;

  // A device, with a stream for each stage. Each of its slots is a thread that takes one share after another through
  // the stages.
  class station {
   public:
    station(const call& call, int device, int threads, peers& links, meter& moved)
        : call_(call),
          device_(device),
          upload_(call, device, direction::inward, threads, links, moved),
          download_(call, device, direction::outward, threads, links, moved),
          stream_(create_stream(call, device)) {}

    int device() const { return device_; }
    std::byte* buffer(const plan& planned, int index) const { return memory_.get() + index * planned.buffer_bytes; }

    void prepare(const plan& planned) {
      if (capacity_ < planned.device_bytes()) {
        memory_.reset();
        capacity_ = planned.device_bytes();
        memory_ = allocate_on_device(call_, device_, capacity_);
      }
      spare_ = buffer(planned, planned.slots);
    }

    void pass(const plan& planned, const step& work, const share_of_work& share, const item_layout& layout,
              std::byte*& items, cudaEvent_t done) {
      std::vector<count_t> lengths;
      std::vector<region> values;
      for (const region& piece : share.pieces) {
        lengths.push_back(static_cast<count_t>(piece.bytes / layout.item_bytes));
        values.push_back(piece.values());
      }
      const auto held_in = [&](std::byte* memory) {
        return layout.packed(memory, static_cast<count_t>(share.out.bytes / layout.item_bytes), device_);
      };
      const region in = held_in(items);
      upload_.copy(in.first, share.pieces, done);
      if (layout.value_bytes > 0) upload_.copy(in.values().first, values, done);
      {
        const std::lock_guard<std::mutex> lock(mutex_);
        if (!work.in_place) std::swap(items, spare_);
        work.enqueue(on(stream_.get()).with_scratch(buffer(planned, planned.buffers), planned.scratch_bytes), in,
                     lengths, held_in(items));
        call_.check(cudaEventRecord(done, stream_.get()), "running a kernel");
      }
      call_.check(cudaEventSynchronize(done), "running a kernel");
      download_.copy(held_in(items).first, {share.out}, done);
      if (layout.value_bytes > 0) download_.copy(held_in(items).values().first, {share.out.values()}, done);
    }

   private:
    const call& call_;
    int device_;
    device_memory memory_;  // Before the streams, which are thus drained before it goes.
    std::size_t capacity_ = 0;
    std::byte* spare_ = nullptr;  // Only the working stream touches it, and the scratch.
    copier upload_;
    copier download_;
    std::mutex mutex_;
    owned_stream stream_;
  };

  plan lay_out(const step& work, equal_shares split, count_t ways) const {
    const auto slots = static_cast<int>(min(ceil_div(split.shares, static_cast<count_t>(devices_.size())), stages));
    plan planned{split, slots, slots + (work.in_place ? 0 : 1),
                 round_up(split.length(0) * layout_.pair_bytes(), buffer_alignment), 0};
    // Nothing is launched, so any addresses will do. A share may have fewer pieces than there are runs.
    auto* const items = reinterpret_cast<std::byte*>(buffer_alignment);
    const auto every_shape = [&](const execution& where) {
      for (const count_t count : {split.length(0), split.length(split.shares - 1)}) {
        for (const equal_shares pieces : {equal_shares{count, min(ways, 2)}, equal_shares{count, ways}}) {
          std::vector<count_t> lengths(pieces.shares);
          for (count_t piece = 0; piece < pieces.shares; ++piece) lengths[piece] = pieces.length(piece);
          work.enqueue(where, layout_.packed(items, count, 0), lengths,
                       layout_.packed(items + (work.in_place ? 0 : planned.buffer_bytes), count, 0));
        }
      }
    };
    for (const int device : devices_) {
      const device_scope scope(call_, device);
      planned.scratch_bytes = max(planned.scratch_bytes, scratch_size(every_shape));
    }
    return planned;
  }

  const call& call_;
  item_layout layout_;
  std::vector<int> devices_;
  std::size_t budget_;
  meter meter_;
  peers peers_;
  std::deque<station> stations_;
};

}  // namespace corank::detail
