#include "convolution.h"

#include "numeric/lapack.h"
#include "onednn.h"

namespace drywarp::cudnn {
namespace {

// Reverses each window of a packed filter.
template <class Real>
void flip(std::vector<Real>& filter, const Convolution& convolution) {
  const int64_t window = product_of(std::span(convolution.tensors[1].sizes).subspan(2));
  for (auto start = filter.begin(); start != filter.end() && convolution.geometry.flips; start += window)
    std::reverse(start, start + window);
}

// For each place in the window and then each in the output, the input's place within one channel, or -1 for padding.
Sizes places_under_windows(const Convolution& convolution) {
  const auto& [x, w, y] = convolution.tensors;
  const Geometry& geometry = convolution.geometry;
  Sizes places{0};
  int64_t outputs = 1;
  for (size_t axis = 0; axis < geometry.strides.size(); ++axis) {
    const int64_t length = x.sizes[2 + axis], window = w.sizes[2 + axis], count = y.sizes[2 + axis];
    Sizes wider;
    for (int64_t earlier = 0; earlier < std::ssize(places); earlier += outputs) {
      for (int64_t tap = 0; tap < window; ++tap) {
        for (int64_t output = 0; output < outputs * count; ++output) {
          const int64_t outer = places[earlier + output / count];
          const int64_t place =
              output % count * geometry.strides[axis] + tap * geometry.dilations[axis] - geometry.before[axis];
          wider.push_back(outer < 0 || place < 0 || place >= length ? -1 : outer * length + place);
        }
      }
    }
    places = std::move(wider);
    outputs *= count;
  }
  return places;
}

// In double precision, as products with the unfolded input.
Values convolve_by_blas(DeviceAccess& device, const Convolution& convolution) {
  const auto result = size_t(convolution.pass);
  std::array<Values, 3> values;
  for (size_t index = 0; index < 3; ++index)
    values[index] =
        index == result ? Values(convolution.tensors[index].count()) : convolution.tensors[index].read(device);
  flip(values[1], convolution);
  const Sizes places = places_under_windows(convolution);
  const auto& [x, w, y] = convolution.tensors;
  const int64_t groups = convolution.groups(), inputs = w.sizes[1], filters = w.sizes[0] / groups;
  const int64_t area = product_of(std::span(x.sizes).subspan(2)), outputs = product_of(std::span(y.sizes).subspan(2)),
                taps = w.count() / w.sizes[0];
  Values unfolded(inputs * places.size());
  for (int64_t part = 0; part < x.sizes[0] * groups; ++part) {
    double *image = &values[0][part * inputs * area], *weights = &values[1][part % groups * filters * taps],
           *sums = &values[2][part * filters * outputs];
    if (convolution.pass == Pass::data)
      blas(CUDA_R_64F, "?gemm", 'N', 'T', outputs, taps, filters, Number(1), sums, outputs, weights, taps, Number(0),
           unfolded.data(), outputs);
    for (auto element = unfolded.begin(); element != unfolded.end(); image += area) {
      for (const int64_t place : places) {
        if (convolution.pass != Pass::data) *element = place < 0 ? 0 : image[place];
        if (convolution.pass == Pass::data && place >= 0) image[place] += *element;
        ++element;
      }
    }
    if (convolution.pass == Pass::forward)
      blas(CUDA_R_64F, "?gemm", 'N', 'N', outputs, filters, taps, Number(1), unfolded.data(), outputs, weights, taps,
           Number(0), sums, outputs);
    if (convolution.pass == Pass::filter)
      blas(CUDA_R_64F, "?gemm", 'T', 'N', taps, filters, outputs, Number(1), unfolded.data(), outputs, sums, outputs,
           Number(1), weights, taps);
  }
  if (convolution.pass == Pass::filter) flip(values[1], convolution);
  return std::move(values[result]);
}

// Where it can, oneDNN works on the program's own arrays. The others pass through packed copies.
bool convolve_in_single(DeviceAccess& device, const Convolution& convolution, Blend blend) {
  const auto result = size_t(convolution.pass);
  Staging staging(device, CUDA_R_32F);
  std::array<void*, 3> arrays{};
  std::array<Sizes, 3> strides;
  std::array<std::vector<float>, 3> copies;
  for (size_t index = 0; index < 3; ++index) {
    const Operand& tensor = convolution.tensors[index];
    const bool is_direct =
        (index != 1 || !convolution.geometry.flips) && (index != result || (blend.alpha == 1 && blend.beta == 0));
    strides[index] =
        tensor.is_packed(true) && is_direct ? packed_strides(tensor.sizes, true) : packed_strides(tensor.sizes);
    if (is_direct && (tensor.is_packed(true) || tensor.is_packed(false))) {
      arrays[index] =
          staging.use(tensor.name, tensor.pointer, tensor.shape(), index == result ? Use::write : Use::read);
      continue;
    }
    const Values values = index == result ? Values(tensor.count()) : tensor.read(device);
    copies[index].assign(values.begin(), values.end());
    if (index == 1) flip(copies[1], convolution);
    arrays[index] = copies[index].data();
  }
  if (!convolve_by_onednn(convolution, arrays, strides)) return false;
  staging.write_back();
  if (copies[result].empty()) return true;
  if (result == 1) flip(copies[1], convolution);
  convolution.tensors[result].write(device, {copies[result].begin(), copies[result].end()}, blend);
  return true;
}

}  // namespace

void Geometry::validate() const {
  require_valid(after.size() == before.size() && strides.size() == before.size() && dilations.size() == before.size(),
                "the axes differ in number");
  for (size_t axis = 0; axis < before.size(); ++axis)
    require_valid(before[axis] >= 0 && after[axis] >= 0 && strides[axis] > 0 && dilations[axis] > 0,
                  "a padding is negative, or a stride or dilation is not positive");
}

Sizes Geometry::output_sizes(const Tensor& x, const Tensor& w) const {
  require_valid(x.sizes.size() == strides.size() + 2 && w.sizes.size() == x.sizes.size() && !strides.empty(),
                "the input, the filter and the convolution differ in their axes");
  require_valid(x.sizes[1] % w.sizes[1] == 0 && w.sizes[0] % (x.sizes[1] / w.sizes[1]) == 0,
                "the channels of the input and the filter do not go together");
  Sizes sizes{x.sizes[0], w.sizes[0]};
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    const int64_t room = before[axis] + x.sizes[2 + axis] + after[axis] - (w.sizes[2 + axis] - 1) * dilations[axis] - 1;
    require_valid(room >= 0, "the filter is larger than the padded input");
    sizes.push_back(room / strides[axis] + 1);
  }
  return sizes;
}

Convolution::Convolution(Pass given_pass, Geometry given_geometry, std::array<Operand, 3> given_tensors)
    : pass(given_pass),
      geometry(std::move(given_geometry)),
      tensors(std::move(given_tensors)),
      threads(services().threads()) {
  require_valid(geometry.output_sizes(tensors[0], tensors[1]) == tensors[2].sizes,
                "the output's sizes are not those that the convolution gives");
  require_openblas();
}

void Convolution::run(DeviceAccess& device, Blend blend) const {
  const Type type = tensors[0].type();
  count_products(device, type, double(tensors[2].count()) * double(tensors[1].count()) / double(tensors[1].sizes[0]));
  if (arithmetic_for(tensors[size_t(pass)].type()) == CUDA_R_32F && has_onednn() &&
      convolve_in_single(device, *this, blend))
    return;
  tensors[size_t(pass)].write(device, convolve_by_blas(device, *this), blend);
}

}  // namespace drywarp::cudnn
