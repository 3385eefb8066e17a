// The answer to `why`, in the source's words.
#pragma once

#include "debugger/session.h"

namespace drywarp::debug {

class WhyDialogue {
 public:
  // An expression; or a load of the latest answer, by its name or as `#2`.
  std::string ask(Session& session, const std::string& question);

 private:
  struct Subject {
    std::string name;
    const Type* type = nullptr;
    Bytes value;
    Why request;
  };

  Subject find_subject(Session& session, const std::string& question) const;
  std::string describe(Session& session, const Subject& subject, const Write& write, std::vector<Subject>& loads) const;

  std::vector<Subject> loads_;
  uint64_t halts_ = 0;  // when those were listed
};

}  // namespace drywarp::debug
