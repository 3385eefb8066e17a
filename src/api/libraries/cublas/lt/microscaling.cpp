#include "microscaling.h"

#include "isa/arithmetic/small_float.h"

namespace drywarp::cublas {
namespace {

// Calls `visit(bytes, scale, first, count)` for each block, whose elements are so many from that offset on.
template <class Visit>
void for_each_block(DeviceAccess& device, const Microscaled& matrix, Use use, const Visit& visit) {
  const View& view = matrix.view;
  const int64_t per_byte = view.layout.type == CUDA_R_4F_E2M1 ? 2 : 1, width = 32 / per_byte;
  const int64_t blocks = (view.run() + width - 1) / width, across = (blocks + 3) / 4, down = (view.lines() + 127) / 128;
  Pointer start = view.pointer(matrix.address).with_stride(view.layout.stride / per_byte);
  start.type = CUDA_R_8U;
  const Shape shape = Shape::matrix(view.run() / per_byte, view.lines(), view.layout.leading / per_byte);
  auto* const bytes = static_cast<uint8_t*>(reach(device, view.name, start, shape, use, matrix.batch));
  // The scales lie in tiles of 128 lines and 4 blocks. Their padding need not have values.
  constexpr int64_t tile = 512;
  const auto* const tiles = static_cast<const uint8_t*>(matrix.scales) + matrix.batch * down * across * tile;
  const std::string name = view.name + std::string("'s scale");
  for (int64_t line = 0; line < view.lines(); ++line) {
    const int64_t offset = line / 128 * across * tile + line % 32 * 16 + line % 128 / 32 * 4;
    Shape own = Shape::matrix(4, across, tile);
    own.last = {blocks, -4};
    uint8_t* const scales = device.use(name, const_cast<uint8_t*>(tiles) + offset, own, use);
    for (int64_t block = 0; block < blocks; ++block) {
      visit(bytes, scales[block / 4 * tile + block % 4], line * view.layout.leading + block * width,
            std::min(width, view.run() - block * width));
    }
  }
}

}  // namespace

void Microscaled::read(DeviceAccess& device, float* values) const {
  const Type type = view.layout.type;
  for_each_block(device, *this, Use::read, [&](const uint8_t* bytes, uint8_t scale, int64_t first, int64_t count) {
    const bool is_packed = type == CUDA_R_4F_E2M1;
    const float factor = is_packed       ? isa::e4m3_format.decode(scale & 0x7f)
                         : scale == 0xff ? NAN
                                         : std::ldexp(1.0F, scale - 127);
    for (int64_t index = first; index < first + count; ++index)
      values[index] = factor * (is_packed ? isa::e2m1_format.decode(bytes[index / 2] >> index % 2 * 4 & 15)
                                          : float(load(type, bytes, index).real()));
  });
}

void Microscaled::write(DeviceAccess& device, const float* values) const {
  const Type type = view.layout.type;
  for_each_block(device, *this, Use::write, [&](uint8_t* bytes, uint8_t& scale, int64_t first, int64_t count) {
    float most = 0;
    for (const float value : std::span(values + first, count)) most = std::max(most, std::abs(value));
    if (type != CUDA_R_4F_E2M1) {
      const double exponent =
          std::clamp(std::ceil(std::log2(most / (type == CUDA_R_8F_E4M3 ? 448.0 : 57344.0))), -127.0, 127.0);
      scale = uint8_t(exponent + 127);
      for (int64_t index = first; index < first + count; ++index)
        store(type, bytes, index, std::ldexp(values[index], -int(exponent)));
      return;
    }
    store(CUDA_R_8F_E4M3, &scale, 0, most / 6);
    const auto code = [factor = isa::e4m3_format.decode(scale)](float value) {
      return factor == 0 ? 0 : isa::e2m1_format.encode_nearest(std::clamp(value / factor, -6.0F, 6.0F));
    };
    for (int64_t index = first; index < first + count; index += 2)
      bytes[index / 2] = uint8_t(code(values[index]) | code(values[index + 1]) << 4);
  });
}

}  // namespace drywarp::cublas
