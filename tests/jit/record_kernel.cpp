#include "record_kernel.h"

#include <fmt/format.h>

#include <array>
#include <random>

#include "rig.h"

namespace drywarp::testing {
namespace {

// In these, 0 to 2 are fields of records, 3 is a value that all lanes share, and 4 is a predicate of the field's own.
constexpr std::array record_operations{
    "add.f32 {0}, {1}, {2};",
    "fma.rn.f32 {0}, {1}, {3}, {2};",
    "mul.f32 {0}, {1}, {3};",
    "max.f32 {0}, {1}, 0f00000000;",
    "abs.f32 {0}, {1};",
    "cvt.rn.f32.s32 {0}, {1};",
    "sqrt.rn.f32 {0}, {1};",
    "mad.lo.u32 {0}, {1}, {3}, {2};",
    "xor.b32 {0}, {1}, {2};",
    "min.s32 {0}, {1}, {2};",
    "shl.b32 {0}, {1}, 3;",
    "mov.b32 {0}, {3};",
    "setp.lt.s32 {4}, {1}, {2};  selp.b32 {0}, {1}, {3}, {4};",
};

class RecordWriter {
 public:
  explicit RecordWriter(uint64_t seed) : random_(seed), fields_(one_in(3) ? 2 : 4) {}

  std::string write() {
    text_ = fmt::format(
        "mad.wide.u32 %rd0, %i, {0}, %in;  mad.wide.u32 %rd1, %t, {0}, 0;  mov.u64 %rd2, tile;  "
        "cvta.shared.u64 %rd2, %rd2;  add.u64 %rd1, %rd1, %rd2;  mov.u32 %r90, 0;  st.global.u32 [%mine], 0;\n",
        4 * fields_);
    for (unsigned field = 0; field < fields_; ++field)
      text_ += fmt::format("mad.lo.u32 %r{}, %ctaid.x, 0x3f00001, {};\n", 80 + field, field);
    if (one_in(2)) text_ += "setp.gt.u32 %p9, %t, 40;  @%p9 ret;\n";
    text_ += "setp.eq.u32 %p8, %ctaid.x, 1;  setp.lt.u32 %p7, %laneid, 11;  selp.u64 %rd1, %rd1, %rd0, %p8;\n";
    for (unsigned record = 0; record < records; ++record) load(record);
    const bool loops = one_in(3);
    if (loops) text_ += "AGAIN:\n";
    for (unsigned count = below(5); count > 0; --count) operate();
    if (loops) text_ += "add.u32 %r90, %r90, 1;  setp.lt.u32 %p6, %r90, 3;  @%p6 bra AGAIN;\n";
    for (unsigned count = 1 + below(2); count > 0; --count) store(4096 * count);
    if (one_in(4)) text_ += fmt::format("st.global.u32 [%mine], {};\n", name(below(records), 1));
    return kernel_with(text_, ".shared .align 16 .b8 tile[2048];");
  }

 private:
  static constexpr unsigned records = 3;

  unsigned below(size_t limit) { return unsigned(random_() % limit); }
  bool one_in(unsigned odds) { return below(odds) == 0; }
  static std::string name(unsigned record, unsigned field) { return fmt::format("%r{}", 4 * record + field); }

  std::string list(unsigned record) {
    const unsigned twist = one_in(10) ? 1 : 0;
    std::string names;
    for (unsigned field = 0; field < fields_; ++field) names += (field == 0 ? "" : ", ") + name(record, field ^ twist);
    return "{" + names + "}";
  }

  // The second block's generic addresses point into shared memory, which sends them to the definitions.
  void load(unsigned record) {
    text_ += fmt::format("ld.global.v{}.b32 {}, [%rd0+{}];\n", fields_, list(record), 16 * below(9));
    if (one_in(3)) text_ += fmt::format("st.v{0}.b32 [%rd1], {1};  ld.v{0}.b32 {1}, [%rd1];\n", fields_, list(record));
  }

  void store(unsigned offset) {
    text_ += fmt::format("st.global.v{}.b32 [%rd0+{}], {};\n", fields_, offset, list(below(records)));
  }

  void operate() {
    const unsigned result = below(records), first = below(records), second = below(records), shared_step = below(2);
    const char* usual = record_operations[below(record_operations.size())];
    const std::string label = fmt::format("PAST{}", text_.size());
    if (one_in(4)) text_ += fmt::format("@%p{} bra {};\n", 7 + below(2), label);
    for (unsigned field = 0; field < fields_; ++field) {
      const char* operation = one_in(30) ? record_operations[below(record_operations.size())] : usual;
      text_ += fmt::format(fmt::runtime(operation), name(result, field), name(first, field),
                           name(second, one_in(30) ? 0 : field), fmt::format("%r{}", 80 + field * shared_step),
                           fmt::format("%p{}", field));
    }
    text_ += fmt::format("\n{}:\n", label);
  }

  std::mt19937_64 random_;
  unsigned fields_;
  std::string text_;
};

}  // namespace

std::string record_kernel(uint64_t seed) { return RecordWriter(seed).write(); }

}  // namespace drywarp::testing
