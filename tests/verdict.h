// What `drywarp check` writes of a correct program.
#pragma once

#include <gmock/gmock.h>

namespace drywarp {

inline auto is_clean_verdict() {
  return testing::MatchesRegex(
      "(drywarp: warning: the program launched no kernel\n)?"
      "drywarp: checked ([0-9,]+ of )?[0-9,]+ launch(es)?( and [0-9,]+ library calls?)?: no findings\n");
}

}  // namespace drywarp
