#include "debug_target/slice.h"

#include <numeric>

#include "debug_target/inspector.h"
#include "isa/memory/address.h"

namespace drywarp::debug {
namespace {

// Runs a shuffle on the numbers of the lanes.
std::vector<uint8_t> find_source_lanes(const Trace::Event& event) {
  struct alignas(64) Numbers {
    isa::Lanes<uint32_t> lanes{};
    isa::Slot slot() { return {reinterpret_cast<uintptr_t>(lanes.data()), 0}; }
  } own, taken, unused;
  std::iota(own.lanes.begin(), own.lanes.end(), 0);
  isa::Operation operation = event.subject;
  std::vector<isa::Slot> sources(operation.sources, operation.sources + operation.instruction->sources.size());
  sources[0] = own.slot();
  const std::array results{taken.slot(), unused.slot()};
  operation.sources = sources.data();
  operation.results = results.data();
  isa::Warp warp = *event.warp;
  operation.run(operation, warp, event.active);
  return {taken.lanes.begin(), taken.lanes.end()};
}

bool is_local(uint64_t address) { return isa::classify(address).space == ptx::Space::local; }

}  // namespace

bool Slice::stops_at(const Trace& trace) {
  const Trace::Event& event = trace.event();
  if (event.site->kind == Site::Kind::instruction && event.is_of_warp(writer_)) {
    const Position position = Position::running(trace);
    Record record{event.site, &position.frame->routine->code().body, event.active, position.frame->depth, event.tick};
    record.writes = trace.writes();
    for (const Touch& touch : trace.reads()) {
      Access& read = record.reads.emplace_back(Access{touch});
      if (touch.range.size > read.value.size() || is_local(touch.range.address)) continue;
      const Bytes value = read_range(trace.subject(), &trace, touch.range);
      std::ranges::copy(value, read.value.begin());
      read.has_value = !value.empty();
    }
    if (!record.reads.empty()) record.stack = position.stack();
    if (event.site->subject_definition().description.flow == isa::Flow::permutation)
      record.source_lanes = find_source_lanes(event);
    add(std::move(record));
  }
  return trace.moment() >= moment_;
}

void Slice::copied(const isa::Warp& warp, isa::Mask lanes, uint32_t from, uint32_t to, uint32_t size) {
  const Thread first = thread_of(warp, 0);
  if (first.block != writer_.block || first.warp() != writer_.warp()) return;
  const uint64_t local = isa::generic_window(ptx::Space::local);
  add({.active = lanes, .reads = {{{0, {local + from, size}}}}, .writes = {{0, {local + to, size}}}});
}

// A warp that has run for very long is followed only through its latest instructions.
void Slice::add(Record record) {
  constexpr size_t most_weight = size_t{1} << 21;
  const auto weight_of = [](const Record& each) { return 2 + each.reads.size() + each.writes.size(); };
  weight_ += weight_of(records_.emplace_back(std::move(record)));
  for (; weight_ > most_weight && records_.size() > 1; records_.pop_front()) weight_ -= weight_of(records_.front());
}

// Predicates and addresses choose a value, and are no part of it.
void Slice::want(const Record& record, const ptx::Operand& operand, isa::Mask lanes) {
  if (operand.is_register() && !operand.is_address && record.body->registers[operand.index] != ptx::Type::pred)
    wanted_registers_[{record.depth, operand.index}] |= lanes;
}

void Slice::follow_store(const Record& record, const Touch& store, uint64_t address) {
  const ptx::Instruction& instruction = record.site->subject();
  const isa::Description& description = record.site->subject_definition().description;
  const uint64_t offset = address - store.range.address;
  if (const isa::Access* access = description.load_or_store()) {
    const size_t element = offset * vector_width(instruction) / store.range.size;
    return want(record, instruction.sources[access->address + 1 + element], isa::lane_bit(store.lane));
  }
  const bool is_copy = std::ranges::count(description.accesses, isa::Access::Data::copy, &isa::Access::data) != 0;
  const bool is_by_lane = is_copy || description.transfer() != nullptr;
  for (const ptx::Operand& source : is_copy ? std::span<const ptx::Operand>() : instruction.sources)
    want(record, source, is_by_lane ? isa::lane_bit(store.lane) : record.active);
  for (const Access& read : record.reads) {
    if (read.touch.lane == store.lane) follow_load(record, read, 0, read.touch.range.size);
  }
}

void Slice::follow_load(const Record& record, const Access& load, uint64_t offset, uint64_t size) {
  const Range range{load.touch.range.address + offset, size, load.touch.range.block};
  if (is_local(range.address)) {
    for (uint64_t at = 0; at < size; ++at) wanted_bytes_[range.address + at] |= isa::lane_bit(load.touch.lane);
  } else if (is_global(range.address) || is_shared(range.address)) {
    const Thread thread{writer_.block, writer_.warp() * isa::warp_size + load.touch.lane};
    const uint8_t* value = load.value.data() + (load.has_value ? offset : 0);
    loads_.try_emplace({record.tick, range.block, range.address},
                       Load{thread,
                            record.stack,
                            {moment_.launch, moment_.cluster, record.tick},
                            range,
                            Bytes(value, value + (load.has_value ? size : 0))});
  }
}

void Slice::follow_result(const Record& record, size_t index, isa::Mask lanes) {
  const ptx::Instruction& instruction = record.site->subject();
  const isa::Description description = isa::describe(instruction);
  const size_t parts = description.transfer() != nullptr ? instruction.results.size() : 1;
  for (const Access& read : record.reads) {
    if (!description.is_collective && (lanes >> read.touch.lane & 1) == 0) continue;
    const uint64_t size = read.touch.range.size / parts;
    follow_load(record, read, index % parts * size, size);
  }
  if (!record.source_lanes.empty()) {
    isa::for_each_lane(lanes, [&](unsigned lane) {
      want(record, instruction.sources[0], isa::lane_bit(record.source_lanes[lane] % isa::warp_size));
    });
  } else if (description.accesses.empty() || description.unit == isa::Unit::tensor) {
    for (const ptx::Operand& source : instruction.sources)
      want(record, source, description.is_collective ? record.active : lanes);
  }
}

void Slice::follow(const Record& record) {
  const auto take = [](auto& wanted, const auto& key, isa::Mask lanes) {
    const auto entry = wanted.find(key);
    if (entry == wanted.end()) return isa::Mask{0};
    const isa::Mask taken = entry->second & lanes;
    entry->second &= ~lanes;
    if (entry->second == 0) wanted.erase(entry);
    return taken;
  };
  // Results first, and all of them, since one may be a source too.
  std::vector<isa::Mask> results(record.site != nullptr ? record.site->subject().results.size() : 0);
  for (size_t index = 0; index < results.size(); ++index) {
    const ptx::Operand& result = record.site->subject().results[index];
    if (result.is_register())
      results[index] = take(wanted_registers_, std::pair(record.depth, result.index), record.active);
  }

  for (const Touch& write : record.writes) {
    for (uint64_t at = 0; is_local(write.range.address) && at < write.range.size; ++at) {
      const uint64_t address = write.range.address + at;
      const isa::Mask lanes =
          take(wanted_bytes_, address, record.site != nullptr ? isa::lane_bit(write.lane) : record.active);
      if (lanes == 0) continue;
      if (record.site != nullptr) {
        follow_store(record, write, address);
      } else {
        wanted_bytes_[record.reads[0].touch.range.address + at] |= lanes;
      }
    }
  }
  for (size_t index = 0; index < results.size(); ++index) {
    if (results[index] != 0) follow_result(record, index, results[index]);
  }
}

std::vector<Load> Slice::find_loads(const Range& written, std::optional<ptx::Register> reg) && {
  if (records_.empty() || records_.back().tick != moment_.tick) return {};
  const Record last = std::move(records_.back());
  records_.pop_back();
  if (reg) {
    wanted_registers_[{last.depth, *reg}] = isa::lane_bit(writer_.lane());
    follow(last);
  }
  for (const Touch& write : last.writes) {
    for (uint64_t at = 0; !reg && write.lane == writer_.lane() && at < written.size; ++at) {
      if (overlap(write.range, {written.address + at, 1, written.block}))
        follow_store(last, write, written.address + at);
    }
  }
  for (auto record = records_.rbegin(); record != records_.rend(); ++record) {
    if (wanted_registers_.empty() && wanted_bytes_.empty()) break;
    follow(*record);
  }
  std::vector<Load> loads;
  loads.reserve(loads_.size());
  for (auto& [key, load] : loads_) loads.push_back(std::move(load));
  return loads;
}

}  // namespace drywarp::debug
