// The ranks of an MPI communicator as a team that searches, exchanges and fails together.
#pragma once

#include <mpi.h>

#include <cstdio>
#include <vector>

#include "../../budget.cuh"
#include "cuts.cuh"

namespace corank::detail {

struct transfer {
  region bytes;
  int rank;
};

// Each collective operation begins with a roll call. A rank that fails, wherever that happens, answers the next roll
// call with its error, and all ranks throw.
class mpi_team final : public team {
 public:
  mpi_team(const call& call, MPI_Comm communicator, traffic* counts) : call_(call), counts_(counts) {
    int initialized = 0;
    int finalized = 0;
    int joins_two_groups = 0;
    MPI_Initialized(&initialized);
    MPI_Finalized(&finalized);
    if (initialized == 0 || finalized != 0) call.reject("MPI is not running");
    if (communicator == MPI_COMM_NULL) call.reject("the communicator is MPI_COMM_NULL");
    MPI_Comm_test_inter(communicator, &joins_two_groups);
    if (joins_two_groups != 0) call.reject("intercommunicators are not supported");
    // On a copy, the caller's messages cannot be mistaken for these. Ranks cannot agree over a broken MPI, so an error
    // of MPI's own ends the job.
    if (MPI_Comm_dup(communicator, &communicator_) != MPI_SUCCESS) MPI_Abort(communicator, 1);
    MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_size(communicator_, &size_);
    MPI_Comm_rank(communicator_, &rank_);
  }
  mpi_team(const mpi_team&) = delete;
  mpi_team& operator=(const mpi_team&) = delete;
  ~mpi_team() override { MPI_Comm_free(&communicator_); }

  // Returns on all ranks or throws on all: the ranks that failed their own exception, the others a corank::error.
  template <class Work>
  void together(Work work) {
    try {
      work();
      roll_call();
    } catch (const error& failure) {
      give_up(failure.code(), failure.what());
      throw;
    } catch (const std::exception& failure) {
      give_up(cudaErrorUnknown, failure.what());
      throw;
    } catch (...) {
      give_up(cudaErrorUnknown, "an exception of unknown type");
      throw;
    }
  }

  // Throws if another rank has failed.
  void roll_call() {
    report told{};
    const int failed = first_failed(false, told);
    if (has_ended_) call_.reject("rank " + std::to_string(failed) + " failed: " + told.message, told.code);
  }

  int size() const override { return size_; }
  int member() const override { return rank_; }

  void all_to_all(const void* from, void* to, std::size_t block_bytes) override {
    const int block = begin_collective(block_bytes, size_ - 1);
    MPI_Alltoall(from, block, MPI_BYTE, to, block, MPI_BYTE, communicator_);
  }

  void all_gather(const void* from, void* to, std::size_t block_bytes) override {
    const int block = begin_collective(block_bytes, size_ - 1);
    MPI_Allgather(from, block, MPI_BYTE, to, block, MPI_BYTE, communicator_);
  }

  void sum(std::vector<count_t>& values) override {
    begin_collective(values.size() * sizeof(count_t), 1);
    MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_INT64_T, MPI_SUM, communicator_);
  }

  // All transfers are under way at once. MPI_Alltoallv would do the same, but its counts and offsets end at 2^31.
  void exchange(const std::vector<transfer>& sent, const std::vector<transfer>& received, int message_bytes) {
    const std::vector<transfer> sends = in_messages(sent, message_bytes);
    const std::vector<transfer> receives = in_messages(received, message_bytes);
    std::vector<MPI_Request> requests(sends.size() + receives.size());
    roll_call();
    MPI_Request* request = requests.data();
    for (const auto& [part, rank] : receives) {
      MPI_Irecv(part.first, static_cast<int>(part.bytes), MPI_BYTE, rank, 0, communicator_, request++);
    }
    for (const auto& [part, rank] : sends) {
      MPI_Isend(part.first, static_cast<int>(part.bytes), MPI_BYTE, rank, 0, communicator_, request++);
      count(&traffic::exchanged, part.bytes);
    }
    MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  }

  void count(counter kind, std::size_t amount) const {
    if (counts_ != nullptr) counts_->*kind += amount;
  }

 private:
  struct report {
    cudaError_t code;
    char message[508];
  };

  static std::vector<transfer> in_messages(const std::vector<transfer>& transfers, std::size_t message_bytes) {
    std::vector<transfer> messages;
    for (const auto& [all, rank] : transfers) {
      for (std::size_t done = 0; done < all.bytes; done += message_bytes) {
        messages.push_back({all.part(done, min(all.bytes - done, message_bytes)), rank});
      }
    }
    return messages;
  }

  int begin_collective(std::size_t block_bytes, int blocks_received) {
    roll_call();
    count(&traffic::coordinated, block_bytes * blocks_received);
    return static_cast<int>(block_bytes);
  }

  // Returns the lowest rank that has failed, whose report is then in `told`, or else the number of ranks.
  int first_failed(bool failed, report& told) {
    int first = failed ? rank_ : size_;
    MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, communicator_);
    count(&traffic::coordinated, sizeof first);
    has_ended_ = first < size_;
    if (has_ended_) MPI_Bcast(&told, sizeof told, MPI_BYTE, first, communicator_);
    return first;
  }

  void give_up(cudaError_t code, const char* message) {
    if (has_ended_) return;
    report told{code, {}};
    std::snprintf(told.message, sizeof told.message, "%s", message);
    first_failed(true, told);
  }

  const call& call_;
  traffic* counts_;
  MPI_Comm communicator_ = MPI_COMM_NULL;
  int size_ = 0;
  int rank_ = 0;
  bool has_ended_ = false;
};

}  // namespace corank::detail
