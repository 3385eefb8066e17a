// The sort and merge over MPI against the standard library. Every rank draws all ranks' data from the same seed.
//
//     mpirun -np RANKS PROGRAM [--huge] [--valid-only] [NAME...]

#include <cmath>

#include <corank/mpi.cuh>

#include "places.cuh"

using spread = std::vector<std::vector<record>>;

int own_rank = 0;
int rank_count = 0;

// What the library gives MPI, seen through the profiling interface. An MPI that is not CUDA-aware is made so here.
struct {
  struct stand_in {
    void* receiver;
    std::vector<char> bytes;
  };

  void* usable(const void* buffer, int bytes, bool receives) {
    cudaPointerAttributes attributes{};
    check::cuda(cudaPointerGetAttributes(&attributes, buffer));
    const bool on_device = attributes.type == cudaMemoryTypeDevice;
    device_bytes += on_device ? bytes : 0;
    longest = std::max(longest, bytes);
    if (!on_device || corank::detail::mpi_is_cuda_aware()) return const_cast<void*>(buffer);
    stand_ins.push_back({receives ? const_cast<void*>(buffer) : nullptr, std::vector<char>(bytes)});
    if (!receives) check::cuda(cudaMemcpy(stand_ins.back().bytes.data(), buffer, bytes, cudaMemcpyDefault));
    return stand_ins.back().bytes.data();
  }

  void deliver() {
    for (const auto& [receiver, bytes] : std::exchange(stand_ins, {})) {
      if (receiver != nullptr) check::cuda(cudaMemcpy(receiver, bytes.data(), bytes.size(), cudaMemcpyDefault));
    }
    check::cuda(cudaDeviceSynchronize());
    ++exchanges;
  }

  std::vector<stand_in> stand_ins;
  uint64_t sent_bytes = 0;
  uint64_t received_bytes = 0;
  uint64_t device_bytes = 0;
  int longest = 0;
  int exchanges = 0;
} wire;

extern "C" int MPI_Isend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                         MPI_Request* request) {
  wire.sent_bytes += count;
  return PMPI_Isend(wire.usable(buf, count, false), count, datatype, dest, tag, comm, request);
}

extern "C" int MPI_Irecv(void* buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                         MPI_Request* request) {
  wire.received_bytes += count;
  return PMPI_Irecv(wire.usable(buf, count, true), count, datatype, source, tag, comm, request);
}

extern "C" int MPI_Waitall(int count, MPI_Request array_of_requests[], MPI_Status* array_of_statuses) {
  const int status = PMPI_Waitall(count, array_of_requests, array_of_statuses);
  wire.deliver();
  return status;
}

corank::mpi::group world(const corank::budget& limits = corank::within(1 << 26)) {
  return corank::mpi::over(MPI_COMM_WORLD, limits);
}

// As a dealer would share them out.
int64_t fair_share(int64_t total, int rank) { return (total + rank_count - 1 - rank) / rank_count; }

std::vector<record> own_share(const std::vector<record>& all) {
  auto first = all.begin();
  for (int rank = 0; rank < own_rank; ++rank) first += fair_share(all.size(), rank);
  return {first, first + fair_share(all.size(), own_rank)};
}

spread evenly(int64_t count, int64_t variety) {
  spread parts(rank_count);
  for (auto& part : parts) part = random_items<record>(count, variety);
  return parts;
}

spread unevenly(int64_t most, int64_t variety) {
  spread parts(rank_count);
  for (auto& part : parts) part = random_items<record>(random_below(3) == 0 ? 0 : random_below(most), variety);
  return parts;
}

// Ranks differ in where their data lies.
place own_place() {
  std::vector<place> places(rank_count);
  std::generate(places.begin(), places.end(), some_place);
  return places[own_rank];
}

void check_sort(const corank::mpi::group& where, const spread& parts, place from, place to) {
  const std::vector<record> wanted = own_share(in_order(joined(parts)));
  CHECK(corank::mpi::share_size(where, parts[own_rank].size()) == static_cast<int64_t>(wanted.size()));
  const placed in(parts[own_rank], from), out(blanks(wanted.size()), to);
  wire = {};
  CHECK(corank::mpi::stable_sort(where, in.begin(), in.end(), out.begin(), out.end(), fallible_order{}) == out.end());
  check::equal(out.read(), wanted);
  check::equal(in.read(), in_order(parts[own_rank]));
  CHECK(wire.exchanges == 1);
}

