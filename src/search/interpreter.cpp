// sys.path can be read only with the interpreter's lock. The calling thread must never wait for
// that lock: it may hold another, such as the loader's, that the lock's owner is waiting for. So
// unless it has the lock already, a helper thread does the reading, and the caller waits a short
// time only.
#include "search/interpreter.hpp"

#include <atomic>
#include <cstdlib>
#include <new>

#include "os/process.hpp"
#include "os/python.hpp"
#include "support/string_list.hpp"

namespace cudashim {
namespace {

// A busy interpreter hands its lock over every 5 ms.
constexpr int kMillisecondsToWaitForLock = 250;

using Object = void*;

// In the order of kApiNames. None of these runs Python code, which could give up the lock.
struct PythonApi {
  int (*take_lock)();
  void (*release_lock)(int);
  void (*save_error)(Object*, Object*, Object*);
  void (*restore_error)(Object, Object, Object);
  Object (*from_sys)(const char*);
  Object (*as_tuple)(Object);
  std::intptr_t (*tuple_size)(Object);
  Object (*tuple_item)(Object, std::intptr_t);
  Object (*encode_path)(Object);
  const char* (*bytes_of)(Object);
  void (*release)(Object);
};
constexpr auto kApiNames =
    string_array("PyGILState_Ensure", "PyGILState_Release", "PyErr_Fetch", "PyErr_Restore",
                 "PySys_GetObject", "PyList_AsTuple", "PyTuple_Size", "PyTuple_GetItem",
                 "PyUnicode_EncodeFSDefault", "PyBytes_AsString", "Py_DecRef");

std::optional<PythonApi> api_of(const Interpreter& python) {
  void* functions[sizeof(PythonApi) / sizeof(void*)];
  void** next = functions;
  for (const Text name : kApiNames) {
    *next = python.symbol(name.c_str());
    if (*next++ == nullptr) return std::nullopt;
  }
  PythonApi api;
  std::memcpy(&api, static_cast<void*>(functions), sizeof api);
  return api;
}

// With the lock held. Like Python, it ignores the entries that are no strings.
std::optional<List<Text>> read_import_path(Arena& arena, const PythonApi& api) {
  Object error[3];
  api.save_error(&error[0], &error[1], &error[2]);
  Object list = api.from_sys("path");
  Object entries = list != nullptr ? api.as_tuple(list) : nullptr;
  List<Text> folders;
  for (std::intptr_t i = 0; entries != nullptr && i < api.tuple_size(entries); ++i) {
    Object bytes = api.encode_path(api.tuple_item(entries, i));
    if (bytes != nullptr) folders.add(arena, arena.join(api.bytes_of(bytes)));
    api.release(bytes);
    api.restore_error(nullptr, nullptr, nullptr);
  }
  api.release(entries);
  api.restore_error(error[0], error[1], error[2]);
  if (entries == nullptr || arena.exhausted()) return std::nullopt;
  return folders;
}

// Shared by the caller and the helper. Whichever finishes last frees it.
struct Errand {
  explicit Errand(const PythonApi& python) : api(python) {}

  const PythonApi api;
  Arena arena;
  std::optional<List<Text>> folders;
  std::atomic<int> owners = 2;
};

// While one helper waits in vain, there is no point in starting another.
std::atomic<int> overdue_helpers;

// Whether the caller was the last owner.
bool let_go(Errand* errand) {
  if (--errand->owners != 0) return false;
  errand->~Errand();
  std::free(errand);
  return true;
}

void* run_errand(void* argument) {
  auto* errand = static_cast<Errand*>(argument);
  const int state = errand->api.take_lock();
  errand->folders = read_import_path(errand->arena, errand->api);
  errand->api.release_lock(state);
  if (let_go(errand)) --overdue_helpers;
  return nullptr;
}

}  // namespace

Interpreter::Interpreter(Arena& arena, const List<os::Module>& modules)
    : arena_(arena), modules_(modules) {
  for (const os::Module& module : modules) {
    if (!os::is_python_library(module)) continue;
    Text error;
    library_ = module.path;
    handle_ = os::open_library(arena, library_, os::Open::only_if_loaded, error);
    break;
  }
}

Interpreter::~Interpreter() {
  if (handle_ != nullptr) os::close_library(handle_);
}

void* Interpreter::symbol(const char* name) const { return os::python_symbol(handle_, name); }

Text Interpreter::ask_path(const char* function) const {
  if (ask<int>("Py_IsInitialized") == 0) return {};
  const auto* path = ask<const void*>(function);
  const bool is_python_2 = symbol("PyString_Size") != nullptr;
  if (is_python_2 && path != nullptr) return arena_.join(static_cast<const char*>(path));
  return os::python_path(arena_, static_cast<const wchar_t*>(path));
}

// PyGILState_Check will not do: it always says yes once there has been a second interpreter.
bool Interpreter::holds_lock() const {
  void* running = ask<void*>("PyThreadState_GetUnchecked");
  if (running == nullptr) running = ask<void*>("_PyThreadState_UncheckedGet");
  return running != nullptr && running == ask<void*>("PyGILState_GetThisThreadState");
}

// For the sake of an overdue helper, if this is a plugin with the static form.
void Interpreter::keep_this_code_loaded() const {
  for (const os::Module& module : modules_) {
    if (!module.holds_this_code || module.is_program) continue;
    Text error;
    os::open_library(arena_, module.path, os::Open::only_if_loaded, error);
  }
}

std::optional<List<Text>> Interpreter::import_path() const {
  const std::optional<PythonApi> api = ask<int>("Py_IsInitialized") ? api_of(*this) : std::nullopt;
  if (!api) return std::nullopt;
  if (holds_lock()) return read_import_path(arena_, *api);

  // Before Python 3.7 there is no lock until a second thread has been started.
  constexpr char kHasLock[] = "PyEval_ThreadsInitialized";
  if (overdue_helpers > 0 || (symbol(kHasLock) != nullptr && ask<int>(kHasLock) == 0)) {
    return std::nullopt;
  }
  void* memory = std::malloc(sizeof(Errand));
  if (memory == nullptr) return std::nullopt;
  auto* errand = new (memory) Errand(*api);
  const os::ThreadResult result = os::run_in_thread(run_errand, errand, kMillisecondsToWaitForLock);
  std::optional<List<Text>> folders;
  if (result == os::ThreadResult::finished && errand->folders) {
    folders.emplace();
    for (const Text& folder : *errand->folders) folders->add(arena_, arena_.join(folder));
  }
  if (result == os::ThreadResult::not_started) --errand->owners;  // The helper's share.
  if (result == os::ThreadResult::still_running) keep_this_code_loaded();
  if (!let_go(errand)) ++overdue_helpers;
  return folders;
}

}  // namespace cudashim
