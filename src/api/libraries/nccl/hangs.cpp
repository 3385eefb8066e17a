#include "hangs.h"

#include <fmt/core.h>

#include <thread>

#include "reduction.h"

namespace drywarp::nccl {
namespace {

using namespace std::chrono_literals;

constexpr auto patience = 100ms;

// "ncclReduce (sum) of 8 float32 to rank 0"
std::string describe(const Request& request) {
  constexpr std::array functions{"ncclAllReduce", "ncclReduce", "ncclReduceScatter", "ncclBroadcast", "ncclAllGather",
                                 "ncclAlltoAll",  "ncclGather", "ncclScatter",       "ncclSend",      "ncclRecv"};
  constexpr std::array<std::string_view, functions.size()> directions{"", "to", "",     "from", "",
                                                                      "", "to", "from", "to",   "from"};
  constexpr std::array operations{" (sum)", " (product)", " (maximum)", " (minimum)", " (average)", " (scaled sum)"};
  const auto kind = size_t(request.kind);
  const std::string text =
      fmt::format("{}{} of {} {}", functions[kind], request.reduces() ? operations[request.operation] : "",
                  request.count, name_of(request.type));
  return directions[kind].empty() ? text : fmt::format("{} {} rank {}", text, directions[kind], request.root);
}

// Where nothing is computed, only the bytes count.
bool go_together(const Request& a, const Request& b) {
  if (a.count * size_of(a.type) != b.count * size_of(b.type)) return false;
  if (!a.is_collective()) return true;
  return a.kind == b.kind && a.root == b.root && (!a.reduces() || (a.type == b.type && a.operation == b.operation));
}

// Takes back what a waiting rank has shown, however its wait ends.
struct Shown {
  Seat& own;
  std::vector<CommunicatorPtr> held;

