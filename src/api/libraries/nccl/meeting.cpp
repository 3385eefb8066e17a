#include "meeting.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstring>

namespace drywarp::nccl {

struct alignas(64) Meeting::Hall {
  std::atomic<int> size, arrived;
  std::atomic<ncclResult_t> failure;
  std::array<Seat, max_ranks> seats;
};

// A send that fits ends without its receive. NCCL's own buffers are no smaller.
struct Meeting::Channel {
  alignas(64) std::atomic<uint64_t> written;
  alignas(64) std::atomic<uint64_t> read;
  alignas(64) std::array<std::byte, 512 << 10> ring;
};

size_t Meeting::bytes_for(int size) { return sizeof(Hall) + sizeof(Channel) * size * size * (size_t(Lane::host) + 1); }

FileDescriptor Meeting::create() { return shared_file(bytes_for(max_ranks)); }

bool Meeting::is_needed(const FileDescriptor& created) {
  const std::shared_ptr<std::byte> bytes = map_shared(created, sizeof(Hall));
  const Hall& own = *reinterpret_cast<Hall*>(bytes.get());
  return own.arrived == 0 || own.arrived < own.size;
}

Meeting::Meeting(const FileReference& id, int size, int rank, int bus) : file_(id.open()), size_(size), rank_(rank) {
  require(size <= max_ranks, ncclInvalidUsage, "there are more ranks than one host has devices");
  require(lseek(file_.get(), 0, SEEK_END) == off_t(bytes_for(max_ranks)), ncclSystemError,
          "the id is not from ncclGetUniqueId on this host, or the process that made it has ended");
  bytes_ = map_shared(file_, bytes_for(size));
  const auto insist = [&](bool condition, const char* reason) {
    if (!condition && hall().arrived < hall().size) fail_with(ncclInvalidUsage);
    require(condition, ncclInvalidUsage, reason);
  };
  int agreed = 0;
  insist(hall().size.compare_exchange_strong(agreed, size) || agreed == size, "the ranks give different sizes");
  Seat::State vacant = Seat::State::empty;
  insist(own_seat().state.compare_exchange_strong(vacant, Seat::State::claimed),
         "this rank has joined with this id before");
  own_seat().presence = FileReference::to(file_.get());
  own_seat().bus = bus;
  own_seat().state = Seat::State::taken;
  ++hall().arrived;
}

Meeting::Hall& Meeting::hall() const { return *reinterpret_cast<Hall*>(bytes_.get()); }
Seat& Meeting::seat(int rank) const { return hall().seats[rank]; }
ncclResult_t Meeting::failure() const { return hall().failure; }

bool Meeting::is_complete() const {
  for (int rank = 0; rank < size_ && hall().arrived < size_; ++rank) {
    if (is_gone(rank) && hall().arrived < size_)
      fail(ncclRemoteError, fmt::format("rank {} has ended before all had joined", rank));
    require(failure() == ncclSuccess, failure(), "another rank could not join");
  }
  if (hall().arrived < size_) return false;
  for (int rank = 0; rank < size_; ++rank) {
    for (int other = 0; other < rank; ++other) {
      if (seat(rank).bus == seat(other).bus)
        fail(ncclInvalidUsage, fmt::format("ranks {} and {} are on the same device; `--gpus` gives more", other, rank));
    }
  }
  return true;
}

bool Meeting::is_gone(int rank) const {
  const Seat::State state = seat(rank).state;
  return state == Seat::State::left || (state == Seat::State::taken && !seat(rank).presence.is_held());
}

void Meeting::leave() {
  own_seat().state = Seat::State::left;
  ring_all();
}

bool Meeting::fail_with(ncclResult_t status) const {
  ncclResult_t none = ncclSuccess;
  const bool is_first = hall().failure.compare_exchange_strong(none, status);
  ring_all();
  return is_first;
}

void Meeting::ring_all() const {
  for (Seat& each : hall().seats) each.bell.ring();
}

size_t Meeting::move(Message& message) const {
  const int from = message.is_outgoing ? rank_ : message.peer, to = message.is_outgoing ? message.peer : rank_;
  Channel& channel = reinterpret_cast<Channel*>(&hall() + 1)[(int(message.lane) * size_ + from) * size_ + to];
  std::atomic<uint64_t>& place = message.is_outgoing ? channel.written : channel.read;
  const size_t filled = channel.written - channel.read, start = place % channel.ring.size();
  Request* const header = message.is_outgoing ? const_cast<Request*>(message.own) : message.theirs.get();
  const std::span<std::byte> rest = message.has_header()
                                        ? message.payload.subspan(message.moved - sizeof(Request))
                                        : std::as_writable_bytes(std::span(header, 1)).subspan(message.moved);
  const size_t length =
      std::min({rest.size(), message.is_outgoing ? channel.ring.size() - filled : filled, channel.ring.size() - start});
  message.is_outgoing ? std::memcpy(&channel.ring[start], rest.data(), length)
                      : std::memcpy(rest.data(), &channel.ring[start], length);
  place += length;
  message.moved += length;
  return length;
}

Ranks Meeting::advance(std::span<Message> messages, bool& has_moved) const {
  std::array<Ranks, 2> unfinished{};
  Ranks touched = 0;
  for (Message& message : messages) {
    const Ranks peer = Ranks{1} << message.peer;
    Ranks& blocked = unfinished[size_t(message.is_outgoing)];
    const bool awaits_header = !message.is_outgoing && !message.has_header();
    while ((blocked & peer) == 0 && !message.is_done() && !(awaits_header && message.has_header()) &&
           move(message) != 0)
      touched |= peer;
    if (!message.is_done()) blocked |= peer;
  }
  for (int rank = 0; rank < size_; ++rank) {
    if ((touched >> rank & 1) != 0) seat(rank).bell.ring();
  }
  has_moved |= touched != 0;
  return unfinished[0] | unfinished[1];
}

}  // namespace drywarp::nccl
