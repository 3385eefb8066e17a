// Runs probes on the virtual GPU.
#pragma once

#include <cstring>
#include <stdexcept>

#include "probe.h"
#include "rig.h"

namespace drywarp::probes {

class Replayer {
 public:
  explicit Replayer(testing::Engine engine) : rig_(engine) {}

  // The results last until the next run. Throws if the kernel is refused or fails.
  std::span<const uint64_t> run(const Probe& probe, bool divergent = false) {
    if (std::max(probe.sources.size(), probe.results.size()) > max_operands) throw std::length_error(probe.text);
    const auto results = results_.data.first(probe.results.size() * cases);
    std::memset(results.data(), 0, results.size_bytes());
    std::ranges::copy(make_sources(probe), sources_.data.begin());
    std::ranges::copy(fresh_tiles_, tiles_.data.begin());
    const auto failure = rig_.run(kernel_text(probe, divergent), {{cases / block_size}, {block_size}},
                                  {sources_.address, results_.address, tiles_.address});
    if (failure) throw std::runtime_error(failure->message);
    return results;
  }

 private:
  static constexpr size_t max_operands = 160;

  testing::Rig rig_;
  std::vector<uint8_t> fresh_tiles_ = make_tiles();
  testing::Buffer<uint64_t> sources_ = rig_.allocate<uint64_t>(max_operands * cases);
  testing::Buffer<uint64_t> results_ = rig_.allocate<uint64_t>(max_operands * cases);
  testing::Buffer<uint8_t> tiles_ = rig_.upload(fresh_tiles_);
};

}  // namespace drywarp::probes
