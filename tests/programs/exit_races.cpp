// `main` returns while another thread is busy. Usage: exit_races RACE MICROSECONDS [FILE...]
// It is linked with a function `work`, which calls a CUDA library.
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <string>
#include <thread>

extern "C" int work();
extern "C" int is_loaded();

namespace {

std::future<void> background;
std::atomic<bool> has_worked, is_closing, has_to_stop;

struct Joiner {
  ~Joiner() {
    has_to_stop = true;
    if (thread.joinable()) thread.join();
  }
  std::thread thread;
} joiner;

void* open_module(const char* path) {
  void* module = dlopen(path, RTLD_NOW);
  if (module == nullptr) std::abort();
  return module;
}

}  // namespace

int main(int count, char** words) {
  const std::string race = words[1];
  if (race == "first-call") {
    background = std::async(std::launch::async, [] {
      work();
      has_worked = true;
    });
  } else if (race == "slow-plugin") {
    void* plugin = open_module(words[3]);
    *static_cast<std::atomic<bool>**>(dlsym(plugin, "is_closing")) = &is_closing;
    static Joiner closer;  // Newer than the plugin's global, and older than the library's.
    work();
    has_worked = true;
    closer.thread = std::thread([plugin] { dlclose(plugin); });
    while (!is_closing) std::this_thread::yield();
  } else {
    for (int i = 4; i < count; ++i) open_module(words[i]);
    work();
    has_worked = true;
    joiner.thread = std::thread([path = words[3]] {
      while (!has_to_stop) dlclose(open_module(path));
    });
  }
  usleep(std::stoi(words[2]));
  if (is_loaded() != 0 && !has_worked) std::puts("inside the library");
  return std::fflush(stdout);
}
