// mma.m8n8k4 for f16, in which each pair of quads multiplies matrices of its own. Cards after sm_75 compute it with
// ordinary single-precision arithmetic.
#include "isa/arithmetic/small_float.h"
#include "isa/matrix/fragment.h"

namespace drywarp::isa {
namespace {

struct QuadProduct {
  bool a_by_rows = true;
  bool b_by_columns = true;
  bool c_is_half = false;
  bool d_is_half = false;
};

// Calls `visit(lane, element, row, column)` for the accumulator of the quads from lanes `first` and `first + 16`.
template <class Visit>
void for_each_sum(unsigned first, bool is_half, Visit visit) {
  for (unsigned line = 0; line < 8; ++line) {
    const unsigned lane = first + line % 4 + line / 4 * 16;
    for (unsigned at = 0; at < 8; ++at)
      visit(lane, at, is_half ? line : (line & 5) + (at & 2), is_half ? at : (at & 5) + (line & 2));
  }
}

void multiply_by_quads(const Operation& operation, Warp& warp, Mask active) {
  const auto product = options_of<QuadProduct>(operation);
  const auto half_at = [&](unsigned first_source, unsigned lane, unsigned at) {
    return f16_format.decode(operation.source<uint32_t>(warp, first_source + at / 2)[lane] >> at % 2 * 16);
  };
  std::array<Lanes<uint32_t>, 8> results{};
  for (unsigned first = 0; first < 16; first += 4) {
    // A line is a row of A or a column of B.
    const auto factor = [&](unsigned first_source, bool by_lines, unsigned line, unsigned step) {
      const unsigned quad = first + line / 4 * 16;
      return by_lines ? half_at(first_source, quad + line % 4, step) : half_at(first_source, quad + step, line % 4);
    };
    std::array<std::array<float, 8>, 8> c;
    for_each_sum(first, product.c_is_half, [&](unsigned lane, unsigned at, unsigned row, unsigned column) {
      c[row][column] =
          product.c_is_half ? half_at(4, lane, at) : from_stored<float>(operation.source<uint32_t>(warp, 4 + at)[lane]);
    });
    for_each_sum(first, product.d_is_half, [&](unsigned lane, unsigned at, unsigned row, unsigned column) {
      const auto term = [&](unsigned step) {
        return factor(0, product.a_by_rows, row, step) * factor(2, product.b_by_columns, column, step);
      };
      if (product.d_is_half) {
        const float sum = (c[row][column] + (term(0) + term(1))) + (term(2) + term(3));
        results[at / 2][lane] |= f16_format.encode_nearest(sum) << at % 2 * 16;
      } else {
        results[at][lane] = to_stored(with_card_nan(term(0) + term(1) + term(2) + term(3) + c[row][column]));
      }
    });
  }
  for (unsigned reg = 0; reg < (product.d_is_half ? 4U : 8U); ++reg)
    for_each_lane(active, [&](unsigned lane) { operation.result<uint32_t>(warp, reg)[lane] = results[reg][lane]; });
}

}  // namespace

Choice define_quad_product(Form& form) {
  using enum ptx::Type;
  const std::vector<ptx::Type>& types = form.instruction().types;
  const auto a_layout = form.take_one_of({ptx::Modifier::row, ptx::Modifier::col});
  const auto b_layout = form.take_one_of({ptx::Modifier::row, ptx::Modifier::col});
  const bool is_known = types == std::vector{f16, f16, f16, f16} || types == std::vector{f32, f16, f16, f16} ||
                        types == std::vector{f32, f16, f16, f32};
  if (!is_known || !b_layout) return std::nullopt;
  const QuadProduct product{a_layout == ptx::Modifier::row, b_layout == ptx::Modifier::col, types[3] == f16,
                            types[0] == f16};
  Definition definition{.run = multiply_by_quads, .options = pack_options(product)};
  definition.results.assign(product.d_is_half ? 4 : 8, ptx::Storage::word);
  definition.sources.assign(product.c_is_half ? 8 : 12, ptx::Storage::word);
  return definition;
}

}  // namespace drywarp::isa
