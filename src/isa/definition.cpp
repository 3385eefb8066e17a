// Sends each opcode to its family.
#include "isa/definition.h"

#include "isa/families.h"
#include "isa/lanewise.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;
using ptx::Opcode;
using ptx::Type;

// These opcodes have a family for each kind of type.
Choice define_arithmetic(Form& form) {
  if (form.instruction().has(Modifier::cc)) return define_carry(form);
  if (form.instruction().has(Modifier::approx) || form.instruction().has(Modifier::full)) {
    return define_approximate(form);
  }
  switch (form.type()) {
    case Type::f32:
    case Type::f32x2:
    case Type::f64: return define_floating(form);
    case Type::f16:
    case Type::f16x2:
    case Type::bf16:
    case Type::bf16x2: return define_half(form);
    default: return define_integer(form);
  }
}

Choice define_in_family(Form& form) {
  using enum Opcode;
  if ((form.opcode() == st || form.opcode() == red) && form.instruction().has(Modifier::async_)) {
    return define_async_store(form);
  }
  // clang-format off
  switch (form.opcode()) {
    case abs: case add: case copysign: case cos: case div: case dp2a: case dp4a: case ex2: case fma: case lg2:
    case mad: case mad24: case max: case min: case mul: case mul24: case neg: case rcp: case rem: case rsqrt:
    case sad: case sin: case sqrt: case sub: case tanh: case testp:
      return define_arithmetic(form);
    case addc: case madc: case subc:
      return define_carry(form);
    case and_: case bfe: case bfi: case bfind: case bmsk: case brev: case clz: case cnot: case fns: case lop3:
    case not_: case or_: case popc: case prmt: case shf: case shl: case shr: case szext: case xor_:
      return define_bits(form);
    case set: case setp:
      return define_comparison(form);
    case mov: case selp: case slct:
      return define_move(form);
    case cvt:
      return define_conversion(form);
    case cvta: case getctarank: case isspacep: case mapa:
      return define_address_conversion(form);
    case atom: case red:
      return define_atomic(form);
    case cp:
      return define_async_copy(form);
    case mbarrier:
      return define_mbarrier(form);
    case ldmatrix: case mma: case movmatrix: case stmatrix: case wmma:
      return define_matrix(form);
    case vabsdiff: case vabsdiff2: case vabsdiff4: case vadd: case vadd2: case vadd4: case vavrg2: case vavrg4:
    case vmax: case vmax2: case vmax4: case vmin: case vmin2: case vmin4: case vset: case vset2: case vset4:
    case vshl: case vshr: case vsub: case vsub2: case vsub4:
      return define_video(form);
    case tex: case tld4:
      return define_texture(form);
    case suld: case sust:
      return define_surface(form);
    case suq: case txq:
      return define_image_query(form);
    case activemask: case elect: case match: case redux: case shfl: case vote:
      return define_collective(form);
    case brkpt: case fence: case membar: case nanosleep: case trap:
      return define_ordering(form);
    case applypriority: case createpolicy: case discard: case griddepcontrol: case pmevent: case prefetch:
    case prefetchu: case setmaxnreg:
      return define_hint(form);
    case ld: case ldu: case st:
      return define_load_store(form);
    case warp_sync:
      form.ignore({Modifier::warp, Modifier::sync});
      return Definition{.run = do_nothing, .sources = {ptx::Storage::word}, .convergence = Convergence::member_mask};
    case special:
      return define_special(form);
    default:
      return std::nullopt;
  }
  // clang-format on
}

}  // namespace

Definition lifting::make_definition(Handler run, std::span<const ptx::Storage> results,
                                    std::span<const ptx::Storage> sources, uint64_t options) {
  return {run, {results.begin(), results.end()}, {sources.begin(), sources.end()}, options};
}

std::optional<Definition> define(const ptx::Instruction& instruction) {
  Form form(instruction);
  Choice definition = define_in_family(form);
  return form.all_taken() ? std::move(definition) : std::nullopt;
}

}  // namespace drywarp::isa
