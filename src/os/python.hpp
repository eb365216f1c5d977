// How Python is laid out on this system.
#pragma once

#include "os/loader.hpp"
#include "support/arena.hpp"

namespace cudashim::os {

bool is_python_library(const Module& module);

// A symbol of an open library, or with a null handle one of the program. Null if there is none.
void* python_symbol(void* library, const char* name);

// One of Python's wide strings as a path.
Text python_path(Arena& arena, const wchar_t* wide);

// The running program's file, and the path by which Python was started if it is that program.
Text program_file(Arena& arena);
Text python_as_started(Arena& arena);

// The arguments of the process, each ending in a NUL. Empty on Windows.
View command_line(Arena& arena);

// The installation that has this program or library.
View python_prefix_of(View file);

// Add the site-packages of an installation or virtual environment, and those of the user.
// `name` is that of its folder in lib, such as "python3.13t" or "pypy3.11".
void add_python_sites(Arena& arena, View prefix, View name, List<Text>& sites);
void add_user_sites(Arena& arena, View name, List<Text>& sites);

}  // namespace cudashim::os
