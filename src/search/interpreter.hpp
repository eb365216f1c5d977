// The Python that is in the process, if there is one.
#pragma once

#include <optional>

#include "os/loader.hpp"

namespace cudashim {

class Interpreter {
 public:
  Interpreter(Arena& arena, const List<os::Module>& modules);
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;
  ~Interpreter();

  // A function or variable of CPython's API. Null if there is none.
  [[nodiscard]] void* symbol(const char* name) const;

  // For the functions that return a stored value and need no lock.
  template <typename Result>
  Result ask(const char* function) const {
    void* address = symbol(function);
    return address != nullptr ? reinterpret_cast<Result (*)()>(address)() : Result();
  }

  // Empty before it runs, and in releases that no longer tell.
  [[nodiscard]] Text ask_path(const char* function) const;

  // sys.path. Nothing if the interpreter is not running, or its lock could not be had in time.
  [[nodiscard]] std::optional<List<Text>> import_path() const;

  // Its shared library, if it has one.
  [[nodiscard]] Text library() const { return library_; }

 private:
  [[nodiscard]] bool holds_lock() const;
  void keep_this_code_loaded() const;

  Arena& arena_;
  const List<os::Module>& modules_;
  void* handle_ = nullptr;
  Text library_;
};

}  // namespace cudashim
