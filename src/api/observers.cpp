#include "observers.h"

#include <cstdlib>
#include <initializer_list>

#include "check/checker.h"
#include "check/options.h"
#include "cudart/unasked_errors.h"
#include "debug_target/controller.h"
#include "profile/recorder.h"
#include "support/mailbox.h"

namespace drywarp::api {
namespace {

using runtime::Observer;

// Each gives null unless its command has left its options in the environment.
const std::initializer_list<std::unique_ptr<Observer> (*)()> factories = {check::make_checker, profile::make_recorder};

// This library's constructors run before all others, so the handler runs after every destructor of the program.
[[gnu::constructor]] void register_exit_handler() {
  std::atexit([] {
    if (!check::Options::from_environment()) warn_of_unasked_error();
    if (Observer* observer = Observer::get()) observer->process_exits();
  });
}

bool install() {
  runtime::Controller::install(debug::make_controller().release());
  for (const auto make : factories) {
    if (std::unique_ptr<Observer> observer = make()) {
      Observer::install(observer.release());
      CudaProcesses::join();
      return true;
    }
  }
  return false;
}

}  // namespace

void install_observer_once() { [[maybe_unused]] static const bool installed = install(); }

}  // namespace drywarp::api
