#include "runtime/last_error.hpp"

#include <initializer_list>

#include "bind/slots.hpp"
#include "os/process.hpp"

namespace cudashim::runtime {
namespace {

// cudaGetLastError or cudaPeekAtLastError.
struct Query {
  std::atomic<std::size_t> index_plus_one;  // 0 if the shim has no such function.
  std::atomic<Address> real;

  [[nodiscard]] std::uint32_t ask() const {
    const auto function = reinterpret_cast<std::uint32_t (*)()>(real.load());
    return function != nullptr ? function() : 0;
  }
};

Query get_query, peek_query;
std::atomic<bool> is_wrapped;

// The thread's word holds our code, and above it what the real runtime said at that moment: an
// error that never clears, such as "no driver". Anything else that it says is newer than ours.
std::uint32_t latest_error(const Query& query) {
  const Word ours = os::thread_word();
  const std::uint32_t real = query.ask();
  const bool real_is_newer = real != 0 && real != ours >> 32;
  return ours == 0 || real_is_newer ? real : static_cast<std::uint32_t>(ours);
}

std::uint32_t peek_at_last_error() { return latest_error(peek_query); }

std::uint32_t get_last_error() {
  const std::uint32_t error = latest_error(get_query);
  if (os::thread_word() != 0) os::set_thread_word(0);
  return error;
}

}  // namespace

void remember_error_query(const Library& library, std::size_t index, Address real) {
  Query& query = library.role(index) == Role::get_error ? get_query : peek_query;
  query.index_plus_one = index + 1;
  query.real = real;
}

Address error_wrapper(Role role) {
  if (role == Role::get_error && is_wrapped) return reinterpret_cast<Address>(&get_last_error);
  if (role == Role::peek_error && is_wrapped) return reinterpret_cast<Address>(&peek_at_last_error);
  return nullptr;
}

void report_missing_function(const Library& library) {
  static_cast<void>(get_query.ask());  // Ours replaces the earlier error, as any failure would.
  os::set_thread_word(Word{peek_query.ask()} << 32 |
                      static_cast<std::uint32_t>(library.missing_code));
  is_wrapped = true;
  for (const Query* query : {&get_query, &peek_query}) {
    if (query->index_plus_one == 0) continue;
    const std::size_t index = query->index_plus_one - 1;
    const Address wrapper = error_wrapper(library.role(index));
    while (!replace_slot(library, index, read_slot(library, index), wrapper)) {
    }
  }
}

}  // namespace cudashim::runtime
