// The shared memory in which the ranks of one communicator meet, whether they are in one process or in several.
#pragma once

#include "nccl.h"
#include "replacement/replacement.h"
#include "support/shared_file.h"

namespace drywarp::nccl {

using namespace replacement;

inline constexpr int max_ranks = 16;
using Ranks = uint32_t;  // one bit each

enum class Kind : uint8_t {
  all_reduce,
  reduce,
  reduce_scatter,
  broadcast,
  all_gather,
  all_to_all,
  gather,
  scatter,
  send,
  receive,
  split
};

// What a rank has asked for. It heads each message, so that the receiver can compare it with its own.
struct Request {
  Kind kind{};
  ncclDataType_t type{};
  size_t count = 0;
  int root = 0;  // or the peer
  ncclRedOp_t operation{};
  std::array<char, 3000> site{};  // from Services::call_site, with a zero at its end

  bool reduces() const { return kind <= Kind::reduce_scatter; }
  bool is_collective() const { return kind < Kind::send; }
};

// Each pair of ranks has a channel of each lane, which keeps its messages in order.
enum class Lane : uint8_t { collective, point_to_point, host };

struct Message {
  Lane lane;
  int peer;
  bool is_outgoing;
  std::span<std::byte> payload;
  const Request* own;
  std::unique_ptr<Request> theirs = is_outgoing ? nullptr : std::make_unique<Request>();
  size_t moved = 0;

  bool has_header() const { return moved >= sizeof(Request); }
  bool is_done() const { return moved == sizeof(Request) + payload.size(); }
};

// What a rank shows the others.
struct Seat {
  enum class State : uint8_t { empty, claimed, taken, left };

  std::atomic<State> state;
  FileReference presence;
  int bus;  // of its device
  Doorbell bell;
  std::atomic<uint64_t> collectives;  // that it has begun

  // While it gets nowhere: the ranks that it waits for, above the rings of its bell that it has seen.
  std::atomic<uint64_t> stall;
  Request stalled;

  // While its next work here is behind a stalled collective of another meeting: that one's id and number.
  std::atomic<uint64_t> held_by, holding_collective;
  Request holding, held;
};

// One rank's view.
class Meeting {
 public:
  // An empty one, which lasts while somebody holds the file.
  static FileDescriptor create();
  static bool is_needed(const FileDescriptor& created);

  Meeting(const FileReference& id, int size, int rank, int bus);
  Meeting(const Meeting&) = delete;
  Meeting& operator=(const Meeting&) = delete;
  ~Meeting() { leave(); }

  int size() const { return size_; }
  int rank() const { return rank_; }
  uint64_t id() const { return seat(rank_).presence.inode; }
  Seat& seat(int rank) const;
  Seat& own_seat() const { return seat(rank_); }

  // Whether all have come. Fails if they cannot work together.
  bool is_complete() const;
  bool is_gone(int rank) const;
  void leave();

  // The first error of any rank's work ends that of all. Returns whether this one is the first.
  bool fail_with(ncclResult_t status) const;
  ncclResult_t failure() const;

  // Moves as much as the channels allow, and stops once at each header that arrives. Returns the peers of the messages
  // that are not done; `has_moved` is only ever set.
  Ranks advance(std::span<Message> messages, bool& has_moved) const;

 private:
  struct Hall;
  struct Channel;

  static size_t bytes_for(int size);
  Hall& hall() const;
  size_t move(Message& message) const;
  void ring_all() const;

  FileDescriptor file_;
  int size_, rank_;
  std::shared_ptr<std::byte> bytes_;
};

}  // namespace drywarp::nccl
