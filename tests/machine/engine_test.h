// The fixture of tests that hold for the interpreter and both compilers.
#pragma once

#include <gmock/gmock.h>

#include "rig.h"

namespace drywarp::testing {

template <class ValueAt>
std::vector<uint32_t> table(uint32_t count, ValueAt value_at) {
  std::vector<uint32_t> values(count);
  for (uint32_t i = 0; i < count; ++i) values[i] = uint32_t(value_at(i));
  return values;
}

class EngineTest : public ::testing::TestWithParam<Engine> {
 protected:
  // The message of the failure that a kernel must end with.
  std::string failure_of(isa::FaultKind kind, std::string ptx, const Shape& shape = {}, uint64_t input = 0) {
    const Rig::Result failure = rig.run(std::move(ptx), shape, {rig.allocate<uint32_t>(1024).address, input});
    EXPECT_TRUE(failure && failure->kind == kind) << (failure ? failure->message : "the kernel succeeded");
    return failure ? failure->message : "";
  }

  Rig rig{GetParam()};
};

}  // namespace drywarp::testing
