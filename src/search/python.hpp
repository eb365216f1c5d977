// Where the Python in this process, if there is one, has its packages. A shim calls into Python
// only when it is loaded, so a search cannot depend on which thread has the interpreter's lock.
#pragma once

#include "os/loader.hpp"

namespace cudashim {

// Keeps a copy of sys.path if this thread holds the lock, as it does in an import. Says if it does.
bool copy_import_path();
void free_import_path();

// That copy, for a StringList. Null if there is none.
const char* import_path();

// With the lock held. Python's main thread runs `function` soon, or when the interpreter ends.
void call_in_main_thread(int (*function)(void*));

// In Python's own order. Some may be empty or not exist. Without an `import_path`, the variables
// and the files of the environment have to tell.
List<Text> python_sites(Arena& arena, const List<os::Module>& modules, const char* import_path);

}  // namespace cudashim
