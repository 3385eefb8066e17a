// Moving pieces from anywhere into a device's buffer, and back.
#pragma once

#include <atomic>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "../../budget.cuh"
#include "resources.cuh"

namespace corank::detail {

// Counts what moves, and tells the caller.
class meter {
 public:
  explicit meter(const budget_settings& settings) : settings_(settings) {}

  void expect(std::size_t bytes) { expected_ = bytes; }

  void add(counter kind, std::size_t bytes) {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (settings_.counts != nullptr && kind != nullptr) settings_.counts->*kind += bytes;
    moved_ += bytes;
    if (settings_.progress) settings_.progress(static_cast<double>(moved_) / static_cast<double>(expected_));
  }

 private:
  const budget_settings& settings_;
  std::mutex mutex_;
  std::size_t expected_ = 0;
  std::size_t moved_ = 0;
};

// Opens pairs of devices to each other when they first exchange data, and leaves them as it found them.
class peers {
 public:
  peers(const call& call, bool wanted) : call_(call), wanted_(wanted) {}
  peers(const peers&) = delete;
  peers& operator=(const peers&) = delete;
  ~peers() {
    int current = 0;
    if (opened_.empty() || cudaGetDevice(&current) != cudaSuccess) return;
    for (const auto& [from, to] : opened_) {
      if (cudaSetDevice(from) == cudaSuccess) cudaDeviceDisablePeerAccess(to);
    }
    cudaSetDevice(current);
  }

  bool connect(int a, int b) {
    if (!wanted_) return false;
    const std::lock_guard<std::mutex> lock(mutex_);
    const auto [known, is_new] = connected_.try_emplace({min(a, b), max(a, b)}, false);
    if (is_new) known->second = open(a, b) && open(b, a);
    return known->second;
  }

 private:
  bool open(int from, int to) {
    int possible = 0;
    call_.check(cudaDeviceCanAccessPeer(&possible, from, to), "asking for peer access");
    if (possible == 0) return false;
    const device_scope scope(call_, from);
    const cudaError_t status = cudaDeviceEnablePeerAccess(to, 0);
    if (status == cudaSuccess) {
      opened_.emplace_back(from, to);
    } else {
      cudaGetLastError();  // It was open already, or there are too many peers and the host relays.
    }
    return status == cudaSuccess || status == cudaErrorPeerAccessAlreadyEnabled;
  }

  const call& call_;
  bool wanted_;
  std::mutex mutex_;
  std::map<std::pair<int, int>, bool> connected_;
  std::vector<std::pair<int, int>> opened_;
};

enum class direction { inward, outward };

// One direction of one device's copies. What the device can reach is copied directly. The rest goes in stripes through
// small pinned buffers, each served by a thread of its own, so that the host's copies overlap the device's.
class copier {
 public:
  copier(const call& call, int device, direction way, int threads, peers& links, meter& moved)
      : call_(call),
        device_(device),
        inward_(way == direction::inward),
        peers_(links),
        meter_(moved),
        lanes_(threads),
        stream_(create_stream(call, device)) {}

  // The pieces lie side by side in `buffer`. Returns once the copies are done, but lets the next caller queue its own
  // before that, so that the bus does not idle. The device must be the current one.
  void copy(std::byte* buffer, const std::vector<region>& pieces, cudaEvent_t done) {
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      const std::size_t stripe_bytes =
          clamp(ceil_div(total_bytes(pieces), lanes_.size()), least_stripe_bytes, most_stripe_bytes);
      std::vector<stripe> stripes;
      for (const region& piece : pieces) {
        if (piece.bytes == 0) continue;
        if (is_reachable(piece)) {
          enqueue(buffer, piece);
          meter_.add(route(piece, false), piece.bytes);
        } else {
          add_to_stripes(stripes, stripe_bytes, buffer, piece);
        }
        buffer += piece.bytes;
      }
      stage(stripes, stripe_bytes);
      call_.check(cudaEventRecord(done, stream_.get()), "copying");
    }
    call_.check(cudaEventSynchronize(done), "copying");
  }

