// Follows a value backwards through one warp's registers and local memory, as far as loads from other memory.
#pragma once

#include <deque>
#include <map>

#include "debug_target/trace.h"

namespace drywarp::debug {

// As a goal it records the warp up to and including the event that writes the value.
class Slice final : public Goal {
 public:
  Slice(Thread writer, Moment moment) : writer_(writer), moment_(moment) {}

  bool traces(uint64_t /*cluster*/) const override { return true; }
  bool stops_at(const Trace& trace) override;
  void copied(const isa::Warp& warp, isa::Mask lanes, uint32_t from, uint32_t to, uint32_t size) override;

  // For those bytes of the write, or for the register that it sets. The earliest first.
  std::vector<Load> find_loads(const Range& written, std::optional<ptx::Register> reg) &&;

 private:
  struct Access {
    Touch touch;
    std::array<uint8_t, 16> value{};
    bool has_value = false;
  };

  // An instruction, or without a site a copy from the one read to the one write.
  struct Record {
    const Site* site = nullptr;
    const ptx::Body* body = nullptr;
    isa::Mask active = 0;
    uint32_t depth = 0;
    uint64_t tick = 0;
    CallStack stack;  // where it reads
    std::vector<Access> reads;
    std::vector<Touch> writes;
    std::vector<uint8_t> source_lanes;  // of a shuffle
  };

  void add(Record record);
  void want(const Record& record, const ptx::Operand& operand, isa::Mask lanes);
  void follow_store(const Record& record, const Touch& store, uint64_t address);
  void follow_load(const Record& record, const Access& load, uint64_t offset, uint64_t size);
  void follow_result(const Record& record, size_t index, isa::Mask lanes);
  void follow(const Record& record);

  Thread writer_;
  Moment moment_;
  std::deque<Record> records_;
  size_t weight_ = 0;
  std::map<std::pair<uint32_t, ptx::Register>, isa::Mask> wanted_registers_;  // by the depth of the call
  std::map<uint64_t, isa::Mask> wanted_bytes_;
  std::map<std::tuple<uint64_t, uint64_t, uint64_t>, Load> loads_;  // by tick, block and address
};

}  // namespace drywarp::debug
