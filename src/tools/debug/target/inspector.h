// Looks at the threads of a trace that is not running, and at memory.
#pragma once

#include "debug_target/trace.h"

namespace drywarp::debug {

std::vector<Path> list_paths(const Trace& trace);

// Where one thread is.
struct Position {
  const machine::Warp* warp = nullptr;
  const machine::Frame* frame = nullptr;
  Pc pc = 0;

  // Nothing if it has exited, or its block is not resident.
  static std::optional<Position> of(const Trace& trace, Thread thread);
  // For the active lanes of the latest event.
  static Position running(const Trace& trace);

  CallStack stack() const;
};

class Inspector final : public TermContext {
 public:
  // For what needs no thread.
  explicit Inspector(const Subject& subject) : subject_(subject) {}
  Inspector(const Subject& subject, const Position& position, unsigned lane)
      : subject_(subject), warp_(position.warp), frame_(position.frame), lane_(lane) {}
  // Throws an Error if the view's thread is not there.
  static Inspector of(const Subject& subject, const Trace* trace, const View& view);

  uint64_t leaf(const Term& term) const override;
  void read(uint64_t address, std::span<uint8_t> bytes) const override;
  // Nothing where that is not possible.
  Bytes try_to_read(uint64_t address, size_t size) const;

  // Throws an Error if the running function keeps none of that name.
  ptx::Register find_register(const std::string& name) const;

 private:
  const machine::Frame& frame() const;
  uint64_t read_register(const std::string& name) const;
  uint64_t read_special(std::string_view name) const;
  uint64_t address_of(const std::string& symbol) const;
  bool copy(uint64_t address, std::span<uint8_t> bytes) const;

  const Subject& subject_;
  const machine::Warp* warp_ = nullptr;
  const machine::Frame* frame_ = nullptr;
  unsigned lane_ = 0;
};

// In global memory, or in the shared memory of a resident block. Nothing where that is not possible.
Bytes read_range(const Subject& subject, const Trace* trace, const Range& range);

}  // namespace drywarp::debug
