// Calls and returns. Arguments and results pass through local memory, from one frame's variables to the other's.
#include <utility>

#include "isa/host.h"
#include "isa/memory/address.h"
#include "machine/execution/warp.h"

namespace drywarp::machine {
namespace {

constexpr uint64_t max_saved_registers = uint64_t{16} * max_stack_size * isa::warp_size;  // in bytes, for a warp

class LaneCall final : public ExternalCall {
 public:
  LaneCall(const Grid& grid, const isa::Warp& warp, const CallSite& site, unsigned lane)
      : grid_(grid), warp_(warp), site_(site), lane_(lane) {}

  std::optional<isa::FaultKind> fault() const { return fault_; }

  const Launch& launch() const override { return grid_.launch(); }
  const isa::Warp& warp() const override { return warp_; }
  unsigned lane() const override { return lane_; }
  isa::Dim3 block_index() const override { return warp_.block->index; }
  isa::Dim3 thread_index() const override { return launch().block.point(warp_.index * isa::warp_size + lane_); }

  std::vector<std::byte> argument_bytes(size_t index) const override {
    if (index >= site_.arguments.size()) return {};
    std::vector<std::byte> bytes(site_.arguments[index].size);
    read(address_of(site_.arguments[index]), bytes);
    return bytes;
  }

  uint64_t argument(size_t index) const override {
    uint64_t value = 0;
    if (index < site_.arguments.size())
      read(address_of(site_.arguments[index]), bytes_of(value, site_.arguments[index]));
    return value;
  }

  void set_result(uint64_t value) override {
    if (!site_.results.empty()) write(address_of(site_.results[0]), bytes_of(value, site_.results[0]));
  }

  bool read(uint64_t address, std::span<std::byte> bytes) const override {
    observe(address, bytes.size(), false);
    return for_each_piece(address, bytes.size(), false,
                          [&](std::byte* memory, size_t at, size_t size) { std::memcpy(&bytes[at], memory, size); });
  }

  bool write(uint64_t address, std::span<const std::byte> bytes) override {
    observe(address, bytes.size(), true);
    return for_each_piece(address, bytes.size(), true,
                          [&](std::byte* memory, size_t at, size_t size) { std::memcpy(memory, &bytes[at], size); });
  }

  void fail(isa::FaultKind kind) override { fault_ = kind; }

 private:
  static std::span<std::byte> bytes_of(uint64_t& value, const CallSite::Parameter& parameter) {
    return std::as_writable_bytes(std::span(&value, 1)).first(std::min<size_t>(parameter.size, sizeof value));
  }

  void observe(uint64_t address, size_t size, bool writes) const {
    if (warp_.block->observer != nullptr)
      ClusterObserver::of<ClusterObserver>(warp_).external_access(warp_, lane_, address, size, writes);
  }

  uint64_t address_of(const CallSite::Parameter& parameter) const {
    return isa::generic_window(ptx::Space::local) + warp_.frame_base + parameter.offset;
  }

  // The runtime's code must not fault, so this tests what an instruction would leave to the processor.
  bool is_mapped(isa::SpaceAddress where, size_t size) const {
    if (where.space == ptx::Space::global) return grid_.memory().backing(where.address, size) != nullptr;
    const uint64_t offset = where.address % (uint64_t{1} << isa::cluster_rank_shift);
    return where.space != ptx::Space::shared_cluster || offset + size <= grid_.shared_size();
  }

  template <class Visit>
  bool for_each_piece(uint64_t address, size_t size, bool writes, Visit visit) const {
    const isa::SpaceAddress where = isa::classify(address);
    if (!is_mapped(where, size)) return false;
    for (size_t at = 0; at < size;) {
      const size_t piece = where.space == ptx::Space::local ? std::min(size - at, 4 - (address + at) % 4) : size;
      std::byte* memory = isa::find_memory(warp_, lane_, {where.space, where.address + at}, piece, writes);
      if (memory == nullptr) return false;
      visit(memory, at, piece);
      at += piece;
    }
    return true;
  }

