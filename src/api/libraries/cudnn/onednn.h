// Convolutions in single precision by oneDNN 3, which is opened on first use.
#pragma once

#include "convolution.h"

namespace drywarp::cudnn {

bool has_onednn();

// `arrays` are x, w and y on the host, with these strides. Returns false if oneDNN has no way for these sizes.
bool convolve_by_onednn(const Convolution& convolution, const std::array<void*, 3>& arrays,
                        const std::array<Sizes, 3>& strides);

}  // namespace drywarp::cudnn
