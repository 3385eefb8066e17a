#include "runtime/graphs/graph_memory.h"

#include "runtime/status.h"

namespace drywarp::runtime {

std::shared_ptr<GraphBuffer> GraphMemory::reserve(size_t size) {
  auto buffer =
      std::make_shared<GraphBuffer>(memory_, Allocation{.size = size, .owner = Owner::graph, .device = device_});
  const std::scoped_lock lock(mutex_);
  known_.insert_or_assign(buffer->address(), buffer);
  return buffer;
}

std::shared_ptr<GraphBuffer> GraphMemory::find(Address address) const {
  const std::scoped_lock lock(mutex_);
  const auto entry = known_.find(address);
  std::shared_ptr<GraphBuffer> buffer = entry != known_.end() ? entry->second.lock() : nullptr;
  if (!buffer) fail(cudaErrorInvalidValue, {"no allocation of a graph starts at the pointer", address});
  return buffer;
}

void GraphMemory::begin_use(const std::shared_ptr<const Buffer>& buffer) {
  const std::scoped_lock lock(mutex_);
  if (in_use_.contains(buffer->address())) return;
  set_used(used_.current + buffer->size());
  in_use_.emplace(buffer->address(), buffer);
  if (used_.current > reserved_.current) reserved_.add(used_.current - reserved_.current);
}

std::shared_ptr<const Buffer> GraphMemory::end_use(Address address) {
  const std::scoped_lock lock(mutex_);
  auto entry = in_use_.extract(address);
  if (!entry) return nullptr;
  set_used(used_.current - entry.mapped()->size());
  return std::move(entry.mapped());
}

bool GraphMemory::in_use(Address address) const {
  const std::scoped_lock lock(mutex_);
  const auto next = in_use_.upper_bound(address);
  return next != in_use_.begin() && address - std::prev(next)->first < std::prev(next)->second->size();
}

// A card counts memory as used while any graph is mapped to it, and so until a trim.
uint64_t GraphMemory::attribute(cudaGraphMemAttributeType which) const {
  require(unsigned(which) <= cudaGraphMemAttrReservedMemHigh);
  const std::scoped_lock lock(mutex_);
  if (which == cudaGraphMemAttrUsedMemHigh) return round_up(used_.high, pool_chunk);
  return round_up(which == cudaGraphMemAttrReservedMemHigh ? reserved_.high : reserved_.current, pool_chunk);
}

void GraphMemory::reset_high_water_mark(cudaGraphMemAttributeType which) {
  require(which == cudaGraphMemAttrUsedMemHigh || which == cudaGraphMemAttrReservedMemHigh);
  const std::scoped_lock lock(mutex_);
  Gauge& gauge = which == cudaGraphMemAttrUsedMemHigh ? used_ : reserved_;
  gauge.high = gauge.current;
}

void GraphMemory::trim() {
  const std::scoped_lock lock(mutex_);
  reserved_.current = used_.current;
}

void GraphMemory::reset() {
  const std::scoped_lock lock(mutex_);
  in_use_.clear();
  set_used(0);
  used_ = reserved_ = {};
}

void GraphMemory::set_used(uint64_t bytes) {
  bytes > used_.current ? memory_.charge(device_, bytes - used_.current)
                        : memory_.refund(device_, used_.current - bytes);
  used_ = {bytes, std::max(used_.high, bytes)};
}

}  // namespace drywarp::runtime
