// Windows ends all other threads first, and a program's globals are destroyed before any DLL.
#include "os/handlers.hpp"

namespace cudashim::os {

void on_fork(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) {}
void at_exit(Handler /*handler*/, void* /*argument*/) {}
bool is_main_thread() { return false; }
void before_thread_or_process_ends(Handler /*handler*/, bool /*may_be_unloaded*/) {}
void cancel_before_thread_or_process_ends() {}
bool if_only_thread_ends(Handler /*handler*/) { return false; }

}  // namespace cudashim::os
