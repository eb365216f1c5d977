#include "bind/binding.hpp"

#include "bind/fork.hpp"
#include "bind/outcome.hpp"
#include "cpu.hpp"
#include "exports.hpp"
#include "locate/settings.hpp"
#include "os/process.hpp"

namespace cudashim {
namespace {

// A hook on dlopen that calls us would otherwise recurse without end.
constexpr int kDeepestReentry = 2;

Address slow_entry(const Library& library, std::size_t index) {
  const char* entry = library.trampolines + index * cpu::kTrampolineSize + cpu::kSlowEntryOffset;
  return const_cast<char*>(entry);
}

Address answer_or_stop(const Library& library, std::size_t index, Address answer) {
  if (answer != nullptr) return answer;
  Arena arena;
  os::print(arena.join("cudashim: ", Names(library.names).after(index),
                       " cannot be forwarded, and no header says what it returns. Stopping.\n",
                       explanation(library), "\n"));
  os::stop();
}

// Racers all store the same values, so none needs to wait for another.
void bind_every_slot(const Library& library, void* handle) {
  const os::Exports exports(handle);
  Names names(library.names);
  for (std::size_t index = 0; index < library.functions.size(); ++index) {
    Address real = exports.find(names.next());
    std::atomic<Address>& slot = library.slots[index];
    // Compared, since a slow racer must not undo the runtime's switch of a slot to a wrapper.
    for (Address old = slot;;) {
      Address target =
          library.runtime != nullptr ? library.runtime->target_for(library, index, real) : real;
      // A missing function stays on the slow path, which says so when it is called.
      if (target == nullptr) target = slow_entry(library, index);
      if (slot.compare_exchange_strong(old, target)) break;
    }
  }
  library.state.bound = true;
}

bool may_search(const State& state, Occasion occasion) {
  if (occasion == Occasion::request) return true;
  return !state.gave_up && (occasion == Occasion::call || state.failure == nullptr);
}

// Sets `reentered` to a handle for this one call, if the thread is in the middle of loading it:
// other threads must not get at a library whose constructors are still running.
bool settle(const Library& library, Occasion occasion, std::optional<void*>& reentered) {
  State& state = library.state;
  if (state.bound) return true;
  if (!may_search(state, occasion) && state.found == nullptr) return false;

  const os::Unnoticed unnoticed;
  const InLoader in_loader(&library);
  const Outcome* found = state.found;
  void* handle = found != nullptr ? found->handle : nullptr;
  if (in_loader.depth() > 0) {
    if (in_loader.depth() > kDeepestReentry)
      handle = nullptr;
    else if (handle == nullptr)
      handle = search_and_load(library, false);
    reentered = handle;
    return false;
  }
  if (handle == nullptr) handle = search_and_load(library, true);
  if (handle != nullptr) {
    bind_every_slot(library, handle);
  } else if (occasion != Occasion::registration) {
    give_up(library);
  }
  return handle != nullptr;
}

Address while_loading(const Library& library, std::size_t index, void* handle) {
  if (handle == nullptr) return answer_or_stop(library, index, library.answer(index).absent);
  const os::Unnoticed unnoticed;
  const InLoader in_loader(&library);
  const Address real = os::Exports(handle).find(Names(library.names).after(index));
  return real != nullptr ? real : answer_or_stop(library, index, library.answer(index).missing);
}

Address when_missing(const Library& library, std::size_t index) {
  const os::Unnoticed unnoticed;
  if (!library.warned[index].exchange(true)) {
    Arena arena;
    log(arena, Level::warn,
        arena.join(Names(library.names).after(index), " is not in ",
                   library.state.found.load()->path, ", so this call fails. It needs ",
                   library.title, " ",
                   nth_string(library.releases, library.functions[index].release), " or later."));
  }
  const Role role = library.role(index);
  if (library.runtime != nullptr && (role == Role::status || role == Role::launch)) {
    library.runtime->function_is_missing(library);
  }
  return answer_or_stop(library, index, library.answer(index).missing);
}

// Null if the library has been found meanwhile.
Address when_absent(const Library& library, std::size_t index) {
  const bool is_launch = library.runtime != nullptr && library.role(index) == Role::launch;
  if (is_launch && !library.runtime->launch_fails(library)) return nullptr;
  // Only from the slow entry, so that a library that is found later keeps the slot.
  const Address answer = answer_or_stop(library, index, library.answer(index).absent);
  Address expected = slow_entry(library, index);
  library.slots[index].compare_exchange_strong(expected, answer);
  return answer;
}

}  // namespace

bool settle(const Library& library, Occasion occasion) {
  std::optional<void*> reentered;
  return settle(library, occasion, reentered);
}

bool is_forwarded(const Library& library, std::size_t index) {
  const os::Unnoticed unnoticed;
  const InLoader in_loader(&library);
  const os::Exports exports(library.state.found.load()->handle);
  return exports.find(Names(library.names).after(index)) != nullptr;
}

}  // namespace cudashim

extern "C" cudashim::Address cudashim_resolve(const cudashim::Library& library, std::size_t index) {
  using namespace cudashim;
  const bool registers = library.role(index) == Role::registers;
  for (;;) {
    std::optional<void*> reentered;
    if (settle(library, registers ? Occasion::registration : Occasion::call, reentered)) {
      const Address target = library.slots[index].load(std::memory_order_acquire);
      return target != slow_entry(library, index) ? target : when_missing(library, index);
    }
    if (reentered) return while_loading(library, index, *reentered);
    if (const Address answer = when_absent(library, index)) return answer;
  }
}
