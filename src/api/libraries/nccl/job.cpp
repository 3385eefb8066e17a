// In each step of a collective every rank sends every other a message, if only an empty one. So none ends before all
// have begun, and each learns what the others have asked for.
#include "job.h"

#include <cstring>

#include "hangs.h"
#include "reduction.h"

namespace drywarp::nccl {
namespace {

using Bytes = std::span<std::byte>;
// What goes to a rank, or where what comes from it goes.
using Parts = std::function<Bytes(int rank)>;

class JobRun {
 public:
  JobRun(DeviceAccess& device, Communicator& communicator, const Job& job)
      : device_(device), meeting_(communicator.meeting), job_(job), watch_(device, communicator, job) {}

  // Sends and receives go on beside the collectives, which take turns.
  void run() {
    watch_.stop_if_told();
    for (const Operation& each : job_.operations) {
      const bool sends = each.request.kind == Kind::send;
      if (!each.request.is_collective())
        transfers_.push_back(
            {Lane::point_to_point, each.request.root, sends, sends ? input(each, 1) : output(each, 1), &each.request});
    }
    for (const Operation& each : job_.operations) {
      if (!each.request.is_collective()) continue;
      ++meeting_.own_seat().collectives;
      each.request.reduces() ? reduce(each) : distribute(each);
    }
    complete({});
  }

 private:
  // `blocks` times the count. NCCL needs no alignment where it only copies.
  Bytes reach(const char* name, const void* start, const Request& request, size_t blocks, Use use) {
    const size_t size = size_of(request.type), count = request.count * blocks;
    return {static_cast<std::byte*>(
                device_.reach({name, start, Shape::array(count), use, size, request.reduces() ? size : 1})),
            count * size};
  }
  Bytes input(const Operation& operation, size_t blocks) {
    return reach("sendbuff", operation.from, operation.request, blocks, Use::read);
  }
  Bytes output(const Operation& operation, size_t blocks) {
    return reach("recvbuff", operation.to, operation.request, blocks, Use::write);
  }

  Parts slices_of(Bytes whole, const Request& request) const {
    const size_t size = size_of(request.type), count = whole.size() / size, ranks = meeting_.size();
    return [=](size_t rank) {
      return whole.first(count * (rank + 1) / ranks * size).subspan(count * rank / ranks * size);
    };
  }
  static Parts for_all(Bytes bytes) {
    return [=](int) { return bytes; };
  }
  static Parts for_root(Bytes bytes, const Request& request) {
    return [=, root = request.root](int rank) { return rank == root ? bytes : Bytes(); };
  }

  void distribute(const Operation& operation) {
    const Request& request = operation.request;
    const size_t all = meeting_.size(), at_root = meeting_.rank() == request.root ? 1 : 0;
    const Kind kind = request.kind;
    const Bytes from = input(operation, kind == Kind::broadcast    ? at_root
                                        : kind == Kind::scatter    ? at_root * all
                                        : kind == Kind::all_to_all ? all
                                                                   : 1);
    const Bytes to = output(operation, kind == Kind::gather                               ? at_root * all
                                       : kind == Kind::broadcast || kind == Kind::scatter ? 1
                                                                                          : all);
    switch (kind) {
      case Kind::broadcast: return exchange(request, for_all(from), for_root(to, request));
      case Kind::scatter: return exchange(request, slices_of(from, request), for_root(to, request));
      case Kind::gather: return exchange(request, for_root(from, request), slices_of(to, request));
      case Kind::all_gather: return exchange(request, for_all(from), slices_of(to, request));
      default: return exchange(request, slices_of(from, request), slices_of(to, request));
    }
  }

  // Each rank reduces one slice, in the order of the ranks.
  void reduce(const Operation& operation) {
    const Request& request = operation.request;
    const int ranks = meeting_.size();
    Bytes from = input(operation, request.kind == Kind::reduce_scatter ? ranks : 1);
    const Bytes to = output(operation, request.kind != Kind::reduce || meeting_.rank() == request.root ? 1 : 0);
    std::vector<std::byte> scaled;
    if (std::optional<Factor> factor = operation.factor) {
      const Bytes value = std::span(factor->value).first(size_of(request.type));
      if (factor->on_device != nullptr)
        std::ranges::copy(reach("scalar", factor->on_device, {.type = request.type, .count = 1}, 1, Use::read),
                          value.begin());
      scaled.assign(from.begin(), from.end());
      combine(request.type, ncclProd, from = scaled, value);
    }
    const size_t size = slices_of(from, request)(meeting_.rank()).size();
    const auto room = std::make_unique_for_overwrite<std::byte[]>(size * ranks);  // NOLINT(modernize-avoid-c-arrays)
    const Parts terms = slices_of({room.get(), size * ranks}, request);
    exchange(request, slices_of(from, request), terms);

    const Bytes total = terms(0);
    for (int rank = 1; rank < ranks; ++rank)
      combine(request.type, operation.factor || request.operation == ncclAvg ? ncclSum : request.operation, total,
              terms(rank));
    if (request.operation == ncclAvg && !operation.factor) {
      Factor divisor{request.type};
      set_number(request.type, divisor.value, ranks);
      combine(request.type, ncclAvg, total, std::span(divisor.value).first(size_of(request.type)));
    }
    if (request.kind == Kind::reduce_scatter) return void(std::ranges::copy(total, to.begin()));
    exchange(request, request.kind == Kind::reduce ? for_root(total, request) : for_all(total), slices_of(to, request));
  }

  void exchange(const Request& request, const Parts& outgoing, const Parts& incoming) {
    std::vector<Message> messages;
    for (int peer = 0; peer < meeting_.size(); ++peer) {
      if (peer == meeting_.rank()) continue;
      messages.push_back({Lane::collective, peer, true, outgoing(peer), &request});
      messages.push_back({Lane::collective, peer, false, incoming(peer), &request});
    }
    if (!messages.empty()) complete(messages);
    if (const Bytes own = outgoing(meeting_.rank()); !own.empty())
      std::memmove(incoming(meeting_.rank()).data(), own.data(), own.size());
  }

  // Until these are done; without any, until the sends and receives are.
  void complete(std::span<Message> messages) {
    for (;;) {
      const uint32_t rings = meeting_.own_seat().bell.rings();
      bool has_moved = false;
      const Ranks for_collective = meeting_.advance(messages, has_moved),
                  for_transfers = meeting_.advance(transfers_, has_moved);
      watch_.compare(messages), watch_.compare(transfers_);
      if ((messages.empty() ? for_transfers : for_collective) == 0) return;
      if (has_moved) continue;
      const Message& first = messages.empty() ? *std::ranges::find(transfers_, false, &Message::is_done) : messages[0];
      watch_.wait(rings, for_collective | for_transfers, *first.own);
    }
  }

  DeviceAccess& device_;
  const Meeting& meeting_;
  const Job& job_;
  Watch watch_;
  std::vector<Message> transfers_;
};

}  // namespace

void run_job(DeviceAccess& device, Communicator& communicator, const Job& job) try {
  const std::scoped_lock lock(communicator.running);
  JobRun(device, communicator, job).run();
} catch (const Stopped&) {
  return;
} catch (...) {
  communicator.meeting.fail_with(ncclRemoteError);
  throw;
}

}  // namespace drywarp::nccl
