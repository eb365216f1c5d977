#include "model/basics.hpp"

#include <cstdio>
#include <set>

namespace cudashim::simulator {

namespace {

struct Explained {
  int code;
  const char* text;
};
thread_local Explained last_explained;

struct Messages {
  std::set<std::string> said;
};

}  // namespace

std::mutex& model_lock() {
  static constinit std::mutex lock;
  return lock;
}

void fail(int code) {
  last_explained = {};
  throw Error{code};
}

const char* say_once(const std::string& message) {
  std::string line = "cudashim: " + message;
  for (char& c : line) {  // Kernels' names come from the program.
    if (static_cast<unsigned char>(c) < ' ') c = '?';
  }
  const auto [text, is_new] = the<Messages>().said.insert(line);
  if (is_new) std::fprintf(stderr, "%s\n", text->c_str());
  return text->c_str();
}

void fail_saying(int code, const std::string& message) {
  last_explained = {code, say_once(message)};
  throw Error{code};
}

const char* explanation_of(int code) {
  return last_explained.code == code ? last_explained.text : nullptr;
}

Handle new_handle() {
  static Handle last = Handle{0x51} << 40;
  return last += 64;
}

}  // namespace cudashim::simulator
