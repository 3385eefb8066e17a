// The attributes that launches, streams and kernel nodes share, and which of them each takes.
#pragma once

#include "call.h"

namespace drywarp::api {

enum class AttributeUse : uint8_t { launch = 1, stream = 2, node = 4 };

// All of these check what a card would check.

// `shape` may be that of no launch, for a stream's hints and priority.
void set_attribute(LaunchShape& shape, AttributeUse use, cudaLaunchAttributeID attribute,
                   const cudaLaunchAttributeValue& value);
cudaLaunchAttributeValue get_attribute(const LaunchShape& shape, AttributeUse use, cudaLaunchAttributeID attribute);

LaunchShape shape_of(const cudaLaunchConfig_t& configuration);

// Plans a launch with `plan`, issues it, and records the events that its attributes name. A failure spoils a capture.
void issue_launch(const cudaLaunchConfig_t& configuration,
                  const std::function<KernelLaunch(Stream&, LaunchShape)>& plan);

}  // namespace drywarp::api
