#include "search/python.hpp"

#include "os/files.hpp"
#include "os/process.hpp"
#include "os/python.hpp"
#include "parse/paths.hpp"
#include "parse/python_options.hpp"
#include "parse/values.hpp"
#include "search/interpreter.hpp"
#include "system.hpp"

namespace cudashim {
namespace {

// The name of a Python's folder in lib. Empty if there is no Python in the process.
Text folder_name(Arena& arena, const Interpreter& python, const List<os::Module>& modules) {
  for (const os::Module& module : modules) {
    // PyPy's C API crashes unless an extension module has started it, so its file has to tell.
    View file = name_of(module.path);
    if (starts_with(file, "libpypy3")) return arena.join(slice(take_until(file, "-"), 3));
  }
  const char* version = python.ask<const char*>("Py_GetVersion");
  if (version == nullptr) return {};
  View rest = version;  // Such as "3.13.0 experimental free-threading build (...)".
  const char* flavour = contains(rest, "free-threading") ? "t" : "";
  const View major = take_until(rest, ".");
  return arena.join("python", major, ".", take_until(rest, "."), flavour);
}

parse::PythonOptions options_of(Arena& arena, const Interpreter& python) {
  const auto flag = [&](const char* name) { return static_cast<const int*>(python.symbol(name)); };
  const int* ignores_environment = flag("Py_IgnoreEnvironmentFlag");
  const int* no_user_site = flag("Py_NoUserSiteDirectory");
  const int* no_site = flag("Py_NoSiteFlag");
  if (ignores_environment == nullptr || no_user_site == nullptr || no_site == nullptr) {
    return parse::python_options(os::command_line(arena));
  }
  return {*ignores_environment != 0, *no_user_site != 0, *no_site != 0};
}

// Empty if `folder` is no virtual environment.
View settings_of_environment(Arena& arena, View folder) {
  if (!os::is_absolute(folder)) return {};
  return os::read_file(arena, os::path_in(arena, folder, "pyvenv.cfg"));
}

// A program that embeds Python knows nothing of the virtual environment that its user activated.
Text activated_environment(Arena& arena, const Interpreter& python) {
  const Text folder = os::variable(arena, "VIRTUAL_ENV");
  if (folder.empty() || starts_with(name_of(os::program_file(arena)), "py")) return {};
  return options_of(arena, python).ignores_environment ? Text() : folder;
}

// The site, and then the folders that its .pth files name.
void add_with_path_files(Arena& arena, Text site, List<Text>& folders) {
  folders.add(arena, site);
  const List<Text> files = os::newest_first(arena, site, "");
  for (std::size_t i = files.size(); i-- > 0;) {
    if (!ends_with(files[i], ".pth")) continue;
    for (View rest = os::read_file(arena, files[i]); !rest.empty();) {
      const View line = parse::next_entry(rest, "\n");
      if (line.empty() || starts_with(line, "#") || starts_with(line, "import ")) continue;
      folders.add(arena, os::is_absolute(line) ? arena.join(line) : os::path_in(arena, site, line));
    }
  }
}

// Works out sys.path as Python does at its start, for when it cannot be read.
class StartUpPath {
 public:
  StartUpPath(Arena& arena, const Interpreter& python, Text name)
      : arena_(arena), python_(python), name_(name), options_(options_of(arena, python)) {}

  List<Text> folders() {
    List<Text> folders;
    for (View rest = variable("PYTHONPATH"); !rest.empty();) {
      const View entry = take_until(rest, os::kPythonPathSeparator);
      if (!entry.empty()) folders.add(arena_, os::absolute(arena_, entry));
    }
    if (options_.no_site) return folders;
    for (const Text& site : sites()) add_with_path_files(arena_, site, folders);
    return folders;
  }

 private:
  Text variable(const char* name) {
    return options_.ignores_environment ? Text() : os::variable(arena_, name);
  }

  List<Text> sites() {
    Text program = python_.ask_path("Py_GetProgramFullPath");
    program = os::absolute(arena_, program.empty() ? os::python_as_started(arena_) : program);
    View environment = folder_of(folder_of(program));
    View settings = settings_of_environment(arena_, environment);
    if (settings.empty()) {
      environment = activated_environment(arena_, python_);
      settings = settings_of_environment(arena_, environment);
    }
    List<Text> sites;
    if (!settings.empty()) {
      os::add_python_sites(arena_, environment, name_, sites);
      const View sees_system = parse::setting(settings, "include-system-site-packages");
      if (!equals_ignoring_case(sees_system, "true")) return sites;
    }
    if (!options_.no_user_site && variable("PYTHONNOUSERSITE").empty()) {
      os::add_user_sites(arena_, name_, sites);
    }
    os::add_python_sites(arena_, installation(settings), name_, sites);
    return sites;
  }

  // Inside a virtual environment, Py_GetPrefix gives the environment from Python 3.14 on.
  View installation(View settings) {
    View prefix = settings.empty() ? python_.ask_path("Py_GetPrefix") : Text();
    if (prefix.empty()) prefix = variable("PYTHONHOME");
    if (!prefix.empty()) return prefix;
    const View home = parse::setting(settings, "home");
    if (!home.empty()) return os::python_prefix_of(os::path_in(arena_, home, "python"));
    return os::python_prefix_of(python_.library().empty() ? os::program_file(arena_)
                                                          : python_.library());
  }

  Arena& arena_;
  const Interpreter& python_;
  const Text name_;
  const parse::PythonOptions options_;
};

}  // namespace

List<Text> python_sites(Arena& arena, const List<os::Module>& modules) {
  if (os::is_privileged()) return {};
  const Interpreter python(arena, modules);
  const Text name = folder_name(arena, python, modules);
  if (name.empty()) return {};

  if (std::optional<List<Text>> entries = python.import_path()) {
    // To Python an empty entry does mean the current directory.
    for (Text& entry : *entries) entry = os::absolute(arena, entry.empty() ? Text(".") : entry);
    const Text activated = activated_environment(arena, python);
    if (!activated.empty()) os::add_python_sites(arena, activated, name, *entries);
    return *entries;
  }
  List<Text> sites = StartUpPath(arena, python, name).folders();
  // A program that set sys.path itself shows it by where its extension modules come from.
  for (const os::Module& module : modules) {
    const View site = parse::site_packages_of(module.path);
    if (os::is_absolute(site)) sites.add(arena, arena.join(site));
  }
  return sites;
}

}  // namespace cudashim
