#include "search/python.hpp"

#include "os/files.hpp"
#include "os/process.hpp"
#include "os/python.hpp"
#include "parse/paths.hpp"
#include "parse/values.hpp"
#include "system.hpp"

namespace cudashim {
namespace {

// The interpreter's functions that return a stored value and need no lock.
class Interpreter {
 public:
  Interpreter(Arena& arena, const List<os::Module>& modules) : arena_(arena) {
    for (const os::Module& module : modules) {
      if (!os::is_python_library(module)) continue;
      Text error;
      library_ = module.path;
      handle_ = os::open_library(arena, library_, os::Open::only_if_loaded, error);
      break;
    }
  }
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;
  ~Interpreter() {
    if (handle_ != nullptr) os::close_library(handle_);
  }

  template <typename Result>
  Result ask(const char* function) const {
    void* address = os::python_function(handle_, function);
    return address != nullptr ? reinterpret_cast<Result (*)()>(address)() : Result();
  }

  // Empty before it runs, and in releases that no longer tell.
  Text ask_path(const char* function) const {
    if (ask<int>("Py_IsInitialized") == 0) return {};
    return os::python_path(arena_, ask<const wchar_t*>(function));
  }

  [[nodiscard]] Text library() const { return library_; }

 private:
  Arena& arena_;
  void* handle_ = nullptr;
  Text library_;
};

// "3.13t" of "3.13.0 experimental free-threading build (...)".
Text folder_version(Arena& arena, View full) {
  const char* flavour = contains(full, "free-threading") ? "t" : "";
  const View major = take_until(full, ".");
  return arena.join(major, ".", take_until(full, "."), flavour);
}

// Empty if `folder` is no virtual environment.
View settings_of_environment(Arena& arena, View folder) {
  if (!os::is_absolute(folder)) return {};
  return os::read_file(arena, os::path_in(arena, folder, "pyvenv.cfg"));
}

}  // namespace

List<Text> python_sites(Arena& arena, const List<os::Module>& modules) {
  if (os::is_privileged()) return {};
  const Interpreter python(arena, modules);
  const char* full_version = python.ask<const char*>("Py_GetVersion");
  if (full_version == nullptr) return {};
  const Text version = folder_version(arena, full_version);

  List<Text> sites;
  for (View rest = os::variable(arena, "PYTHONPATH"); !rest.empty();) {
    sites.add(arena, os::absolute(arena, take_until(rest, os::kPythonPathSeparator)));
  }

  Text program = python.ask_path("Py_GetProgramFullPath");
  program = os::absolute(arena, program.empty() ? os::python_as_started(arena) : program);
  View environment = folder_of(folder_of(program));
  View settings = settings_of_environment(arena, environment);
  if (settings.empty() && !starts_with(name_of(os::program_file(arena)), "python")) {
    environment = os::variable(arena, "VIRTUAL_ENV");
    settings = settings_of_environment(arena, environment);
  }
  if (!settings.empty()) os::add_python_sites(arena, environment, version, sites);

  if (settings.empty() ||
      equals_ignoring_case(parse::setting(settings, "include-system-site-packages"), "true")) {
    if (os::variable(arena, "PYTHONNOUSERSITE").empty()) os::add_user_sites(arena, version, sites);
    View prefix = python.ask_path("Py_GetPrefix");
    if (prefix.empty()) prefix = os::variable(arena, "PYTHONHOME");
    if (prefix.empty()) {
      prefix = os::python_prefix_of(python.library().empty() ? program : python.library());
    }
    os::add_python_sites(arena, prefix, version, sites);
  }

  // A program that set sys.path itself shows it by where its extension modules come from.
  for (const os::Module& module : modules) {
    const View site = parse::site_packages_of(module.path);
    if (os::is_absolute(site)) sites.add(arena, arena.join(site));
  }
  return sites;
}

}  // namespace cudashim