corank::mpi::group some_group() {
  const auto where = world(corank::within(16'000 << random_below(4)));
  return where.with_device_buffers((random_below(2) + own_rank / 2) % 2 == 0);
}

placed_pairs own_pairs(const std::vector<record>& items) {
  const place of_keys = own_place();
  return {items, of_keys, own_place()};
}

TEST(values_follow_their_keys) {
  for (int round = 0; round < 4; ++round) {
    check::trying("round", round);
    const int64_t variety = some_variety();
    const spread first = unevenly(2'000, variety), second = unevenly(500, variety);
    const std::vector<record> sorted = own_share(in_order(joined(first)));
    const placed_pairs a = own_pairs(first[own_rank]), share = own_pairs(blanks(sorted.size()));
    CHECK(corank::mpi::stable_sort_by_key(some_group(), a.keys.begin(), a.keys.end(), a.values.begin(),
                                          share.keys.begin(), share.keys.end(),
                                          share.values.begin()) == std::pair{share.keys.end(), share.values.end()});
    share.check_holds(sorted);

    const std::vector<record> merged = own_share(in_order(joined({joined(first), joined(second)})));
    const placed_pairs b = own_pairs(in_order(second[own_rank])), out = own_pairs(blanks(merged.size()));
    corank::mpi::merge_by_key(some_group(), a.keys.begin(), a.keys.end(), b.keys.begin(), b.keys.end(),
                              a.values.begin(), b.values.begin(), out.keys.begin(), out.keys.end(), out.values.begin());
    out.check_holds(merged);
  }
}

TEST(sorts_of_any_skew) {
  for (int round = 0; round < 8; ++round) {
    check::trying("round", round);
    const spread parts = unevenly(round < 2 ? 3 : 2'000, some_variety());
    const place from = own_place(), to = own_place();
    check_sort(some_group(), parts, from, to);
  }
}

TEST(equal_keys_one_full_rank_and_nothing_at_all) {
  check_sort(world(), evenly(501, 1), place::heap, place::heap);
  spread parts(rank_count);
  check_sort(world(), parts, place::heap, place::heap);
  parts.back() = random_items<record>(1'003, 1);
  check_sort(world(), parts, place::device, place::heap);
}

TEST(merges_put_all_of_a_before_b) {
  for (int round = 0; round < 8; ++round) {
    check::trying("round", round);
    const int64_t variety = some_variety();
    spread inputs[] = {unevenly(1'500, variety), unevenly(1'500, variety)};
    // Each is one sorted sequence, spread over the ranks.
    for (spread& parts : inputs) {
      const std::vector<record> all = in_order(joined(parts));
      auto next = all.begin();
      for (auto& part : parts) std::generate(part.begin(), part.end(), [&] { return *next++; });
    }
    const std::vector<record> wanted = own_share(in_order(joined({joined(inputs[0]), joined(inputs[1])})));
    const placed a(inputs[0][own_rank], own_place()), b(inputs[1][own_rank], own_place());
    const placed out(blanks(wanted.size()), own_place());
    CHECK(corank::mpi::merge(some_group(), a.begin(), a.end(), b.begin(), b.end(), out.begin(), out.end(),
                             fallible_order{}) == out.end());
    check::equal(out.read(), wanted);
  }
}

TEST(mpi_gets_device_memory_only_if_it_can_take_it) {
  const spread parts = evenly(1'000, 999);
  corank::traffic moved;
  check_sort(world(corank::within(1 << 20).with_traffic(&moved)).with_device_buffers(true), parts, place::device,
             place::device);
  CHECK(wire.device_bytes == wire.sent_bytes + wire.received_bytes && moved.uploaded + moved.downloaded == 0);
  check_sort(world().with_device_buffers(false), parts, place::device, place::device);
  CHECK(wire.device_bytes == 0);
  check_sort(world(), parts, place::device, place::device);
  if (own_rank == 0)
    std::printf("        this MPI is%s CUDA-aware\n", corank::detail::mpi_is_cuda_aware() ? "" : " not");
  CHECK((wire.device_bytes > 0) == (corank::detail::mpi_is_cuda_aware() && rank_count > 1));
}

TEST(long_transfers_go_in_several_messages) {
  check_sort(world().with_message_bytes(1'001), evenly(1'000, 999), place::heap, place::heap);
  CHECK(wire.longest <= 1'001);
}

TEST(cuts_beyond_32_bits) {
  CHECK(corank::mpi::share_size(world(), own_rank * beyond_32_bits) ==
        fair_share(beyond_32_bits * rank_count * (rank_count - 1) / 2, own_rank));

  // All ranks' zeros come first. Cut c lies c + 1 items before the end of the zeros of rank c.
  constexpr int64_t ones = 100, zeros = beyond_32_bits - ones;
  const sparse_run run(beyond_32_bits, ones);
  std::vector<int64_t> ranks, wanted;
  for (int cut = 0; cut < rank_count; ++cut) {
    ranks.push_back((cut + 1) * (zeros - 1));
    wanted.push_back(cut < own_rank ? 0 : cut > own_rank ? zeros : zeros - cut - 1);
  }
  namespace detail = corank::detail;
  const detail::call call("a test", now);
  const detail::ordering order = detail::ordering_of<record>(fallible_order{});
  detail::mpi_team team(call, MPI_COMM_WORLD, nullptr);
  detail::cut_finder finder(call, order, team, 1);
  check::equal(finder.find({detail::checked_input<record>(call, "the run", run.begin(), run.end())}, ranks), wanted);
}

// What a sort throws on this rank, if anything. `lacking` is how much too short its output is.
std::string outcome(const corank::mpi::group& where, const spread& parts, int lacking = 0) {
  const placed in(parts[own_rank], place::heap), out(parts[own_rank], place::heap);
  try {
    corank::mpi::stable_sort(where, in.begin(), in.end(), out.begin(), out.end() - lacking, fallible_order{});
  } catch (const std::exception& failure) {
    return failure.what();
  }
  return "";
}

void check_all_failed(int culprit, const std::string& words, const std::string& message) {
  const std::string blame = "corank::mpi::stable_sort: rank " + std::to_string(culprit) + " failed: ";
  check::that(message.find(words) != std::string::npos && (own_rank == culprit || message.find(blame) == 0),
              "expected '" + words + "', got: " + message);
}

TEST(a_failure_on_one_rank_ends_the_call_on_all) {
  const spread parts = evenly(300, 999);
  const int last = rank_count - 1;
  const auto only = [&](int rank, const corank::budget& limits) { return own_rank == rank ? world(limits) : world(); };
  check_all_failed(last, "holds 299 items, but the share is 300", outcome(world(), parts, own_rank == last ? 1 : 0));
  check_all_failed(0, "there is no device 99", outcome(only(0, corank::within(1 << 20).on_devices({99})), parts));
  check_all_failed(last, "is too small", outcome(only(last, corank::within(1)), parts));
  for (const double fatal : {0.0, 0.5, 0.6, 1.0}) {
    const auto limits = corank::within(1 << 20).with_progress([=](double fraction) {
      if (fraction >= fatal) throw planted_failure();
    });
    check_all_failed(last / 2, "planted", outcome(only(last / 2, limits), parts));
  }
  if (rank_count == 1) return;
  // In different steps and rounds of the search.
  for (const int comparisons : {0, 5, 11, 23}) {
    comparisons_until_failure = own_rank == 0 ? comparisons : -1;
    check_all_failed(0, "planted", outcome(world(), parts));
  }
  CHECK(outcome(world().with_message_bytes(1'000 + own_rank), parts).find("the ranks differ") != std::string::npos);
  check_sort(world(), parts, place::heap, place::heap);
}

// Prints the rows of the table in docs/corank-mpi.md.
TEST(traffic) {
  constexpr int64_t count = 1 << 14;
  for (const int64_t variety : {int64_t{1} << 31, int64_t{1}}) {
    corank::traffic moved;
    check_sort(world(corank::within(1 << 26).with_traffic(&moved)), evenly(count, variety), place::heap, place::heap);
    const uint64_t others = rank_count - 1, candidate = 32, roll_call = 4;
    const uint64_t round = 2 * others * candidate + 8 * rank_count + 3 * roll_call;
    CHECK(moved.coordinated == moved.search_rounds * round + 40 * others + 8 + 6 * roll_call);
    CHECK(moved.search_rounds <= 1 + std::log(count * rank_count) / std::log(4.0 / 3));
    CHECK(moved.exchanged == wire.sent_bytes && moved.exchanged <= (variety == 1 ? 0 : count * sizeof(record)));
    MPI_Allreduce(MPI_IN_PLACE, &moved.exchanged, 1, MPI_UINT64_T, MPI_MAX, MPI_COMM_WORLD);
    if (own_rank > 0) continue;
    std::printf("        %d ranks, %s keys: %lu rounds, %lu bytes to coordinate, at most %lu bytes of items sent\n",
                rank_count, variety == 1 ? "equal" : "random", moved.search_rounds, moved.coordinated, moved.exchanged);
  }
}

#ifdef CORANK_HUGE_TESTS
// The first rank has it all, and sends each other one more than 2^31 items.
HUGE_TEST(shares_beyond_31_bits) {
  const int64_t each_key = beyond_31_bits * rank_count / 256 + 1;
  std::vector<uint8_t> in(own_rank == 0 ? 256 * each_key : 0);
  for (std::size_t i = 0; i < in.size(); ++i) in[i] = static_cast<uint8_t>(37 * i);
  const auto where = world(corank::within(std::size_t{1} << 30));
  std::vector<uint8_t> out(corank::mpi::share_size(where, in.size()));
  corank::mpi::stable_sort(where, in.data(), in.data() + in.size(), out.data(), out.data() + out.size());
  int64_t first = 0;
  for (int rank = 0; rank < own_rank; ++rank) first += fair_share(256 * each_key, rank);
  CHECK(out.size() > beyond_31_bits);
  for (auto at = out.begin(); at != out.end();) {
    const int64_t rank = first + (at - out.begin());
    const auto end = at + std::min(each_key - rank % each_key, out.end() - at);
    CHECK(std::count(at, end, static_cast<uint8_t>(rank / each_key)) == end - at);
    at = end;
  }
}
#endif

int main(int argc, char** argv) {
  int threads = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threads);
  MPI_Comm_rank(MPI_COMM_WORLD, &own_rank);
  MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
  // After a test that has failed on one rank, the others would wait for it for ever.
  const int status = check::run(argc, argv, [] { MPI_Abort(MPI_COMM_WORLD, 1); });
  MPI_Finalize();
  return status;
}
