// Stubs for the functions of NVIDIA's libraries that drywarp lacks.
#pragma once

#include "call_log.h"
#include "libraries.h"
#include "mapped_object.h"

namespace drywarp::loader {

// The address of a function that takes any arguments, says once that `name` is missing, and returns the library's
// status for that.
uintptr_t stub_for(std::string_view name, const NvidiaLibrary& library);

// The address of a dlsym that also finds stubs, in the libraries that are open-ended.
uintptr_t dlsym_with_stubs();
void make_open_ended(const MappedObject& library);
// Nor does it find the log's wrappers of functions that are not loaded.
void hide_idle_wrappers(const CallLog& log);
// It passes all else on to the first that is offered.
void offer_dlsym(uintptr_t address);

}  // namespace drywarp::loader