 private:
  // Small enough to stay in the processor's cache between the host's copy and the device's.
  static constexpr std::size_t most_stripe_bytes = 2 << 20;
  // Worth a thread.
  static constexpr std::size_t least_stripe_bytes = 64 << 10;

  // Pieces that are neighbours in the device's buffer.
  struct stripe {
    std::byte* buffer;
    std::size_t bytes;
    std::vector<region> pieces;
  };

  struct lane {
    pinned_memory memory;
    std::size_t capacity = 0;
    owned_event idle;
  };

  bool is_reachable(const region& piece) {
    if (!piece.on_device()) return piece.home == region::pinned;
    return piece.home == device_ || peers_.connect(device_, piece.home);
  }

  counter route(const region& piece, bool staged) const {
    if (!piece.on_device()) return inward_ ? &traffic::uploaded : &traffic::downloaded;
    if (piece.home == device_) return nullptr;
    return staged ? &traffic::relayed : &traffic::peer_copied;
  }

  void enqueue(std::byte* buffer, const region& piece) const {
    const region own{buffer, piece.bytes, device_};
    const region& to = inward_ ? own : piece;
    const region& from = inward_ ? piece : own;
    call_.check(piece.on_device() && piece.home != device_
                    ? cudaMemcpyPeerAsync(to.first, to.home, from.first, from.home, piece.bytes, stream_.get())
                    : cudaMemcpyAsync(to.first, from.first, piece.bytes, cudaMemcpyDefault, stream_.get()),
                "copying");
  }

  static void add_to_stripes(std::vector<stripe>& stripes, std::size_t stripe_bytes, std::byte* buffer,
                             const region& piece) {
    for (std::size_t done = 0; done < piece.bytes;) {
      if (stripes.empty() || stripes.back().bytes == stripe_bytes ||
          stripes.back().buffer + stripes.back().bytes != buffer + done) {
        stripes.push_back({buffer + done, 0, {}});
      }
      stripe& last = stripes.back();
      const std::size_t taken = min(piece.bytes - done, stripe_bytes - last.bytes);
      last.pieces.push_back(piece.part(done, taken));
      last.bytes += taken;
      done += taken;
    }
  }

  void stage(const std::vector<stripe>& stripes, std::size_t stripe_bytes) {
    std::atomic<std::size_t> next = 0;
    in_parallel(static_cast<int>(min(stripes.size(), lanes_.size())), [&](int index) {
      const device_scope scope(call_, device_);
      lane& own = lanes_[index];
      if (!own.idle) own.idle = create_event(call_);
      if (own.capacity < stripe_bytes) {
        await(own);
        own.capacity = round_up(stripe_bytes, least_stripe_bytes);
        own.memory = allocate_pinned(call_, own.capacity);
      }
      for (std::size_t taken = next++; taken < stripes.size(); taken = next++) {
        if (inward_) copy_on_host(own, stripes[taken]);
        enqueue(stripes[taken].buffer, {own.memory.get(), stripes[taken].bytes, region::pinned});
        call_.check(cudaEventRecord(own.idle.get(), stream_.get()), "copying");
        if (!inward_) copy_on_host(own, stripes[taken]);
      }
    });
  }

  void await(const lane& own) const { call_.check(cudaEventSynchronize(own.idle.get()), "copying"); }

  void copy_on_host(const lane& own, const stripe& taken) {
    await(own);
    std::byte* staged = own.memory.get();
    for (const region& piece : taken.pieces) {
      std::byte* const to = inward_ ? staged : piece.first;
      const std::byte* const from = inward_ ? piece.first : staged;
      if (piece.on_device()) {
        copy_now(call_, piece.home, to, from, piece.bytes);
      } else {
        std::memcpy(to, from, piece.bytes);
      }
      meter_.add(route(piece, true), piece.bytes);
      staged += piece.bytes;
    }
  }

  const call& call_;
  int device_;
  bool inward_;
  peers& peers_;
  meter& meter_;
  std::mutex mutex_;
  std::vector<lane> lanes_;
  owned_stream stream_;  // Last, so that it is drained before the lanes go.
};

}  // namespace corank::detail
