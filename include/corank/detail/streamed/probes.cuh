// The two questions that a co-rank search asks of a sorted run, answered wherever the run lies.
#pragma once

#include <cstring>
#include <functional>
#include <map>
#include <vector>

#include "resources.cuh"

namespace corank::detail {

enum class question { read_item, count_before_key, count_up_to_key };

struct probe {
  question kind;
  int home;
  const std::byte* first;
  count_t count;  // Of the items at `first`; afterwards the answer.
  std::byte* key;
};

#pragma nv_exec_check_disable
template <class Precedes>
__host__ __device__ bool is_counted(const probe& asked, const std::byte* item, Precedes& precedes) {
  return asked.kind == question::count_before_key ? precedes(item, asked.key) : !precedes(asked.key, item);
}

template <class Precedes>
__host__ __device__ void answer(probe& own, std::size_t item_bytes, Precedes& precedes) {
  const probe asked = own;
  if (asked.kind == question::read_item) {
    memcpy(asked.key, asked.first, item_bytes);
    return;
  }
  own.count = detail::partition_point(count_t{0}, asked.count, [&](count_t index) {
    return detail::is_counted(asked, asked.first + index * item_bytes, precedes);
  });
}

template <class Precedes>
__global__ void answer_kernel(probe* probes, count_t count, std::size_t item_bytes, Precedes precedes) {
  if (grid_thread_index() < count) detail::answer(probes[grid_thread_index()], item_bytes, precedes);
}

// All that the streamed algorithms know of their items. Only its makers are templates, so the rest is compiled once,
// and serves records whose size is not known before the program runs.
struct ordering : item_layout {
  count_t count_of(const region& items) const { return static_cast<count_t>(items.bytes / item_bytes); }

  std::function<bool(const std::byte*, const std::byte*)> precedes;
  std::function<void(probe&)> answer_on_host;
  std::function<void(cudaStream_t, probe*, count_t)> answer_on_device;
};

// Both comparators take the addresses of two items.
template <class OnHost, class OnDevice>
ordering ordering_by(const item_layout& layout, OnHost on_host, OnDevice on_device) {
  const std::size_t item_bytes = layout.item_bytes;
  return {layout, on_host, [=](probe& asked) mutable { detail::answer(asked, item_bytes, on_host); },
          [=](cudaStream_t stream, probe* probes, count_t count) {
            call("multiway_co_rank", on(stream))
                .launch_each<answer_kernel<OnDevice>>(count, probes, count, item_bytes, on_device);
          }};
}

// Answers batches of probes: those of runs on the host at once, and those of each device in one launch.
class prober {
 public:
  prober(const call& call, const ordering& order) : call_(call), order_(order) {}

  void answer(std::vector<probe>& probes) {
    std::map<int, std::vector<probe*>> by_device;
    for (probe& one : probes) {
      if (one.home < 0) {
        order_.answer_on_host(one);
      } else {
        by_device[one.home].push_back(&one);
      }
    }
    for (const auto& [device, batch] : by_device) send(device, batch);
    for (const auto& [device, batch] : by_device) collect(mailboxes_[device], batch);
  }

 private:
  // Pinned memory with a batch of probes, and after them their keys.
  struct mailbox {
    probe* probes() const { return reinterpret_cast<probe*>(memory.get()); }

    pinned_memory memory;
    std::size_t capacity = 0;
    owned_stream stream;
  };

  void send(int device, const std::vector<probe*>& batch) {
    const device_scope scope(call_, device);
    mailbox& box = mailboxes_[device];
    if (!box.stream) box.stream = create_stream(call_, device);
    const std::size_t keys = round_up(batch.size() * sizeof(probe), buffer_alignment);
    if (box.capacity < batch.size()) {
      box.memory = allocate_pinned(call_, 2 * (keys + batch.size() * order_.item_bytes) + buffer_alignment);
      box.capacity = 2 * batch.size();
    }
    for (std::size_t i = 0; i < batch.size(); ++i) {
      probe& sent = box.probes()[i] = *batch[i];
      sent.key = box.memory.get() + keys + i * order_.item_bytes;
      if (sent.kind != question::read_item) std::memcpy(sent.key, batch[i]->key, order_.item_bytes);
    }
    order_.answer_on_device(box.stream.get(), box.probes(), static_cast<count_t>(batch.size()));
  }

  void collect(const mailbox& box, const std::vector<probe*>& batch) const {
    call_.check(cudaStreamSynchronize(box.stream.get()), "searching runs on a device");
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const probe& answered = box.probes()[i];
      batch[i]->count = answered.count;
      if (answered.kind == question::read_item) std::memcpy(batch[i]->key, answered.key, order_.item_bytes);
    }
  }

  const call& call_;
  const ordering& order_;
  std::map<int, mailbox> mailboxes_;
};

}  // namespace corank::detail
