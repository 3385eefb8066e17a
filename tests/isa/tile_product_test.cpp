// Holds the vector paths of a tile's product against its definition, for the forms that no card at hand has too.
#include "isa/matrix/tile_product.h"

#include <gtest/gtest.h>

#include <random>

#include "isa/host.h"
#include "isa/matrix/product_form.h"

namespace drywarp::isa {
namespace {

using enum ptx::Type;

std::vector<ProductForm> all_forms() {
  std::vector<ProductForm> forms;
  const std::vector<ElementFormat> formats{{f16, 16}, {bf16, 16}, {tf32, 32}, {e4m3, 8}, {e5m2, 8},
                                           {e3m2, 8}, {e2m3, 8},  {e2m1, 8},  {e2m1, 4}, {s8, 8},
                                           {u8, 8},   {s4, 4},    {u4, 4}};
  for (const ElementFormat a : formats) {
    for (const ElementFormat b : formats) {
      for (unsigned choice = 0; choice < 6; ++choice) {
        const ptx::Type sum = std::array{f32, f16, s32}[choice / 2];
        std::optional<ProductForm> form = product_of(a, b, sum, sum, (256 << choice % 2) / a.bits, choice % 2 != 0);
        if (!form) continue;
        forms.push_back(*form);
        form->saturates = sum == s32;
        form->scales = sum != f32 || a.bits > 8 ? 0 : a.bits == 8 ? 1 : 4;
        if (*form != forms.back()) forms.push_back(*form);
      }
    }
  }
  return forms;
}

// Some seeds keep clear of infinities and NaNs, and some have many zeros.
std::array<CoreMatrix, 4> random_product(const ProductForm& form, unsigned seed) {
  std::mt19937 random(seed);
  const uint32_t mask = seed % 4 == 0 ? ~0U : seed % 2 == 0 ? 0xbfbfbfbf : 0xfbfbfbfb;
  std::array<CoreMatrix, 12> words;
  for (CoreMatrix& matrix : words)
    std::ranges::generate(matrix, [&] { return seed % 3 == 0 && random() % 8 != 0 ? 0 : random() & mask; });
  std::array<LineScales, tile_rows> scales;
  std::array<uint64_t, tile_rows> indices{};
  for (unsigned row = 0; row < tile_rows; ++row) {
    const uint32_t bytes = seed % 5 == 0 ? random() : (random() & 0x07070707) + 0x78787878;
    scales[row] = scales_in(bytes, 0, 4, form.scales == 4 ? ue4m3 : ue8m0);
    for (unsigned at = 0; at < 16; ++at) indices[row] = indices[row] << 4 | (random() % 2 == 0 ? 4 : 14);
  }
  const TileRows rows{{words.data(), &words[1], &words[2], &words[3]}, scales.data(), indices.data()};
  std::array<CoreMatrix, 4> sums{};
  const Multiplier multiplier(form);
  TileProduct(multiplier, rows, Grid{})
      .multiply({{&words[4], &words[5], &words[6], &words[7]}, &scales[tile_columns]},
                seed % 7 < 3 ? zero_sums() : TileSums{&words[8], &words[9], &words[10], &words[11]},
                {sums.data(), &sums[1], &sums[2], &sums[3]});
  return sums;
}

TEST(TileProduct, EveryWidthOfVectorsGivesTheDefinitionsBits) {
  for (const ProductForm& form : all_forms()) {
    for (unsigned seed = 0; seed < 24; ++seed) {
      limit_vector_lanes(0);
      const auto expected = random_product(form, seed);
      for (const unsigned lanes : {8, 16}) {
        limit_vector_lanes(lanes);
        EXPECT_TRUE(random_product(form, seed) == expected)
            << info(form.a.type).spelling << " by " << info(form.b.type).spelling << ", seed " << seed << ", lanes "
            << lanes;
      }
    }
  }
}

}  // namespace
}  // namespace drywarp::isa
