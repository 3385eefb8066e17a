#include "runtime/graphs/graph_memory.h"

#include "runtime/status.h"

namespace drywarp::runtime {

std::shared_ptr<const Buffer> GraphMemory::reserve(size_t size) {
  return std::make_shared<Buffer>(memory_, Allocation{.size = size, .owner = Owner::graph, .device = device_});
}

void GraphMemory::begin_use(const std::shared_ptr<const Buffer>& buffer) {
  const std::scoped_lock lock(mutex_);
  if (!in_use_.emplace(buffer->address(), buffer).second) return;
  used_.add(buffer->size());
  if (used_.current > reserved_.current) reserved_.add(used_.current - reserved_.current);
}

std::shared_ptr<const Buffer> GraphMemory::end_use(Address address) {
  const std::scoped_lock lock(mutex_);
  auto entry = in_use_.extract(address);
  if (!entry) return nullptr;
  used_.current -= entry.mapped()->size();
  return std::move(entry.mapped());
}

bool GraphMemory::in_use(Address address) const {
  const std::scoped_lock lock(mutex_);
  return in_use_.contains(address);
}

// A card counts memory as used while any graph is mapped to it, and so until a trim.
uint64_t GraphMemory::attribute(cudaGraphMemAttributeType which) const {
  require(unsigned(which) <= cudaGraphMemAttrReservedMemHigh);
  const std::scoped_lock lock(mutex_);
  if (which == cudaGraphMemAttrUsedMemHigh) return used_.high;
  return which == cudaGraphMemAttrReservedMemHigh ? reserved_.high : reserved_.current;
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
  used_ = reserved_ = {};
}

}  // namespace drywarp::runtime
