#include "check/memory/local_memory.h"

#include <fmt/core.h>

#include "check/memory/byte_states.h"

namespace drywarp::check {
namespace {

// No store leaves this state, in which each byte is both written and not.
constexpr uint8_t outside_frame = 0xFF;

}  // namespace

FrameLayout::FrameLayout(const ptx::Function& function, const ptx::Body& body) : words_((body.frame_size + 3) / 4) {
  const size_t parameters = function.parameters.size();
  // Backwards, so that a word with any byte of a parameter keeps what the caller has put there.
  for (size_t index = body.variables.size(); index-- > (function.is_kernel ? parameters : 0);) {
    const ptx::Variable& variable = body.variables[index];
    if (variable.space == ptx::Space::shared) continue;
    const Word word = index < parameters                             ? Word::parameter
                      : index < parameters + function.results.size() ? Word::result
                                                                     : Word::variable;
    const size_t end = std::min<size_t>((variable.frame_offset + variable.size + 3) / 4, words_.size());
    for (size_t at = variable.frame_offset / 4; at < end; ++at) words_[at] = word;
  }
  grows_ = std::ranges::any_of(body.instructions, ptx::uses_stack_top, &ptx::Instruction::opcode);
}

void LocalMemory::start_cluster() {
  for (Shadow& shadow : warps_) {
    shadow.states.clear();
    shadow.is_bounded = true;
  }
}

void LocalMemory::grow(Shadow& shadow, size_t words) {
  if (words * isa::warp_size <= shadow.states.size()) return;
  shadow.states.resize(words * isa::warp_size, outside_frame);
  if (shadow.origins.size() < shadow.states.size()) shadow.origins.resize(shadow.states.size());
}

void LocalMemory::enter(const isa::Warp& warp, isa::Mask lanes, const FrameLayout& frame) {
  Shadow& shadow = warps_[context_.index_of(warp)];
  shadow.is_bounded = shadow.is_bounded && !frame.grows_;
  const size_t first = warp.frame_base / 4;
  grow(shadow, first + frame.words_.size());
  for (size_t word = 0; word < frame.words_.size(); ++word) {
    if (frame.words_[word] == FrameLayout::Word::parameter) continue;
    const uint8_t state = frame.words_[word] == FrameLayout::Word::gap ? outside_frame : 0;
    const size_t row = (first + word) * isa::warp_size;
    if (lanes == warp.live) {
      std::fill_n(&shadow.states[row], isa::warp_size, state);
      std::fill_n(&shadow.origins[row], isa::warp_size, 0);
      continue;
    }
    isa::for_each_lane(lanes, [&](unsigned lane) {
      shadow.states[row + lane] = state;
      shadow.origins[row + lane] = 0;
    });
  }
}

void LocalMemory::leave(const isa::Warp& warp, isa::Mask lanes, const FrameLayout& frame) {
  Shadow& shadow = warps_[context_.index_of(warp)];
  for (size_t word = 0; word < frame.words_.size(); ++word) {
    if (frame.words_[word] != FrameLayout::Word::variable) continue;
    const size_t row = (warp.frame_base / 4 + word) * isa::warp_size;
    isa::for_each_lane(lanes, [&](unsigned lane) { shadow.states[row + lane] = outside_frame; });
  }
}

void LocalMemory::claim(const isa::Warp& warp, isa::Mask lanes, uint32_t address, uint32_t size) {
  Shadow& shadow = warps_[context_.index_of(warp)];
  const size_t end = (size_t{address} + size + 3) / 4;
  grow(shadow, end);
  for (size_t word = address / 4; word < end; ++word) {
    isa::for_each_lane(lanes, [&](unsigned lane) {
      uint8_t& state = shadow.states[word * isa::warp_size + lane];
      if (state == outside_frame) state = byte_states::all_written;
    });
  }
}

bool LocalMemory::is_valid(const isa::Warp& warp, unsigned lane, uint64_t address, uint32_t size) {
  Shadow& shadow = warps_[context_.index_of(warp)];
  if (!shadow.is_bounded && address + size <= warp.local_size)
    claim(warp, isa::lane_bit(lane), uint32_t(address), size);
  if (address + size > shadow.states.size() / isa::warp_size * 4) return false;
  for (uint64_t word = address / 4; word * 4 < address + size; ++word) {
    if (shadow.states[word * isa::warp_size + lane] == outside_frame) return false;
  }
  return true;
}

isa::Mask LocalMemory::check_bounds(const Access& access, isa::Mask lanes) {
  const Provenance& provenance = context_.sites[access.site].provenance;
  const auto is_array = [](const Base& base) { return base.type == Base::Type::local; };
  const auto array = provenance.is_complete ? std::ranges::find_if(provenance.bases, is_array) : provenance.bases.end();
  const bool is_traced = array != provenance.bases.end();
  isa::for_each_lane(lanes, [&](unsigned lane) {
    const auto offset = uint32_t(access.addresses[lane]) - int64_t{access.warp->frame_base};
    const auto holds = [&](const Base& base) {
      return is_array(base) && offset >= int64_t(base.offset) &&
             uint64_t(offset) + access.size <= base.offset + base.size;
    };
    if ((!is_traced || std::ranges::any_of(provenance.bases, holds)) &&
        is_valid(*access.warp, lane, uint32_t(access.addresses[lane]), access.size))
      return;
    lanes &= ~isa::lane_bit(lane);
    context_.reporter.report({Kind::out_of_bounds, context_.sites.key(access.site)}, [&] {
      Finding finding =
          context_.finding(fmt::format("out-of-bounds {} in local memory", access.noun()),
                           is_traced ? fmt::format("this is element {} of an array of the thread's own, where {} of "
                                                   "that size fit; test the index against the length",
                                                   int32_t(offset - int64_t(array->offset)) / int64_t{access.size},
                                                   array->size / access.size)
                                     : "an index lies outside an array of the thread's own, or a pointer outlives the "
                                       "function that declared it");
      finding.places.push_back(context_.activity->place(context_.who(*access.warp, lane, access.site), access.verb()));
      return finding;
    });
  });
  return lanes;
}

Planes LocalMemory::planes(const isa::Warp& warp, unsigned lane) {
  Shadow& shadow = warps_[context_.index_of(warp)];
  return {shadow.states.data() + lane, shadow.origins.data() + lane, isa::warp_size};
}

}  // namespace drywarp::check
