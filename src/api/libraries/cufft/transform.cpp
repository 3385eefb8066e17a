#include "transform.h"

#include <algorithm>
#include <cmath>
#include <future>

namespace drywarp::cufft {
namespace {

using replacement::Shape;

constexpr size_t innermost = 3;

size_t volume(const PerAxis& counts) { return counts[0] * counts[1] * counts[2] * counts[3]; }

Shape shape_of(const Side& side) {
  Shape shape;
  size_t used = 0;
  for (size_t axis = innermost + 1; axis-- > 0;) {
    if (used == 0 && (side.steps[axis] == shape.run || side.counts[axis] == 1)) {
      shape.run *= side.counts[axis];
    } else {
      shape.axes[used++] = {side.counts[axis], side.steps[axis]};
    }
  }
  return shape;
}

// From the first element to the last, of one item of the batch or of all.
size_t bytes_spanned(const Side& side, bool whole_batch) {
  size_t last = 0;
  for (size_t axis = whole_batch ? 0 : 1; axis <= innermost; ++axis) last += (side.counts[axis] - 1) * side.steps[axis];
  return (last + 1) * side.element.size();
}

// Whether the output of one item can destroy the input of another.
bool items_collide(const Side& in, const Side& out) {
  const auto [from, to] = std::pair(reinterpret_cast<uintptr_t>(in.start), reinterpret_cast<uintptr_t>(out.start));
  if (in.counts[0] == 1 || from + bytes_spanned(in, true) <= to || to + bytes_spanned(out, true) <= from) return false;
  const size_t distance = in.steps[0] * in.element.size();
  return from != to || distance != out.steps[0] * out.element.size() ||
         std::max(bytes_spanned(in, false), bytes_spanned(out, false)) > distance;
}

Side items_of(Side side, size_t first, size_t count) {
  side.start = static_cast<std::byte*>(side.start) + first * side.steps[0] * side.element.size();
  side.counts[0] = count;
  return side;
}

// Calls `visit` with a pointer of the elements' own type.
template <class Visit>
void with_elements(const Side& side, size_t offset, const Visit& visit) {
  const bool is_real = side.element.is_real(), is_double = side.element.is_double();
  if (is_real && is_double) return visit(static_cast<double*>(side.start) + offset);
  if (is_real) return visit(static_cast<float*>(side.start) + offset);
  if (is_double) return visit(static_cast<Complex*>(side.start) + offset);
  visit(static_cast<std::complex<float>*>(side.start) + offset);
}

// `line` counts the lines along `axis`.
size_t offset_of_line(const Side& side, size_t axis, size_t line) {
  size_t offset = 0;
  for (size_t other = innermost + 1; other-- > 0;) {
    if (other == axis) continue;
    offset += line % side.counts[other] * side.steps[other];
    line /= side.counts[other];
  }
  return offset;
}

}  // namespace

void Transform::run(replacement::DeviceAccess& device, Side in, Side out, bool is_inverse, unsigned threads) {
  using numeric::Use;
  numeric::Staging inputs(device, numeric::arithmetic_for(in.element.type)),
      outputs(device, numeric::arithmetic_for(out.element.type));
  const bool spoils_input = out.element.is_real() && lengths_[1] * lengths_[2] > 1;
  in.start = inputs.use("idata", {in.start, in.element.type}, shape_of(in), spoils_input ? Use::update : Use::read);
  out.start = outputs.use("odata", {out.start, out.element.type}, shape_of(out), Use::write);
  for (Side* side : {&in, &out}) side->element.type = numeric::arithmetic_for(side->element.type);
  count(device, in, out);
  compute(in, out, is_inverse, threads);
  inputs.write_back();
  outputs.write_back();
}

void Transform::count(replacement::DeviceAccess& device, const Side& in, const Side& out) const {
  const bool is_half = in.element.is_real() || out.element.is_real();
  device.count(
      (is_half ? 2.5 : 5) * double(volume(lengths_)) * std::log2(double(lengths_[1] * lengths_[2] * lengths_[3])),
      in.element.is_double() ? replacement::Arithmetic::double_precision : replacement::Arithmetic::single);
}

void Transform::compute(Side in, const Side& out, bool is_inverse, unsigned threads) {
  // The half that a real signal's spectrum leaves out is along the innermost axis, which is so next to the real side.
  std::vector<size_t> axes{innermost};
  for (const size_t axis : {2, 1}) {
    if (lengths_[axis] > 1) axes.push_back(axis);
  }
  if (out.element.is_real()) std::ranges::reverse(axes);
  std::call_once(prepared_, [&] {
    for (const size_t axis : axes) lines_[axis].emplace(lengths_[axis]);
  });

  std::vector<std::byte> saved_input;
  if (items_collide(in, out)) {
    saved_input.assign(static_cast<std::byte*>(in.start), static_cast<std::byte*>(in.start) + bytes_spanned(in, true));
    in.start = saved_input.data();
  }
  if (axes.size() == 1) return transform_axis(innermost, in, out, is_inverse, threads);
  if (out.element.is_real() && in.start != out.start) {
    for (const size_t axis : axes) transform_axis(axis, in, axis == innermost ? out : in, is_inverse, threads);
    return;
  }

  // Between its axes, a few items at a time lie in a dense buffer.
  constexpr size_t buffered_elements = 1 << 18;
  const PerAxis& counts = in.element.is_real() ? out.counts : in.counts;
  const size_t item_size = volume(counts) / counts[0];
  const size_t at_once = std::clamp<size_t>(buffered_elements / item_size, 1, counts[0]);
  std::vector<Complex> buffer(at_once * item_size);
  const Side between{{CUDA_C_64F}, counts, {item_size, counts[2] * counts[3], counts[3], 1}, buffer.data()};
  for (size_t first = 0; first < counts[0]; first += at_once) {
    const size_t count = std::min(at_once, counts[0] - first);
    for (const size_t axis : axes) {
      transform_axis(axis, axis == axes.front() ? items_of(in, first, count) : items_of(between, 0, count),
                     axis == axes.back() ? items_of(out, first, count) : items_of(between, 0, count), is_inverse,
                     threads);
    }
  }
}

// Between two conjugations, the forward transform is the inverse one.
void Transform::transform_axis(size_t axis, const Side& from, const Side& to, bool is_inverse, unsigned threads) const {
  const size_t length = lengths_[axis];
  const double sign = is_inverse ? -1 : 1;
  const auto transform_lines = [&](size_t first, size_t end) {
    std::vector<Complex> in(lines_[axis]->buffer_size());
    std::vector<Complex> out(in.size());
    for (size_t line = first; line < end; ++line) {
      with_elements(from, offset_of_line(from, axis, line), [&](const auto* elements) {
        for (size_t k = 0; k < from.counts[axis]; ++k)
          in[k] = {std::real(elements[k * from.steps[axis]]), sign * std::imag(elements[k * from.steps[axis]])};
      });
      for (size_t k = from.counts[axis]; k < length; ++k) in[k] = std::conj(in[length - k]);
      lines_[axis]->apply(in, out);
      with_elements(to, offset_of_line(to, axis, line), [&]<class Value>(Value* elements) {
        for (size_t k = 0; k < to.counts[axis]; ++k) {
          if constexpr (std::is_floating_point_v<Value>) {
            elements[k * to.steps[axis]] = Value(out[k].real());
          } else {
            elements[k * to.steps[axis]] = Value(Complex(out[k].real(), sign * out[k].imag()));
          }
        }
      });
    }
  };

  constexpr size_t least_share = 1 << 15;  // elements that are worth a thread
  const size_t lines = volume(from.counts) / from.counts[axis];
  const size_t parts = std::clamp<size_t>(lines * length / least_share, 1, std::min<size_t>(threads, lines));
  std::vector<std::future<void>> helpers;
  for (size_t part = 1; part < parts; ++part)
    helpers.push_back(std::async(transform_lines, lines * part / parts, lines * (part + 1) / parts));
  transform_lines(0, lines / parts);
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace drywarp::cufft
