// A shim's start, and the end of the process. docs/process.md says what callers see there.
#pragma once

#include "bind/library.hpp"

namespace cudashim {

// The shim's constructor and destructor.
void start(const Library& library);
void finish(const Library& library);

// Before a search: makes exit wait for it, also on a thread whose end the shim cannot watch.
void hold_exit_for_load();

// Right after the load: stops forwarding just before the library's destructors run.
void stop_forwarding_at_exit(const Library& library);

// Whether another thread may have begun to exit. A thread that is loading must then let it go on.
bool is_another_thread_ending();

// Whether the end of the process is so near that a first call must not enter the library.
bool is_too_late_for_first_call(const Library& library);

}  // namespace cudashim
