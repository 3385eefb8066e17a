#include "isa/fault.h"

namespace drywarp::isa {
namespace {

// The initial-exec model never allocates, so a signal handler may read it.
[[gnu::tls_model("initial-exec")]] thread_local FaultCatcher* catcher = nullptr;

}  // namespace

FaultCatcher::FaultCatcher() { catcher = this; }
FaultCatcher::~FaultCatcher() { catcher = nullptr; }
bool FaultCatcher::is_active() { return catcher != nullptr; }

void raise(const Fault& fault) {
  catcher->fault = fault;
  siglongjmp(catcher->target, 1);
}

}  // namespace drywarp::isa
