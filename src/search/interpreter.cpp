// The calls into the running Python.
#include <cstdlib>
#include <initializer_list>

#include "os/files.hpp"
#include "os/python.hpp"
#include "search/python.hpp"

namespace cudashim {
namespace {

using Object = void*;

char* copied_path;

// Gives 0 if this Python lacks the function.
template <typename Result = Object, typename... Arguments>
Result call(const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<Result (*)(Arguments...)>(os::python_symbol(name));
  return function != nullptr ? function(arguments...) : Result();
}

bool holds_lock(bool is_before_3_12) {
  if (!is_before_3_12) return call("PyThreadState_GetDict") != nullptr;
  // With a second interpreter, the check says yes to every thread.
  return call<int>("PyGILState_Check") != 0 && call("PyGILState_GetThisThreadState") != nullptr &&
         call("PyInterpreterState_Next", call("PyInterpreterState_Head")) == nullptr;
}

// Like Python, it ignores the entries that are no strings. It makes no object that could start the
// garbage collector, whose finalizers might give up the lock.
List<Text> read_import_path(Arena& arena) {
  Object error[3] = {};
  call<void>("PyErr_Fetch", &error[0], &error[1], &error[2]);
  Object list = call("PySys_GetObject", "path");
  List<Text> folders;
  for (std::intptr_t i = 0; list != nullptr && i < call<std::intptr_t>("PyList_Size", list); ++i) {
    Object entry = call("PySequence_GetItem", list, i);
    Object bytes = entry != nullptr ? call("PyUnicode_EncodeFSDefault", entry) : nullptr;
    if (bytes != nullptr) {
      const Text folder = call<const char*>("PyBytes_AsString", bytes);
      folders.add(arena, os::absolute(arena, folder.empty() ? Text(".") : folder));
    }
    for (Object each : {bytes, entry}) call<void>("Py_DecRef", each);
    call<void>("PyErr_Clear");
  }
  call<void>("PyErr_Restore", error[0], error[1], error[2]);
  return folders;
}

}  // namespace

bool copy_import_path() {
  if (call<int>("Py_IsInitialized") == 0) return false;
  const bool is_before_3_12 = version_less(call<const char*>("Py_GetVersion"), "3.12");
  if (!holds_lock(is_before_3_12)) return false;
  // The older check stays wrong after a second interpreter has ended. Only then does this wait.
  const int state = is_before_3_12 ? call<int>("PyGILState_Ensure") : 0;
  Arena arena;
  const List<Text> folders = read_import_path(arena);
  if (is_before_3_12) call<void>("PyGILState_Release", state);

  std::size_t size = 1;
  for (const Text& folder : folders) size += folder.size() + 1;
  char* next = copied_path = static_cast<char*>(std::calloc(size, 1));
  if (next == nullptr) return true;
  for (const Text& folder : folders) {
    std::memcpy(next, folder.data(), folder.size());
    next += folder.size() + 1;
  }
  return true;
}

void free_import_path() {
  std::free(copied_path);
  copied_path = nullptr;
}

const char* import_path() { return copied_path; }

void call_in_main_thread(int (*function)(void*)) {
  call<int>("Py_AddPendingCall", function, nullptr);
}

}  // namespace cudashim
