// Running code at a fork and at the end of the process. A shim on Windows does neither.
#pragma once

namespace cudashim::os {

using Handler = void (*)(void* argument);

void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

// Exit handlers run newest first. They also run if the module that has this code is unloaded.
void at_exit(Handler handler, void* argument);

bool is_main_thread();

// Runs `handler` when this thread calls exit, before every exit handler, or when it merely ends.
// Does nothing before glibc 2.18. A module that is unloaded has to cancel it, which runs it too.
void before_thread_or_process_ends(Handler handler, bool may_be_unloaded);
void cancel_before_thread_or_process_ends();

// From inside that handler: runs this one later, but only if the thread merely ends.
bool if_only_thread_ends(Handler handler);

}  // namespace cudashim::os
