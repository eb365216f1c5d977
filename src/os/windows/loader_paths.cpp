// Where Windows looks for a name, less the current directory.
#include "os/files.hpp"
#include "os/loader.hpp"
#include "os/windows/modules.hpp"
#include "os/windows/wide.hpp"
#include "parse/values.hpp"

namespace cudashim::os {

List<Text> run_path_folders(Arena& arena, View list, const Module& owner) {
  List<Text> folders;
  while (!list.empty()) {
    const View entry = parse::next_entry(list, ";");
    if (equals(entry, kOwnFolder) && !owner.path.empty()) {
      folders.add(arena, arena.join(folder_of(owner.path)));
    } else if (is_absolute(entry)) {
      folders.add(arena, native_path(arena, entry));
    }
  }
  return folders;
}

// Those of AddDllDirectory, and so of Python's os.add_dll_directory. Only ntdll can list them.
Text added_to_run_path(Arena& arena) {
  HMODULE ntdll = GetModuleHandleW(L"ntdll.dll");
  const auto find = [ntdll](const char* name) {
    return reinterpret_cast<void*>(GetProcAddress(ntdll, name));
  };
  using GetPath = LONG (*)(const wchar_t* name, ULONG flags, wchar_t** path, wchar_t** unused);
  const auto get_path = reinterpret_cast<GetPath>(find("LdrGetDllPath"));
  const auto release = reinterpret_cast<void (*)(wchar_t*)>(find("RtlReleasePath"));
  wchar_t* path = nullptr;
  wchar_t* unused = nullptr;
  if (get_path == nullptr || release == nullptr ||
      get_path(L"any.dll", LOAD_LIBRARY_SEARCH_USER_DIRS, &path, &unused) != 0 || path == nullptr) {
    return {};
  }
  const Text list = narrow(arena, path);
  release(path);
  return list;
}

LoaderPath search_path_of(Arena& arena, const List<Module>& /*modules*/, const Module& /*module*/) {
  LoaderPath path;
  path.defaults.add(arena, system_folder(arena));
  return path;
}

List<Text> cached_files(Arena& /*arena*/, View /*prefix*/) { return {}; }

// Only where it is sure to look first. After that comes the current directory, and whether PATH
// counts at all is up to the program.
Text file_for_name(Arena& arena, const Module& /*opener*/, View name) {
  List<Text> folders;
  folders.add(arena, arena.join(folder_of(path_of(arena, nullptr))));
  folders.add(arena, system_folder(arena));
  return first_in(arena, folders, name);
}

}  // namespace cudashim::os
