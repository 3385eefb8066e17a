// One execution of a library's work, and how an observer follows it.
#pragma once

#include <optional>

#include "machine/launch.h"
#include "runtime/streams/library_work.h"

namespace drywarp::runtime {

class Device;

// Lives for one execution, on the thread that does it.
class LibraryObserver {
 public:
  virtual ~LibraryObserver() = default;

  // The operand has elements, which lie between the two addresses. The device may be unable to reach them. Returns
  // whether it has told the user of something wrong with that place.
  virtual bool uses(const Operand& operand, uint64_t begin, uint64_t end, bool is_reachable) = 0;
  virtual void computes(double /*operations*/, Arithmetic /*unit*/) {}
  // The work stops. Returns whether the user has been told why.
  virtual bool fails(const machine::Failure& /*failure*/, bool /*is_reported*/) { return false; }
  virtual bool hangs(std::string_view /*message*/, std::span<const Party> /*parties*/) { return false; }
};

struct LibraryFailure {
  machine::Failure failure;
  bool is_reported = false;
};

// On the calling thread. `observer` may be null.
std::optional<LibraryFailure> run_library_work(const LibraryWork& work, const Device& device,
                                               LibraryObserver* observer);

}  // namespace drywarp::runtime
