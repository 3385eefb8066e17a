#include "check/memory/taint_trial.h"

#include "isa/memory/address.h"

namespace drywarp::check {
namespace {

uint32_t lane_size(ptx::Storage storage) { return uint32_t(isa::size_of(storage) / isa::warp_size); }

void fill_unwritten(std::byte* bytes, Taint taint, uint32_t size, std::byte filler) {
  isa::for_each_lane(taint::unwritten_bytes(taint, size), [&](unsigned byte) { bytes[byte] = filler; });
}

}  // namespace

bool TaintLayout::has_tainted_source(const isa::Operation& subject, const isa::Warp& warp, isa::Mask active) const {
  return vectorized([&] {
    Taints any{};
    for (size_t nth = 0; nth < sources.size(); ++nth) {
      const Taints& taints = of_source(subject, warp, nth);
      for (unsigned lane = 0; lane < isa::warp_size; ++lane) any[lane] |= taints[lane];
    }
    return (lanes_where([&](unsigned lane) { return any[lane] != 0; }) & active) != 0;
  });
}

void TaintLayout::set_results(const isa::Operation& subject, isa::Warp& warp, isa::Mask active,
                              std::span<const Taints> taints) const {
  vectorized([&] {
    for (size_t nth = 0; nth < results.size(); ++nth) {
      set_lanes(subject.result<Taint>(warp, subject.definition->results.size() + nth),
                taints.empty() ? Taints{} : taints[nth], active);
    }
  });
}

std::byte* TaintTrial::copy_of(const Group& group) {
  const Region& region = *group.region;
  if (!region.is_shared()) {
    ZeroedMemory& memory = global_[{region.start, region.size}];
    if (memory.bytes().empty()) memory = ZeroedMemory(region.size);
    return memory.bytes().data();
  }
  if (shared_starts_[group.rank] == nullptr) {
    shared_[group.rank] = ZeroedMemory((size_t{1} << isa::cluster_rank_shift) - 1);
    shared_starts_[group.rank] = shared_[group.rank].bytes().data();
  }
  return shared_starts_[group.rank] + region.start;
}

std::byte* TaintTrial::find(uint64_t address, size_t size, bool writes) const {
  for (const Piece& piece : pieces_) {
    const uint64_t offset = address - piece.group.base;
    if (!piece.group.region->is_shared() && offset < piece.group.region->size)
      return piece.copy + (address - piece.stretch.address);
  }
  return isa::find_memory(*access_.warp, 0, {ptx::Space::global, address}, size, writes);
}

void TaintTrial::list_pieces(const isa::Operation& subject, isa::Mask active) {
  pieces_.clear();
  for (const isa::Access& described : subject.definition->description.accesses) {
    const bool is_data = described.data != isa::Access::Data::signal && described.data != isa::Access::Data::descriptor;
    const bool updates = described.update != isa::Access::Update::none;
    only_moves_ = only_moves_ && !updates;
    isa::for_each_stretch(described, subject, *access_.warp, active, [&](isa::Stretch stretch) {
      access_.size = stretch.size;
      access_.addresses.fill(stretch.address);
      const Group group = bounds_.find(access_, 0);
      if (group.region == nullptr || stretch.size == 0) return;
      pieces_.push_back({group, stretch, copy_of(group) + (stretch.address - group.base),
                         is_data && (described.reads || updates), is_data && described.writes});
    });
  }
}

void TaintTrial::note(Taint taint) {
  origin_ = std::max(origin_, taint & taint::origin_bits);
  only_moves_ = only_moves_ && (taint == 0 || (taint & taint::copied) != 0);
}

void TaintTrial::prepare(const isa::Operation& subject, isa::Mask active, const TaintLayout& layout, std::byte filler) {
  const isa::Warp& warp = *access_.warp;
  for (const Piece& piece : pieces_) {
    const uint64_t offset = piece.stretch.address - piece.group.base;
    std::memcpy(piece.copy, piece.group.memory + offset, piece.stretch.size);
    for (uint32_t at = 0; piece.is_read && at < piece.stretch.size; at += sizeof(uint64_t)) {
      const uint32_t size = std::min<uint32_t>(piece.stretch.size - at, sizeof(uint64_t));
      const Taint taint = unwritten_.read(access_, piece.group, piece.stretch.lane, offset + at, size);
      note(taint);
      fill_unwritten(piece.copy + at, taint, size, filler);
    }
  }
  for (size_t nth = 0; nth < layout.sources.size(); ++nth) {
    const size_t index = layout.sources[nth];
    const uint32_t size = lane_size(subject.definition->sources[index]);
    const Taints& taints = layout.of_source(subject, warp, nth);
    const isa::Mask tainted = active & tainted_lanes(taints);
    if (tainted == 0) continue;
    std::byte* const bytes = sources_[nth].bytes.data();
    std::memcpy(bytes, subject.sources[index].in(warp), size_t{size} * isa::warp_size);
    source_slots_[index] = {reinterpret_cast<uintptr_t>(bytes), 0};
    isa::for_each_lane(tainted, [&](unsigned lane) {
      note(taints[lane]);
      fill_unwritten(bytes + size_t{lane} * size, taints[lane], size, filler);
    });
  }
}

Taint TaintTrial::compare(const std::byte* one, const std::byte* other, size_t size) const {
  Taint written = taint::written_bytes;
  for (size_t byte = 0; byte < size; ++byte) written &= one[byte] == other[byte] ? written : ~(Taint{1} << byte);
  return written == taint::written_bytes ? 0 : origin_ | (only_moves_ ? taint::copied : 0) | written;
}

void TaintTrial::run(const isa::Operation& subject, const isa::Warp& warp, isa::Mask active, SiteId site,
                     const TaintLayout& layout) {
  constexpr size_t most_copies = 16;
  const isa::Definition& definition = *subject.definition;
  if (global_.size() > most_copies) global_.clear();
  access_.warp = &warp;
  access_.site = site;
  origin_ = 0;
  only_moves_ = definition.description.multiply_adds == 0;
  list_pieces(subject, active);

  isa::Grid grid = warp.grid();
  grid.window_size = 0;
  grid.services = this;
  isa::Block block = *warp.block;
  block.grid = &grid;
  block.shared = shared_starts_[block.cluster_rank];
  block.cluster_shared = shared_starts_.data();
  block.in_flight = &in_flight_;
  isa::Warp aside = warp;
  aside.block = &block;

  const size_t count = definition.results.size();
  source_slots_.assign(subject.sources, subject.sources + definition.sources.size());
  sources_.resize(layout.sources.size());
  results_.assign(2 * count, {});
  result_slots_.clear();
  for (Register& result : results_) result_slots_.push_back({reinterpret_cast<uintptr_t>(&result), 0});
  first_stores_.clear();
  isa::Operation trial = subject;
  trial.sources = source_slots_.data();
  for (const bool is_second : {false, true}) {
    prepare(subject, active, layout, is_second ? std::byte{0xFF} : std::byte{0});
    trial.results = result_slots_.data() + (is_second ? count : 0);
    (definition.body != nullptr ? definition.body : definition.run)(trial, aside, active);
    for (const Piece& piece : pieces_) {
      if (piece.is_written && !is_second)
        first_stores_.insert(first_stores_.end(), piece.copy, piece.copy + piece.stretch.size);
    }
  }

  const std::byte* first = first_stores_.data();
  for (const Piece& piece : pieces_) {
    for (uint32_t at = 0; piece.is_written && at < piece.stretch.size; at += 4) {
      const uint32_t size = std::min(piece.stretch.size - at, 4U);
      unwritten_.write(access_, piece.group, piece.stretch.lane, piece.stretch.address - piece.group.base + at, size,
                       compare(std::exchange(first, first + size), piece.copy + at, size));
    }
  }
  taints_.assign(layout.results.size(), {});
  for (size_t nth = 0; nth < layout.results.size(); ++nth) {
    const size_t index = layout.results[nth], size = lane_size(definition.results[index]);
    isa::for_each_lane(definition.results[index] == ptx::Storage::predicate ? 0 : active, [&](unsigned lane) {
      taints_[nth][lane] =
          compare(&results_[index].bytes[lane * size], &results_[count + index].bytes[lane * size], size);
    });
  }
}

}  // namespace drywarp::check
