// Reads from an instruction what mma, wgmma and tcgen05.mma have in common.
#pragma once

#include "isa/form.h"
#include "isa/matrix/tile_product.h"

namespace drywarp::isa {

// For A of `k` elements, counting the zeros of a sparse one. Nothing where no tensor core has these types or that
// depth.
std::optional<ProductForm> product_of(ElementFormat a, ElementFormat b, ptx::Type c, ptx::Type d, unsigned k,
                                      bool is_sparse);

// The same, with the modifiers for sparse matrices, saturation and single bits.
std::optional<ProductForm> take_product(Form& form, ElementFormat a, ElementFormat b, ptx::Type c, ptx::Type d,
                                        unsigned k);

inline ElementFormat unpadded(ptx::Type type) { return {type, uint8_t(info(type).bits)}; }

// How many scales a line has, by .block_scale and its size. 0 where the kind does not have them so.
uint8_t take_scale_count(Form& form, ptx::Modifier kind);

// From the register in which some lanes of each quad have them.
std::array<uint64_t, tile_rows> sparse_indices_of(const ProductForm& form, const Lanes<uint32_t>& metadata,
                                                  unsigned selector);

// Takes `count` of a word's bytes, from `first` on.
LineScales scales_in(uint32_t word, unsigned first, unsigned count, ptx::Type type);

}  // namespace drywarp::isa
