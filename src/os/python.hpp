// How Python is laid out on this system.
#pragma once

#include "os/loader.hpp"

namespace cudashim::os {

bool is_python_library(const Module& module);

// A function of CPython's API, if that is in the global scope. Windows has no such scope.
void* python_symbol(const char* name);

// The path by which the program was started, if it is Python itself.
Text python_as_started(Arena& arena);

// Adds the site-packages of an installation or a virtual environment.
void add_python_sites(Arena& arena, View prefix, List<Text>& sites);

}  // namespace cudashim::os