  const Grid& grid_;
  const isa::Warp& warp_;
  const CallSite& site_;
  unsigned lane_;
  std::optional<isa::FaultKind> fault_;
};

}  // namespace

void Warp::call(const Path& path) {
  const isa::Operation& operation = path.next_step().operation;
  const CallSite& site = routine().call_site(path.next_step());
  if (site.external != nullptr) return call_external(path, site);
  if (site.callee != nullptr) return add_path({&enter_function(path, site.callee, path.lanes), 0, path.lanes});

  const auto& targets = operation.source<uint64_t>(context_.warp, 0);
  for (isa::Mask left = path.lanes; left != 0;) {
    const uint64_t target = targets[isa::first_lane(left)];
    isa::Mask same = 0;
    isa::for_each_lane(left, [&](unsigned lane) { same |= targets[lane] == target ? isa::lane_bit(lane) : 0; });
    add_path({&enter_function(path, grid_->kernel().program().function_at(target), same), 0, same});
    left &= ~same;
  }
}

void Warp::call_external(const Path& path, const CallSite& site) {
  const Step& step = path.next_step();
  std::optional<isa::Fault> fault;
  isa::for_each_lane(path.lanes, [&](unsigned lane) {
    LaneCall call(*grid_, context_.warp, site, lane);
    (*site.external)(call);
    if (call.fault() && !fault) fault = {*call.fault(), &step.operation, lane};
  });
  if (fault) isa::raise(*fault);
  add_path({path.frame, step.next[0], path.lanes});
}

Frame& Warp::enter_function(const Path& path, const ptx::Function* callee, isa::Mask lanes) {
  const Step& step = path.next_step();
  const Frame& caller = *path.frame;
  Routine* target = grid_->kernel().routine_of(callee);
  if (target == nullptr || callee->is_kernel) {
    isa::raise({isa::FaultKind::invalid_function_pointer, &step.operation, isa::first_lane(lanes)});
  }
  const ptx::Body& body = target->code().body;
  const auto base = uint32_t(ptx::align_up(caller.end(lanes), body.frame_alignment));
  // Registers lie outside the stack here. A card would have to save so many on it, and would overflow it sooner.
  const bool hoards_registers = uint64_t{caller.depth} * target->registers().size > max_saved_registers;
  const auto card_base = uint32_t(caller.card_end(caller.end(lanes)));
  if (base + body.frame_size > max_stack_size || hoards_registers ||
      card_base + target->card_frame_size() > grid_->launch().stack_size)
    overflow_stack(path, isa::first_lane(lanes));
  reserve_local(base + body.frame_size);

  if (spare_frames_.empty()) spare_frames_.push_back(frames_.emplace_back(std::make_unique<Frame>()).get());
  Frame& frame = *spare_frames_.back();
  spare_frames_.pop_back();
  frame = {target, path.frame, path.step, caller.depth + 1, base, lanes, card_base, std::move(frame.registers)};
  frame.registers.reserve(target->registers().size);

  const CallSite& site = caller.routine->call_site(step);
  for (size_t i = 0; i < std::min(site.arguments.size(), callee->parameters.size()); ++i) {
    const ptx::Variable& parameter = callee->parameters[i];
    copy_local(lanes, caller.base + site.arguments[i].offset, base + parameter.frame_offset,
               std::min(site.arguments[i].size, uint32_t(parameter.size)));
  }
  return frame;
}

Path Warp::return_to_caller(const Path& path) {
  Frame& frame = *path.frame;
  Frame& caller = *frame.caller;
  const Step& step = caller.routine->steps()[frame.call_step];
  const CallSite& site = caller.routine->call_site(step);
  const std::vector<ptx::Variable>& results = frame.routine->function().results;
  for (size_t i = 0; i < std::min(site.results.size(), results.size()); ++i) {
    copy_local(path.lanes, frame.base + results[i].frame_offset, caller.base + site.results[i].offset,
               std::min(site.results[i].size, uint32_t(results[i].size)));
  }
  frame.lanes &= ~path.lanes;
  if (frame.lanes == 0) spare_frames_.push_back(&frame);
  return {&caller, step.next[0], path.lanes};
}

// Passes from a side exit straight to the compiled code of the callee or the caller, if that is all there is to do.
bool Warp::call_or_return_directly() {
  if (watch_) return false;
  const Path path{frame_, side_exit_->step, context_.active};
  if (side_exit_->after_call.code != nullptr) {
    const ptx::Function* callee = routine().call_site(path.next_step()).callee;
    Routine* target = grid_->kernel().routine_of(callee);
    const CompiledRoutine* code = target != nullptr ? grid_->code_for(*target) : nullptr;
    if (code == nullptr) return false;
    Frame& frame = enter_function(path, callee, path.lanes);
    frame.registers.reserve(code->register_size);
    frame_->code = std::exchange(code_, code);
    frame_->side_exit = side_exit_;
    switch_to(frame);
    context_.latest_access = 0;
    resume_ = code->start;
    return true;
  }
  if (path.next_step().action != Action::return_to_caller || frame_->caller->code == nullptr ||
      path.lanes != frame_->lanes)
    return false;
  switch_to(*return_to_caller(path).frame);
  code_ = std::exchange(frame_->code, nullptr);
  context_.latest_access = frame_->side_exit->step;
  resume_ = frame_->side_exit->after_call;
  return true;
}

void Warp::copy_local(isa::Mask lanes, uint32_t from, uint32_t to, uint32_t size) {
  const isa::Warp& warp = context_.warp;
  if (warp.block->observer != nullptr)
    ClusterObserver::of<ClusterObserver>(warp).local_copied(warp, lanes, from, to, size);
  if ((from | to | size) % 4 != 0) {
    isa::for_each_lane(lanes, [&](unsigned lane) {
      const auto byte_at = [&](uint32_t address) {
        return isa::find_memory(warp, lane, {ptx::Space::local, address}, 1);
      };
      for (uint32_t at = 0; at < size; ++at) *byte_at(to + at) = *byte_at(from + at);
    });
    return;
  }
  for (uint32_t at = 0; at < size; at += 4) {
    const uint32_t* source = warp.local + size_t{from + at} / 4 * isa::warp_size;
    uint32_t* target = warp.local + size_t{to + at} / 4 * isa::warp_size;
    if (lanes == warp.live) {
      std::memcpy(target, source, sizeof(isa::Lanes<uint32_t>));
    } else if (isa::uses_wide_vectors()) {
      isa::store_masked(target, source, lanes);
    } else {
      isa::for_each_lane(lanes, [&](unsigned lane) { target[lane] = source[lane]; });
    }
  }
}

}  // namespace drywarp::machine
