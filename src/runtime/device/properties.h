// A card's attributes in the form of cudaDeviceProp.
#pragma once

#include "runtime/device/description.h"

namespace drywarp::runtime {

cudaDeviceProp properties_of(const DeviceDescription& card);

}  // namespace drywarp::runtime
