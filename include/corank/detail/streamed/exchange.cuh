// The merge of runs that MPI ranks hold: a search for the cuts, one exchange, and a merge on each rank.
#pragma once

#include <mpi.h>
#if defined(OPEN_MPI) && __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

#include <optional>
#include <vector>

#include "jobs.cuh"
#include "mpi_team.cuh"

namespace corank::detail {

struct mpi_settings {
  MPI_Comm communicator;
  budget_settings local;
  std::optional<bool> device_buffers = std::nullopt;
  int message_bytes = 1 << 30;
};

inline bool mpi_is_cuda_aware() {
#if (defined(MPIX_CUDA_AWARE_SUPPORT) && MPIX_CUDA_AWARE_SUPPORT) || defined(MPIX_GPU_SUPPORT_CUDA)
  return MPIX_Query_cuda_support() == 1;
#else
  return false;
#endif
}

// Every rank's share of all the items. Ranks that are in different calls would send each other nonsense.
inline equal_shares agree_on_shares(const call& call, mpi_team& ranks, count_t count, std::size_t runs,
                                    const item_layout& layout, int message_bytes) {
  struct intent {
    count_t count;
    std::size_t runs;
    std::uint32_t item_bytes;
    std::uint32_t value_bytes;
    count_t message_bytes;
  };
  const intent own{count, runs, static_cast<std::uint32_t>(layout.item_bytes),
                   static_cast<std::uint32_t>(layout.value_bytes), message_bytes};
  std::vector<intent> all(ranks.size());
  ranks.all_gather(&own, all.data(), sizeof own);
  count_t total = 0;
  for (const intent& other : all) {
    if (other.runs != runs || other.item_bytes != own.item_bytes || other.value_bytes != own.value_bytes ||
        other.message_bytes != message_bytes) {
      call.reject("the ranks differ in the algorithm, the size of an item or that of a message");
    }
    total += other.count;
  }
  return {total, ranks.size()};
}

// The settings for a part of a call, whose progress is the fraction from `from` to `to` of the whole.
inline budget_settings for_stage(budget_settings settings, double from, double to) {
  if (settings.progress) {
    settings.progress = [from, to, whole = settings.progress](double done) { whole(from + (to - from) * done); };
  }
  return settings;
}

class distributed_merger {
 public:
  distributed_merger(const call& call, mpi_team& ranks, const mpi_settings& settings, const ordering& order)
      : call_(call),
        ranks_(ranks),
        order_(order),
        message_bytes_(settings.message_bytes),
        device_buffers_(settings.device_buffers.value_or(mpi_is_cuda_aware())) {}

  // Of equivalent items, those of a lower run come first, and then those of a lower rank. `out` is this rank's share.
  void run(budget_settings local, const step& merge, const std::vector<region>& runs, equal_shares shares,
           const region& out) {
    const std::vector<region> pieces = cut(runs, shares);
    std::vector<count_t> sizes;
    for (const region& piece : pieces) sizes.push_back(static_cast<count_t>(piece.bytes));
    std::vector<count_t> coming(sizes.size());
    ranks_.all_to_all(sizes.data(), coming.data(), runs.size() * sizeof(count_t));

    std::size_t kept_bytes = 0;
    for (std::size_t run = 0; run < runs.size(); ++run) kept_bytes += pieces[ranks_.member() * runs.size() + run].bytes;
    const region inbox = allocate_inbox(out, static_cast<count_t>((out.bytes - kept_bytes) / order_.item_bytes), local);
    std::size_t filled = 0;
    std::vector<region> arrived;
    std::vector<transfer> sent;
    std::vector<transfer> received;
    for (std::size_t run = 0; run < runs.size(); ++run) {
      for (int rank = 0; rank < ranks_.size(); ++rank) {
        const std::size_t at = rank * runs.size() + run;
        if (rank == ranks_.member()) {
          arrived.push_back(pieces[at]);
          continue;
        }
        arrived.push_back(inbox.part(filled, coming[at]));
        filled += coming[at];
        received.insert(received.end(), {{arrived.back(), rank}, {arrived.back().values(), rank}});
        sent.insert(sent.end(), {{sendable(pieces[at]), rank}, {sendable(pieces[at].values()), rank}});
      }
    }
    ranks_.exchange(sent, received, message_bytes_);
    outbox_.clear();
    merge_streamed(call_, local, order_, merge, arrived, out);
  }

 private:
  // Element [rank * runs + r] is what that rank gets of run r.
  std::vector<region> cut(const std::vector<region>& runs, equal_shares shares) {
    std::vector<count_t> ends;
    for (count_t rank = 0; rank < shares.shares; ++rank) ends.push_back(shares.begin(rank + 1));
    cut_finder finder(call_, order_, ranks_, runs.size());
    const std::vector<count_t> cuts = finder.find(runs, ends);
    ranks_.count(&traffic::search_rounds, finder.rounds());
    std::vector<region> pieces;
    for (std::size_t at = 0; at < cuts.size(); ++at) {
      const count_t begin = at < runs.size() ? 0 : cuts[at - runs.size()];
      if (cuts[at] < begin) call_.reject("the input is not sorted, or the comparator is inconsistent");
      pieces.push_back(runs[at % runs.size()].part(begin * order_.item_bytes, (cuts[at] - begin) * order_.item_bytes));
    }
    return pieces;
  }

  // Items that are bound for a device arrive there if MPI can do that, and half the budget holds them.
  region allocate_inbox(const region& out, count_t count, budget_settings& local) {
    const std::size_t bytes = count * order_.pair_bytes();
    if (device_buffers_ && out.on_device() && bytes > 0 &&
        bytes <= min(local.device_bytes, usable_bytes(call_, out.home)) / 2) {
      local.device_bytes -= bytes;
      device_inbox_ = allocate_on_device(call_, out.home, bytes);
      return order_.packed(device_inbox_.get(), count, out.home);
    }
    host_inbox_ = allocate_pageable(call_, bytes);
    return order_.packed(host_inbox_.get(), count, region::pageable);
  }

  region sendable(const region& piece) {
    if (device_buffers_ || !piece.on_device() || piece.bytes == 0) return piece;
    outbox_.push_back(allocate_pageable(call_, piece.bytes));
    copy_now(call_, piece.home, outbox_.back().get(), piece.first, piece.bytes);
    ranks_.count(&traffic::downloaded, piece.bytes);
    return {outbox_.back().get(), piece.bytes, region::pageable};
  }

  const call& call_;
  mpi_team& ranks_;
  const ordering& order_;
  int message_bytes_;
  bool device_buffers_;
  std::vector<pageable_memory> outbox_;
  pageable_memory host_inbox_;
  device_memory device_inbox_;
};

}  // namespace corank::detail
