#include "launch_attributes.h"

#include "arguments.h"

namespace drywarp::api {
namespace {

bool takes(AttributeUse use, cudaLaunchAttributeID attribute) {
  switch (attribute) {
    case cudaLaunchAttributeAccessPolicyWindow:
    case cudaLaunchAttributePriority:
    case cudaLaunchAttributeMemSyncDomainMap:
    case cudaLaunchAttributeMemSyncDomain: return true;
    case cudaLaunchAttributeSynchronizationPolicy: return use == AttributeUse::stream;
    case cudaLaunchAttributeCooperative:
    case cudaLaunchAttributeClusterDimension:
    case cudaLaunchAttributeClusterSchedulingPolicyPreference:
    case cudaLaunchAttributeDeviceUpdatableKernelNode:
    case cudaLaunchAttributePreferredSharedMemoryCarveout:
    case cudaLaunchAttributeNvlinkUtilCentricScheduling: return use != AttributeUse::stream;
    case cudaLaunchAttributeIgnore:
    case cudaLaunchAttributeProgrammaticStreamSerialization:
    case cudaLaunchAttributeProgrammaticEvent:
    case cudaLaunchAttributePreferredClusterDimension:
    case cudaLaunchAttributeLaunchCompletionEvent: return use == AttributeUse::launch;
    default: return false;
  }
}

bool is_sound_hint(AttributeUse use, cudaLaunchAttributeID attribute, const cudaLaunchAttributeValue& value) {
  const DeviceDescription& card = Runtime::get().current_device().card();
  switch (attribute) {
    case cudaLaunchAttributeAccessPolicyWindow: {
      const cudaAccessPolicyWindow& window = value.accessPolicyWindow;
      return window.num_bytes <= size_t(card[cudaDevAttrMaxAccessPolicyWindowSize]) && window.hitRatio >= 0 &&
             window.hitRatio <= 1 && window.missProp != cudaAccessPropertyPersisting;
    }
    case cudaLaunchAttributeSynchronizationPolicy:
      return value.syncPolicy >= cudaSyncPolicyAuto && value.syncPolicy <= cudaSyncPolicyBlockingSync;
    case cudaLaunchAttributeClusterSchedulingPolicyPreference:
      return use == AttributeUse::node ||
             unsigned(value.clusterSchedulingPolicyPreference) <= cudaClusterSchedulingPolicyLoadBalancing;
    case cudaLaunchAttributeMemSyncDomainMap:
      return std::max(value.memSyncDomainMap.default_, value.memSyncDomainMap.remote) <
             card[cudaDevAttrMemSyncDomainCount];
    case cudaLaunchAttributeMemSyncDomain: return unsigned(value.memSyncDomain) <= cudaLaunchMemSyncDomainRemote;
    case cudaLaunchAttributePreferredSharedMemoryCarveout: return value.sharedMemCarveout <= 100;
    case cudaLaunchAttributeNvlinkUtilCentricScheduling: return value.nvlinkUtilCentricScheduling <= 1;
    default: return true;
  }
}

bool names_event(cudaLaunchAttributeID attribute) {
  return attribute == cudaLaunchAttributeProgrammaticEvent || attribute == cudaLaunchAttributeLaunchCompletionEvent;
}

// What depends on the stream. Both kinds of event have the same first fields.
void check_in_stream(const cudaLaunchAttribute& attribute, const Stream& stream) {
  if (attribute.id == cudaLaunchAttributeDeviceUpdatableKernelNode && !stream.is_being_captured())
    fail(cudaErrorNotSupported, {"only a graph's node can be updated from the device"});
  if (!names_event(attribute.id)) return;
  const unsigned flags = event_of(attribute.val.programmaticEvent.event)->flags();
  if ((flags & (cudaEventDisableTiming | cudaEventInterprocess)) != cudaEventDisableTiming)
    fail(cudaErrorNotSupported,
         {"a launch's event needs cudaEventDisableTiming, and cannot be shared between processes"});
  require(unsigned(attribute.val.programmaticEvent.flags) <= cudaEventRecordExternal);
  require(attribute.val.programmaticEvent.flags == 0 || stream.is_being_captured(), cudaErrorIllegalState);
}

// It is only a hint, but must be a multiple of the size that is required.
void check_preferred_cluster(const LaunchShape& shape) {
  const auto hint = shape.hints.find(cudaLaunchAttributePreferredClusterDimension);
  if (hint == shape.hints.end()) return;
  const auto [x, y, z] = hint->second.preferredClusterDim;
  const isa::Dim3 preferred{x, y, z};
  for (unsigned axis = 0; axis < 3 && preferred.volume() != 0; ++axis) {
    require(shape.cluster && (*shape.cluster)[axis] != 0 && preferred[axis] % (*shape.cluster)[axis] == 0,
            cudaErrorInvalidClusterSize);
  }
}

}  // namespace

void set_attribute(LaunchShape& shape, AttributeUse use, cudaLaunchAttributeID attribute,
                   const cudaLaunchAttributeValue& value) {
  if (!takes(use, attribute)) fail(cudaErrorInvalidValue, {"there is no such attribute for this kind of object"});
  if (!is_sound_hint(use, attribute, value)) fail(cudaErrorInvalidValue, {"an attribute's value is out of its range"});
  switch (attribute) {
    case cudaLaunchAttributeIgnore: break;
    case cudaLaunchAttributeCooperative: shape.cooperative = value.cooperative != 0; break;
    case cudaLaunchAttributePriority: shape.priority = value.priority; break;
    case cudaLaunchAttributeProgrammaticStreamSerialization:
      shape.is_dependent = value.programmaticStreamSerializationAllowed != 0;
      break;
    case cudaLaunchAttributeClusterDimension:
      shape.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
      if (shape.cluster == isa::Dim3{0, 0, 0}) shape.cluster.reset();
      break;
    case cudaLaunchAttributeDeviceUpdatableKernelNode:
      if (value.deviceUpdatableKernelNode.deviceUpdatable != 0)
        refuse("kernel nodes that the device updates are not supported");
      break;
    default: shape.hints[attribute] = value;
  }
}

cudaLaunchAttributeValue get_attribute(const LaunchShape& shape, AttributeUse use, cudaLaunchAttributeID attribute) {
  require(takes(use, attribute) && attribute != cudaLaunchAttributeNvlinkUtilCentricScheduling);
  if (const auto hint = shape.hints.find(attribute); hint != shape.hints.end()) return hint->second;
  const isa::Dim3 cluster = shape.cluster.value_or(isa::Dim3{0, 0, 0});
  const bool has_domains = Runtime::get().current_device().card()[cudaDevAttrMemSyncDomainCount] > 1;
  switch (attribute) {
    case cudaLaunchAttributeCooperative: return {.cooperative = int(shape.cooperative)};
    case cudaLaunchAttributePriority: return {.priority = shape.priority.value_or(0)};
    case cudaLaunchAttributeClusterDimension: return {.clusterDim = {cluster.x, cluster.y, cluster.z}};
    case cudaLaunchAttributeSynchronizationPolicy: return {.priority = -1};  // which is no policy
    case cudaLaunchAttributeMemSyncDomainMap: return {.memSyncDomainMap = {0, uint8_t(has_domains)}};
    default: return {};
  }
}

LaunchShape shape_of(const cudaLaunchConfig_t& configuration) {
  LaunchShape shape = shape_of(configuration.gridDim, configuration.blockDim, configuration.dynamicSmemBytes);
  for (const cudaLaunchAttribute& attribute : array_at(configuration.attrs, configuration.numAttrs))
    set_attribute(shape, AttributeUse::launch, attribute.id, attribute.val);
  return shape;
}

void issue_launch(const cudaLaunchConfig_t& configuration,
                  const std::function<KernelLaunch(Stream&, LaunchShape)>& plan) {
  const std::shared_ptr<Stream> stream = stream_of(configuration.stream);
  const std::span attributes = array_at(configuration.attrs, configuration.numAttrs);
  try {
    for (const cudaLaunchAttribute& attribute : attributes) check_in_stream(attribute, *stream);
    KernelLaunch launch = plan(*stream, shape_of(configuration));
    check_preferred_cluster(launch.shape);
    stream->launch(std::move(launch));
  } catch (const CudaError& error) {
    stream->spoil_capture(error.code());
    throw;
  }
  // A card may let such an event pass before the kernel ends, but need not, and here it never does.
  for (const auto& [id, padding, value] : attributes) {
    if (!names_event(id)) continue;
    stream->record(event_of(value.programmaticEvent.event), value.programmaticEvent.flags != 0,
                   id == cudaLaunchAttributeProgrammaticEvent
                       ? programmatic_edge
                       : cudaGraphEdgeData{cudaGraphKernelNodePortLaunchCompletion});
  }
}

}  // namespace drywarp::api
