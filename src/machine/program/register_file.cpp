#include "machine/program/register_file.h"

#include <numeric>
#include <queue>
#include <utility>

#include "support/error.h"

namespace drywarp::machine {
namespace {

constexpr uint32_t max_live_words = 1 << 16;

struct Life {
  uint32_t first = UINT32_MAX;
  uint32_t last = 0;
};

std::vector<Life> find_lives(const ptx::Code& code, const ptx::Liveness& liveness) {
  std::vector<Life> lives(code.body.registers.size());
  const auto extend = [&](ptx::Register reg, uint32_t at) {
    lives[reg] = {std::min(lives[reg].first, at), std::max(lives[reg].last, at)};
  };
  // Every backward branch is a latch's, into which its header's registers are live: the heads of blocks are enough.
  for (ptx::BasicBlockId block = 0; block < code.blocks.size(); ++block) {
    for (const ptx::Register reg : liveness.into(block)) extend(reg, code.blocks[block].first);
  }
  for (uint32_t at = 0; at < code.body.instructions.size(); ++at) {
    code.body.instructions[at].for_each_use([&](ptx::Register reg) { extend(reg, at); });
    code.body.instructions[at].for_each_definition([&](ptx::Register reg) { extend(reg, at); });
  }
  // Lanes that have left a loop keep what it gave them while the others go round again.
  for (ptx::BasicBlockId block = 0; block < code.blocks.size(); ++block) {
    if (!code.blocks[block].is_latch) continue;
    const ptx::BasicBlockId header = code.terminator(block).targets[0];
    for (uint32_t at = code.blocks[header].first; at < code.blocks[block].end; ++at) {
      code.body.instructions[at].for_each_definition([&](ptx::Register reg) {
        if (lives[reg].last >= code.blocks[block].end) extend(reg, code.blocks[header].first);
      });
    }
  }
  return lives;
}

}  // namespace

RegisterLayout lay_out_registers(const ptx::Code& code, const ptx::Liveness& liveness, bool shares_slots) {
  const std::vector<Life> lives = find_lives(code, liveness);
  std::vector<ptx::Register> by_birth(lives.size());
  std::iota(by_birth.begin(), by_birth.end(), 0);
  std::erase_if(by_birth, [&](ptx::Register reg) { return lives[reg].first > lives[reg].last; });
  std::ranges::stable_sort(by_birth, {}, [&](ptx::Register reg) { return lives[reg].first; });

  RegisterLayout layout{.offsets = std::vector<uint32_t>(lives.size()), .size = isa::size_of(ptx::Storage::quad_word)};
  // Lanes of different widths do not line up, so each kind of storage has slots of its own. Predicates come last,
  // which keeps the others aligned.
  for (const auto storage :
       {ptx::Storage::quad_word, ptx::Storage::double_word, ptx::Storage::word, ptx::Storage::predicate}) {
    using Tenant = std::pair<uint32_t, uint32_t>;  // the end of a life, and its slot
    std::priority_queue<Tenant, std::vector<Tenant>, std::greater<>> tenants;
    std::vector<uint32_t> vacant;
    for (const ptx::Register reg : by_birth) {
      if (storage_of(code.body.registers[reg]) != storage) continue;
      for (; !tenants.empty() && tenants.top().first < lives[reg].first; tenants.pop())
        vacant.push_back(tenants.top().second);
      if (vacant.empty()) vacant.push_back(std::exchange(layout.size, layout.size + uint32_t(isa::size_of(storage))));
      if (shares_slots && layout.size > max_live_words * isa::size_of(ptx::Storage::word))
        throw Error("it keeps more than 65,536 registers of 32 bits alive at once");
      layout.offsets[reg] = vacant.back();
      tenants.emplace(shares_slots ? lives[reg].last : UINT32_MAX, vacant.back());
      vacant.pop_back();
    }
  }
  layout.size = uint32_t(ptx::align_up(layout.size, LaneBuffer::alignment));
  return layout;
}

void copy_lanes(ptx::Storage storage, isa::Mask lanes, const std::byte* from, std::byte* to) {
  if (storage == ptx::Storage::predicate) {
    isa::Mask& target = *reinterpret_cast<isa::Mask*>(to);
    target = (target & ~lanes) | (*reinterpret_cast<const isa::Mask*>(from) & lanes);
    return;
  }
  const size_t size = isa::size_of(storage) / isa::warp_size;
  isa::for_each_lane(lanes, [&](unsigned lane) { std::memcpy(to + lane * size, from + lane * size, size); });
}

}  // namespace drywarp::machine
