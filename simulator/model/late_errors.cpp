#include "model/late_errors.hpp"

#include <algorithm>
#include <utility>

#include "model/operators.hpp"

namespace cudashim::simulator {

namespace {

constexpr std::size_t kMostErrorsKept = 32;

std::string message_for(LateError::Cause cause, const std::string& writer) {
  return "the simulated GPU skipped " + writer +
         (cause == LateError::Cause::copied_unknown_bytes
              ? ", so the result that the host asks for is unknown. With --lenient it gets"
                " meaningless bytes."
              : ", which could have written managed or mapped memory, so what the host reads"
                " there is unknown. With --lenient it goes on.");
}

bool counts_if_untold(const LateError& error) {
  return error.cause == LateError::Cause::failed || !the<Settings>().is_lenient;
}

void note_as_told(LateError& error) {
  if (!std::exchange(error.was_told, true) && counts_if_untold(error))
    --the<Tally>().process().untold_errors;
}

bool is_due(const LateError& error, LateErrors::Wait wait) {
  const bool is_own = error.owner == std::this_thread::get_id();
  const bool is_news = !error.told.contains(std::this_thread::get_id());
  if (error.is_settled) return false;
  if (wait == LateErrors::Wait::query) return is_news;
  return wait == LateErrors::Wait::synchronization ? is_own || is_news : is_own && is_news;
}

// Many programs ignore the status. Only a dry run may succeed without its results.
[[noreturn]] void fail_read(int code, const std::string& message) {
  if (the<Settings>().compute_budget == 0) {
    the<Tally>().note_limit(message, true);
  } else {
    the<Tally>().count_failure_of_simulator(message);
  }
  fail_saying(code, message);
}

}  // namespace

void LateErrors::add(const LateError& error) {
  // One that no event has seen yet can stand for this one too.
  const auto stands_for_it = [&](const std::shared_ptr<LateError>& each) {
    return each.use_count() == 1 && each->owner == error.owner && each->cause == error.cause &&
           each->told.empty();
  };
  if (std::ranges::any_of(errors_, stands_for_it)) return;
  keep(std::make_shared<LateError>(error));
  if (counts_if_untold(error)) ++the<Tally>().process().untold_errors;
}

void LateErrors::add_all(const LateErrors& others) {
  for (const auto& error : others.errors_) keep(error);
}

void LateErrors::add_those_of(std::thread::id owner, const LateErrors& others) {
  for (const auto& error : others.errors_) {
    if (error->owner == owner) keep(error);
  }
}

// Past the limit, a thread's newest error stands for its oldest.
void LateErrors::keep(const std::shared_ptr<LateError>& error) {
  if (error->is_settled || std::ranges::count(errors_, error) != 0) return;
  const auto oldest = std::ranges::find(errors_, error->owner, &LateError::owner);
  if (errors_.size() >= kMostErrorsKept && oldest != errors_.end() &&
      (*oldest)->cause == error->cause) {
    note_as_told(**oldest);
    errors_.erase(oldest);
  }
  errors_.push_back(error);
}

bool LateErrors::prune() {
  std::erase_if(errors_, [](const auto& error) { return error->is_settled; });
  return !errors_.empty();
}

int LateErrors::peek() const {
  const auto first = std::ranges::find(errors_, false, &LateError::is_settled);
  if (first == errors_.end()) return 0;
  LateError& error = **first;
  note_as_told(error);
  if (error.cause == LateError::Cause::failed) return error.code;
  if (the<Settings>().is_lenient) return 0;
  say_once(message_for(error.cause, *error.writer));
  return error.code;
}

void LateErrors::report(Wait wait) const {
  const bool is_lenient = the<Settings>().is_lenient;
  const LateError* first = nullptr;
  bool has_reached_host_memory = false;
  for (const auto& error : errors_) {
    if (!is_due(*error, wait)) continue;
    const bool is_of_host_memory = error->cause == LateError::Cause::reached_host_memory;

    error->told.insert(std::this_thread::get_id());
    has_reached_host_memory =
        has_reached_host_memory ||
        (is_of_host_memory && (is_lenient || first == nullptr) && !error->was_told);
    note_as_told(*error);
    error->is_settled =
        error->owner == std::this_thread::get_id() &&
        (wait == Wait::synchronization || (wait == Wait::in_passing && !is_of_host_memory));
    // A kernel's fault goes before what follows from it.
    const bool goes_first = first == nullptr || (error->cause == LateError::Cause::failed &&
                                                 first->cause != error->cause);
    if (goes_first && !(is_of_host_memory && is_lenient)) first = error.get();
  }
  if (has_reached_host_memory) ++the<Tally>().process().unknown_reads;
  if (first == nullptr) return;
  if (first->writer == nullptr) fail(first->code);
  if (first->cause == LateError::Cause::failed) fail_saying(first->code, *first->writer);
  fail_read(first->code, message_for(first->cause, *first->writer));
}

void reveal_unknown(const std::string& writer) {
  DryRun::stop_if_active();
  ++the<Tally>().process().unknown_reads;
  if (the<Settings>().is_lenient) return;
  fail_read(CUDA_ERROR_NOT_SUPPORTED, message_for(LateError::Cause::copied_unknown_bytes, writer));
}

}  // namespace cudashim::simulator
