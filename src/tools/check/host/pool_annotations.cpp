// The entry points that NVTX looks for in its tool. Only its memory extension gets any functions. Not every toolkit has
// that header, so the leading members of its structures are declared here.
#include "pool_annotations.h"

extern "C" {
[[gnu::visibility("default")]] drywarp::check::PoolListener drywarp_pool_listener = nullptr;
}

namespace drywarp::check {
namespace {

struct Range {
  size_t size;
  uint64_t start;
};

struct HeapDescription {
  uint32_t version, reserved, usage, type;
  size_t range_size;
  const Range* range;
};

template <class Element>
struct Elements {
  size_t count, stride;
  const std::byte* first;

  const Element& operator[](size_t index) const { return *reinterpret_cast<const Element*>(first + index * stride); }
};

struct Registration {
  uint32_t version, type;
  uint64_t heap;
  Elements<Range> ranges;
  uint64_t* handles;
};

template <class Element>
struct Batch {
  uint32_t version, type;
  Elements<Element> elements;
};

struct Segment {
  size_t id, slot_count;
  intptr_t* slots;
};

struct Module {
  uint16_t version, size, id, compatibility;
  size_t segment_count;
  Segment* segments;
};

constexpr uint16_t memory_module = 1, memory_compatibility = 0x0102;
constexpr uint32_t sub_allocator = 1, virtual_addresses = 1;

void tell(PoolEvent event, uint64_t start, size_t size = 0) {
  if (drywarp_pool_listener != nullptr) drywarp_pool_listener(event, start, size);
}

// A handle is the address.
uint64_t register_heap(void* /*domain*/, const HeapDescription* heap) {
  if (heap->usage != sub_allocator || heap->type != virtual_addresses) return 0;
  tell(PoolEvent::add_pool, heap->range->start, heap->range->size);
  return heap->range->start;
}

void unregister_heap(void* /*domain*/, uint64_t heap) { tell(PoolEvent::remove_pool, heap); }
void reset_heap(void* /*domain*/, uint64_t heap) { tell(PoolEvent::reset_pool, heap); }

void register_regions(void* /*domain*/, const Registration* batch) {
  for (size_t index = 0; index < batch->ranges.count && batch->type == virtual_addresses; ++index) {
    tell(PoolEvent::add_piece, batch->ranges[index].start, batch->ranges[index].size);
    if (batch->handles != nullptr) batch->handles[index] = batch->ranges[index].start;
  }
}

void resize_regions(void* /*domain*/, const Batch<Range>* batch) {
  for (size_t index = 0; index < batch->elements.count && batch->type == virtual_addresses; ++index)
    tell(PoolEvent::add_piece, batch->elements[index].start, batch->elements[index].size);
}

void unregister_regions(void* /*domain*/, const Batch<uint64_t>* batch) {
  for (size_t index = 0; index < batch->elements.count; ++index) tell(PoolEvent::remove_piece, batch->elements[index]);
}

void fill_slots(const Module& module) {
  if (module.id != memory_module || module.compatibility != memory_compatibility) return;
  intptr_t* slot = module.segments[0].slots;
  const auto fill = [&](auto*... functions) { ((*slot++ = reinterpret_cast<intptr_t>(functions)), ...); };
  fill(register_heap, unregister_heap, reset_heap, register_regions, resize_regions, unregister_regions);
}

}  // namespace
}  // namespace drywarp::check

// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(void* /*export_tables*/) { return 1; }

extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtxExtension(const void* module) {
  drywarp::check::fill_slots(*static_cast<const drywarp::check::Module*>(module));
  return 1;
}
// NOLINTEND(readability-identifier-naming)
