// The system's loader: what it has loaded, what it would load, and loading through it.
#pragma once

#include <cstdint>

#include "os/files.hpp"
#include "parse/fault.hpp"

namespace cudashim::os {

// How to know NVIDIA's link stub of a library, wherever it was copied.
struct StubMarks {
  const char* text = "";      // A small file that holds this text,
  const char* function = "";  // or one in which this function does nothing but return `code`.
  std::uint16_t code = 0;
};

// A library or program, copied out so that it stays good when another thread unloads it.
struct Module {
  Text path;    // For a loaded one, as it was asked for: maybe relative, a link, or deleted.
  Text soname;  // The name that it gives itself.
  Text rpath;   // Empty where a RUNPATH overrides it.
  Text runpath;
  List<Text> needs;
  List<Text> records;          // That of a shared shim, or those of the static ones in it.
  std::uintptr_t address = 0;  // Where a loaded one starts, and where it ends.
  std::uintptr_t end = 0;
  bool is_program = false;
  bool is_shim = false;
  bool holds_this_code = false;
  bool is_link_stub = false;  // Of the library that is searched for.
};

// Fills in all but the path. Any bytes are safe to give.
parse::Fault describe_file(Arena& arena, View bytes, const StubMarks& marks, Module& module);

// Whether a module is the library `soname`, by the name inside it or by that of its file.
bool is_named(const Module& module, View soname);

// Whether the loader takes this loaded module for a dependency of that name.
bool answers_to(const Module& module, View name);

// In the order of loading.
List<Module> loaded_modules(Arena& arena, View soname = {}, const StubMarks& marks = {});

// The file that is really mapped. Where that cannot be had, the loader's name.
Text true_path(Arena& arena, const Module& module);

// The folders of a run path or of the library path variable, with $ORIGIN and its kin filled in.
List<Text> run_path_folders(Arena& arena, View list, const Module& owner);

// The folders that the program gave to the loader while running, as a run path.
Text added_to_run_path(Arena& arena);

// Where the running loader looks for what a loaded module needs.
struct LoaderPath {
  bool is_known = false;            // If not, `run_path` is empty.
  bool has_relative_entry = false;  // Or an empty one, which `run_path` leaves out.
  List<Text> run_path = {};         // Before its cache: RPATH, the library path variable, RUNPATH.
  List<Text> defaults = {};         // After its cache.
};
LoaderPath search_path_of(Arena& arena, const List<Module>& modules, const Module& module);

// The files that the loader's cache, if it has one, lists under names that start with `prefix`.
List<Text> cached_files(Arena& arena, View prefix);

// What the loader has for the name in its cache, or else in its default folders. May be empty.
inline Text file_in_system(Arena& arena, const LoaderPath& path, View name) {
  for (const Text& cached : cached_files(arena, name)) {
    if (equals(name_of(cached), name)) return cached;
  }
  return first_in(arena, path.defaults, name);
}

// Which file a library would get if it opened another by name, or empty. Where that depends on
// which of its parts asks, the library path variable is taken to win.
Text file_for_name(Arena& arena, const Module& opener, View name);

enum class Open : std::uint8_t {
  local,
  global,
  lazy,  // As local, but a function that it lacks is an error only when it is called.
  only_if_loaded,
};

// Null on failure, with the loader's own words in `error`. A shortage is reported to the arena.
void* open_library(Arena& arena, Text path, Open how, Text& error);
void close_library(void* handle);

// Whether `handle` is that of this loaded module.
bool is_opened_as(const Module& module, void* handle);

}  // namespace cudashim::os