  ~Shown() {
    own.stall = 0;
    for (const CommunicatorPtr& other : held) other->meeting.own_seat().held_by = 0;
  }
};

}  // namespace

void Watch::stop_if_told() const {
  if (communicator_.is_stopped) throw Stopped{};
  if (meeting_.failure() == ncclSuccess) return;
  if (meeting_.failure() == ncclRemoteError) await_abort();
  device_.hang({}, {});
}

// A program that asks for errors gets time to abort, and then sees what it would on cards.
void Watch::await_abort() const {
  for (auto waited = 0ms; waited < 2s; waited += 10ms) {
    if (communicator_.is_stopped) throw Stopped{};
    std::this_thread::sleep_for(10ms);
  }
}

void Watch::compare(std::span<Message> messages) const {
  for (Message& message : messages) {
    if (!message.theirs || !message.has_header()) continue;
    const std::unique_ptr<Request> theirs = std::move(message.theirs);
    if (go_together(*message.own, *theirs)) continue;
    Calls calls{{meeting_.rank(), message.own}, {message.peer, theirs.get()}};
    std::ranges::sort(calls);
    end(ncclInvalidUsage,
        fmt::format("NCCL's ranks disagree: rank {} calls {}, and rank {} calls {}", calls[0].first,
                    describe(*calls[0].second), calls[1].first, describe(*calls[1].second)),
        calls);
  }
}

void Watch::wait(uint32_t rings, Ranks awaited, const Request& request) const {
  Seat& own = meeting_.own_seat();
  stop_if_told();
  own.bell.wait(rings, patience);
  if (own.bell.rings() != rings) return;
  own.stalled = request;
  for (auto waited = patience; own.bell.rings() == rings; waited += patience) {
    const Shown shown{own, hold_later_jobs(request)};
    own.stall = uint64_t{awaited} << 32 | rings;
    for (int rank = 0; rank < meeting_.size(); ++rank) {
      if ((awaited >> rank & 1) != 0 && meeting_.is_gone(rank) && own.bell.rings() == rings) {
        end(ncclRemoteError,
            fmt::format("{} on rank {} waits for rank {}, which has ended or has left the communicator",
                        describe(request), meeting_.rank(), rank),
            {{meeting_.rank(), &request}});
      }
    }
    find_cycle_within();
    find_cycle_across(awaited, request, shown.held);
    if (waited == 2min)
      services().warn(fmt::format("{} on rank {} has waited two minutes for rank {}", describe(request),
                                  meeting_.rank(), std::countr_zero(awaited)));
    own.bell.wait(rings, patience);
  }
}

// A rank is stuck if nobody has rung since it stalled. If all that it waits for, however indirectly, are stuck at one
// moment, none will move again. Two equal looks at them show such a moment.
void Watch::find_cycle_within() const {
  std::array<uint64_t, max_ranks> stalls{};
  Ranks involved = Ranks{1} << meeting_.rank();
  for (int look = 0; look < 2; ++look) {
    for (Ranks seen = 0; seen != involved;) {
      const int rank = std::countr_zero(involved & ~seen);
      const uint64_t stall = meeting_.seat(rank).stall;
      if (stall == 0 || uint32_t(stall) != meeting_.seat(rank).bell.rings() || (look == 1 && stall != stalls[rank]))
        return;
      stalls[rank] = stall;
      involved |= Ranks(stall >> 32);
      seen |= Ranks{1} << rank;
    }
  }
  Calls calls;
  std::string message = "NCCL's ranks wait for each other";
  for (int rank = 0; rank < meeting_.size(); ++rank) {
    if ((involved >> rank & 1) == 0) continue;
    message += fmt::format("{} rank {} in {}", calls.empty() ? ':' : ';', rank, describe(meeting_.seat(rank).stalled));
    calls.emplace_back(rank, &meeting_.seat(rank).stalled);
  }
  end(ncclInvalidUsage, message, calls);
}

// Returns the communicators whose next job is behind this one in its stream, and shows that to their ranks.
std::vector<CommunicatorPtr> Watch::hold_later_jobs(const Request& request) const {
  if (job_.serial == 0 || job_.stream() == cudaStreamPerThread || !request.is_collective()) return {};
  std::vector<CommunicatorPtr> held;
  for (const CommunicatorPtr& other : all_communicators()) {
    const std::scoped_lock lock(other->mutex);
    const Job* const next = other->jobs.empty() ? nullptr : other->jobs.front();
    if (next == nullptr || other->device != communicator_.device || next->stream() != job_.stream() ||
        next->serial <= job_.serial)
      continue;
    Seat& seat = other->meeting.own_seat();
    seat.holding = request, seat.held = next->operations[0].request;
    seat.holding_collective = meeting_.own_seat().collectives.load();
    seat.held_by = meeting_.id();
    held.push_back(other);
  }
  return held;
}

// Two ranks have begun collectives on two communicators, and each has the other's behind its own.
void Watch::find_cycle_across(Ranks awaited, const Request& request, std::span<const CommunicatorPtr> held) const {
  for (int rank = 0; rank < meeting_.size(); ++rank) {
    const Seat& theirs = meeting_.seat(rank);
    for (const CommunicatorPtr& other : held) {
      const Seat& own = other->meeting.own_seat();
      if ((awaited >> rank & 1) == 0 || theirs.held_by != other->meeting.id() ||
          own.collectives >= theirs.holding_collective || theirs.collectives >= meeting_.own_seat().collectives)
        continue;
      const Request first = theirs.holding, second = theirs.held;
      const bool is_first = other->meeting.id() > meeting_.id() ? other->meeting.fail_with(ncclInvalidUsage)
                                                                : meeting_.fail_with(ncclInvalidUsage);
      meeting_.fail_with(ncclInvalidUsage), other->meeting.fail_with(ncclInvalidUsage);
      const std::string message = fmt::format(
          "ranks {} and {} use two of NCCL's communicators in different orders: one waits in {}, and the other in {}",
          meeting_.rank(), rank, describe(request), describe(first));
      const auto party = [](const char* order, int caller, const Request& call) {
        return runtime::Party{fmt::format("called {} by rank {}", order, caller), call.site.data()};
      };
      device_.hang(is_first ? message : "",
                   std::array{party("first", meeting_.rank(), request), party("second", meeting_.rank(), own.held),
                              party("first", rank, first), party("second", rank, second)});
    }
  }
}

void Watch::end(ncclResult_t status, const std::string& message, const Calls& calls) const {
  std::vector<runtime::Party> parties;
  for (const auto& [rank, request] : calls)
    parties.push_back({fmt::format("called by rank {}", rank), request->site.data()});
  const bool is_first = meeting_.fail_with(status);
  if (status == ncclRemoteError) await_abort();
  device_.hang(is_first ? message : "", parties);
  __builtin_unreachable();
}

}  // namespace drywarp::nccl
