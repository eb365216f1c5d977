// Exit handlers run newest first. A linked library registers its destructors before the program's
// globals do, and so outlives them. One that is loaded at the first call registers them later, and
// would be destroyed while those globals still use it.
//
// glibc has no call that changes the order. So a handler of ours, which runs just before the
// library's, moves the library's entries to the old end of glibc's list. That is where direct
// linking has them. Nothing is changed unless the list is recognised by an entry that we put there.
#include "os/exit.hpp"

#include <link.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <span>

#include "cpu.hpp"
#include "os/linux/c_library.hpp"
#include "os/linux/modules.hpp"
#include "os/process.hpp"

namespace cudashim::os {
namespace {

// glibc's list, as it has been from 2.17 to 2.43 at least.
struct ExitEntry {
  static constexpr long kFree = 0;
  static constexpr long kWithOwner = 4;

  long kind;
  void* function;
  void* argument;
  std::uintptr_t owner;  // An address in the module that registered it.
};

struct ExitBlock {
  static constexpr std::size_t kCapacity = 32;

  ExitBlock* older;
  std::size_t count;
  ExitEntry entries[kCapacity];
};

// What our handler needs. Its address is also the owner of our bookmark in the list.
struct Plan {
  void* handle;
  LaterUserCheck check;
  long process;
  ExitBlock* const* newest_block;
  std::size_t late_count;

  std::span<LateModule> late() { return {reinterpret_cast<LateModule*>(this + 1), late_count}; }
};

// The variable has no exported name, but `exit` does nothing except pass its address on.
ExitBlock* const* find_exit_list() {
  const Holder libc = holder_of(reinterpret_cast<const void*>(&gnu_get_libc_version));
  const std::uint64_t exit = libc.image.function("exit");
  if (exit == 0) return nullptr;
  const std::uint64_t variable = cpu::second_argument(libc.image.bytes_at(exit), exit);
  if (variable == 0 || libc.image.bytes_at(variable).size() < sizeof(void*)) return nullptr;
  return reinterpret_cast<ExitBlock* const*>(libc.base + variable);
}

struct OlderEntries {
  List<ExitEntry*> newest_first;  // Those in use.
  bool is_exiting = false;        // If not, a plugin with the static form is being unloaded.
};

// Empty if the bookmark is not in the list.
OlderEntries entries_before_bookmark(Arena& arena, const Plan& plan) {
  OlderEntries older;
  bool is_past_bookmark = false;
  bool is_newest = true;
  for (ExitBlock* block = *plan.newest_block;
       block != nullptr && block->count <= ExitBlock::kCapacity; block = block->older) {
    for (std::size_t i = block->count; i-- > 0; is_newest = false) {
      ExitEntry& entry = block->entries[i];
      if (is_past_bookmark && entry.kind != ExitEntry::kFree) older.newest_first.add(arena, &entry);
      if (entry.kind != ExitEntry::kWithOwner ||
          entry.owner != reinterpret_cast<std::uintptr_t>(&plan)) {
        continue;
      }
      is_past_bookmark = true;
      older.is_exiting = is_newest;  // Only `exit` takes an entry off before it calls it.
    }
  }
  return older;
}

// Picks out the entries that the late modules registered while they were being loaded. Those that
// they registered in use have the same place as in a linked program already.
class LoadTimeEntries {
 public:
  LoadTimeEntries(Arena& arena, std::span<const LateModule> modules) {
    for (const LateModule& module : modules) modules_.add(arena, {module, Stage::unseen});
  }

  // To be asked of every entry, oldest first.
  bool has(const ExitEntry& entry) {
    if (entry.kind != ExitEntry::kWithOwner || entry.owner == 0) return false;
    for (auto& [module, stage] : modules_) {
      if (entry.owner < module.start || entry.owner >= module.end) continue;
      if (stage == Stage::unseen) stage = Stage::loading;
      return module.is_new || stage == Stage::loading;
    }
    // Another module has run, so the loading of those seen so far is over.
    for (auto& [module, stage] : modules_) {
      if (stage == Stage::loading) stage = Stage::in_use;
    }
    return false;
  }

 private:
  enum class Stage : std::uint8_t { unseen, loading, in_use };
  struct Tracked {
    LateModule module;
    Stage stage;
  };

  List<Tracked> modules_;
};

// Free entries stay as they are, since another thread may be about to take one.
void move_to_old_end(Arena& arena, const List<ExitEntry*>& newest_first,
                     std::span<const LateModule> late) {
  LoadTimeEntries load_time(arena, late);
  List<ExitEntry> reordered;
  List<ExitEntry> others;
  for (std::size_t i = newest_first.size(); i-- > 0;) {
    (load_time.has(*newest_first[i]) ? reordered : others).add(arena, *newest_first[i]);
  }
  if (reordered.empty()) return;
  reordered.add_all(arena, others);
  if (arena.exhausted()) return;
  std::size_t place = newest_first.size();
  for (const ExitEntry& entry : reordered) *newest_first[--place] = entry;
}

// Functions marked as destructors run last of all, in the order of the loader's list, except that a
// module goes before those that it links. The loader does not know who uses this library.
void move_to_end_of_loaders_list(void* handle) {
  // The loader holds the lock of that list during the callback.
  dl_iterate_phdr(
      [](dl_phdr_info* /*info*/, std::size_t /*size*/, void* context) {
        auto* library = static_cast<link_map*>(context);
        if (library->l_prev == nullptr || library->l_next == nullptr) return 1;
        link_map* last = library;
        while (last->l_next != nullptr) last = last->l_next;
        library->l_prev->l_next = library->l_next;
        library->l_next->l_prev = library->l_prev;
        library->l_next = nullptr;
        library->l_prev = last;
        last->l_next = library;
        return 1;
      },
      link_map_of(handle));
}

void carry_out(void* argument) {
  const ErrorCodeGuard error_codes;
  Plan* plan = static_cast<Plan*>(argument);
  Arena arena;
  const OlderEntries older = entries_before_bookmark(arena, *plan);
  move_to_old_end(arena, older.newest_first, plan->late());
  // A forked child may have inherited the lock of the loader's list from a thread that is gone.
  if (older.is_exiting && plan->process == syscall(SYS_getpid) &&
      plan->check.ask(plan->check.context, plan->handle)) {
    move_to_end_of_loaders_list(plan->handle);
  }
  __cxa_finalize(plan);  // Removes the bookmark.
  std::free(plan);
}

}  // namespace

void destroy_after_users(void* handle, const List<LateModule>& late, LaterUserCheck check) {
  ExitBlock* const* newest_block = find_exit_list();
  if (newest_block == nullptr || link_map_of(handle) == nullptr) return;
  auto* plan = static_cast<Plan*>(std::malloc(sizeof(Plan) + late.size() * sizeof(LateModule)));
  if (plan == nullptr) return;
  *plan = {handle, check, syscall(SYS_getpid), newest_block, late.size()};
  for (std::size_t i = 0; i < late.size(); ++i) plan->late()[i] = late[i];
  // The bookmark frees nothing. Its function only has to be one that is never unloaded.
  __cxa_atexit(std::free, nullptr, plan);
  if (__cxa_atexit(carry_out, plan, static_cast<void*>(&__dso_handle)) == 0) return;
  __cxa_finalize(plan);
  std::free(plan);
}

}  // namespace cudashim::os
