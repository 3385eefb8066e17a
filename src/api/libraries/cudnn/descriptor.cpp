// The graph API's descriptors. Every graph has one engine, which has no knobs and needs no workspace.
#include "descriptor.h"

#include <bit>

namespace drywarp::cudnn {
namespace {

Handles<Descriptor> descriptors("descriptor", CUDNN_STATUS_BAD_PARAM_NULL_POINTER);

size_t element_size(cudnnBackendAttributeType_t type) {
  switch (type) {
    case CUDNN_TYPE_BOOLEAN:
    case CUDNN_TYPE_CHAR: return 1;
    case CUDNN_TYPE_HANDLE:
    case CUDNN_TYPE_INT64:
    case CUDNN_TYPE_DOUBLE:
    case CUDNN_TYPE_VOID_PTR:
    case CUDNN_TYPE_BACKEND_DESCRIPTOR: return 8;
    case CUDNN_TYPE_FRACTION: return sizeof(cudnnFraction_t);
    default: return 4;
  }
}

Descriptor::Attribute attribute_with(const Descriptor& part) {
  return {CUDNN_TYPE_BACKEND_DESCRIPTOR, {}, {std::make_shared<Descriptor>(part)}};
}

Descriptor::Attribute attribute_with(int64_t value) {
  const auto bytes = std::bit_cast<std::array<std::byte, sizeof value>>(value);
  return {CUDNN_TYPE_INT64, {bytes.begin(), bytes.end()}};
}

// Tests what the program has set, and adds what it may ask for.
void finalize(Descriptor& descriptor) {
  auto& attributes = descriptor.attributes;
  switch (descriptor.kind) {
    case CUDNN_BACKEND_TENSOR_DESCRIPTOR: {
      const Sizes sizes = descriptor.list<int64_t>(CUDNN_ATTR_TENSOR_DIMENSIONS),
                  strides = descriptor.list<int64_t>(CUDNN_ATTR_TENSOR_STRIDES);
      require_valid(sizes.size() == strides.size() && std::ranges::min(sizes) > 0 && std::ranges::min(strides) >= 0,
                    "the sizes or strides are out of range");
      break;
    }
    case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR:
      descriptor.part(CUDNN_ATTR_OPERATIONGRAPH_OPS);
      attributes[CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT] = attribute_with(1);
      break;
    case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR: {
      const Descriptor engine{CUDNN_BACKEND_ENGINE_DESCRIPTOR,
                              true,
                              {{CUDNN_ATTR_ENGINE_OPERATION_GRAPH, descriptor[CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH]},
                               {CUDNN_ATTR_ENGINE_GLOBAL_INDEX, attribute_with(0)}}};
      Descriptor choice{
          CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, false, {{CUDNN_ATTR_ENGINECFG_ENGINE, attribute_with(engine)}}};
      finalize(choice);
      attributes[CUDNN_ATTR_ENGINEHEUR_RESULTS] = attribute_with(choice);
      break;
    }
    case CUDNN_BACKEND_ENGINECFG_DESCRIPTOR: attributes[CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE] = attribute_with(0); break;
    case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR:
      descriptor.part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
      attributes[CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE] = attribute_with(0);
      break;
    case CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR:
    case CUDNN_BACKEND_POINTWISE_DESCRIPTOR:
    case CUDNN_BACKEND_ENGINE_DESCRIPTOR:
    case CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR:
    case CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR: break;
    default: validate_operation(descriptor);
  }
  descriptor.is_final = true;
}

const Descriptor& final_descriptor(cudnnBackendDescriptor_t handle) {
  require_valid(handle != nullptr, "a descriptor is null");
  require(descriptors[handle].is_final, CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED, "a descriptor has not been finalized");
  return descriptors[handle];
}

}  // namespace
}  // namespace drywarp::cudnn

using namespace drywarp::cudnn;

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t kind, cudnnBackendDescriptor_t* descriptor) {
  return call(__func__, [&] { descriptors.create(descriptor, {kind}); });
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  return call(__func__, [&] {
    if (descriptor != nullptr) descriptors.destroy(descriptor);
  });
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  return call(__func__, [&] { finalize(descriptors[descriptor]); });
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t handle, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count, const void* elements) {
  return call(__func__, [&] {
    Descriptor& descriptor = descriptors[handle];
    constexpr int first_of_later_kinds = 100, types_with_later_ones = 64;
    require_valid(name <= CUDNN_ATTR_POINTWISE_AXIS || name >= first_of_later_kinds, "the attribute is unknown");
    require(unsigned(type) < types_with_later_ones, CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE,
            "the attribute's type is unknown");
    if (count == 0 && type == CUDNN_TYPE_BACKEND_DESCRIPTOR) return;
    require_valid(count > 0, "`elementCount` is not positive");
    require_on_host(elements, "arrayOfElements");
    Descriptor::Attribute attribute{type};
    if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
      for (void* const part : std::span(static_cast<void* const*>(elements), count))
        attribute.parts.push_back(std::make_shared<Descriptor>(final_descriptor(part)));
    } else {
      attribute.bytes.assign(static_cast<const std::byte*>(elements),
                             static_cast<const std::byte*>(elements) + count * element_size(type));
    }
    descriptor.attributes[name] = std::move(attribute);
  });
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t handle, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t wanted, int64_t* count,
                                       void* elements) {
  return call(__func__, [&] {
    const Descriptor& descriptor = descriptors[handle];
    if (name == CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION) refuse("a plan as text");
    // Lists of knobs, notes and layouts are empty.
    const Descriptor::Attribute attribute = descriptor.has(name) ? descriptor[name] : Descriptor::Attribute{type};
    require(type == attribute.type, CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE, "the attribute has another type");
    const auto size = int64_t(attribute.parts.size() + attribute.bytes.size() / element_size(type));
    const int64_t given = elements != nullptr ? std::clamp<int64_t>(wanted, 0, size) : 0;
    if (count != nullptr) *count = elements != nullptr && wanted > 0 ? given : size;
    if (attribute.parts.empty())
      return void(std::copy_n(attribute.bytes.begin(), given * element_size(type), static_cast<std::byte*>(elements)));
    for (int64_t index = 0; index < given; ++index)
      descriptors[static_cast<void**>(elements)[index]] = *attribute.parts[index];
  });
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan, cudnnBackendDescriptor_t pack) {
  return call(__func__, [&] {
    const Descriptor& engine =
        final_descriptor(plan).part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).part(CUDNN_ATTR_ENGINECFG_ENGINE);
    enqueue(stream_of(handle), work_of(engine.part(CUDNN_ATTR_ENGINE_OPERATION_GRAPH), final_descriptor(pack)));
  });
}
