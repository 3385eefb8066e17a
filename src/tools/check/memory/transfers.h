// Checks copies, memsets, frees and libraries' calls in stream order, as the probes check a kernel's accesses.
#pragma once

#include "check/context.h"
#include "runtime/memory/transfer.h"
#include "runtime/streams/library_run.h"

namespace drywarp::check {

// Each takes a task that has started. `host_waits` says that the host will know of it before it does anything else.
void check_copy(Process& process, runtime::Task& task, const runtime::Copy& copy, bool host_waits);
void check_fill(Process& process, runtime::Task& task, const runtime::Fill& fill, bool host_waits);
void check_release(Process& process, runtime::Task& task, const RegionMap::Pointer& region);
std::unique_ptr<runtime::LibraryObserver> check_library_work(Process& process, runtime::Task& task,
                                                             const runtime::LibraryWork& work);

// Another process may write the allocation unseen, so all of it counts as written.
void note_export(Process& process, uint64_t address);

}  // namespace drywarp::check
