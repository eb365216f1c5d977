// The cards, which of them the program may see, and their contexts.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <vector>

#include "model/basics.hpp"
#include "model/settings.hpp"

namespace cudashim::simulator {

struct Card {
  const CardFacts& facts;
  int number;        // In the machine, as NVML counts.
  int ordinal = -1;  // Among those that the program sees.
  Handle primary_context = 0;
  int primary_users = 0;
  std::set<Card*> peers = {};    // That it has been given access to.
  std::set<Card*> reaches = {};  // Whose memory its kernels may write, as a peer or otherwise.

  std::size_t used = 0;
  std::size_t peak = 0;
  // Counts the skipped work that may have written its memory. Bytes from an earlier count are
  // unknown.
  std::uint64_t epoch = 0;
  const std::string* last_writer = nullptr;

  [[nodiscard]] int attribute(int which) const;
  [[nodiscard]] int architecture() const;  // 90 for sm_90
  [[nodiscard]] std::array<char, 16> uuid() const;
  [[nodiscard]] std::string uuid_text() const;
  [[nodiscard]] std::string bus_id() const;  // 0000:01:00.0
};

struct Context {
  Card* card;
  Handle handle = 0;
  bool is_active = true;  // A primary one exists before its first use, and after a reset.
  bool is_used_by_runtime = false;
  unsigned flags = 0;
  std::map<int, std::size_t> limits = {};

  std::size_t& limit(int which);
};

class Devices {
 public:
  Devices();

  // As cuInit.
  void start();
  void require_started() const;
  // In this process, and not in the parent that it was forked from.
  [[nodiscard]] bool is_started() const { return is_started_ && !is_forked_; }
  void after_fork_in_child() { is_forked_ = is_started_; }

  std::deque<Card>& all() { return cards_; }
  [[nodiscard]] int count() const;
  Card& card(int ordinal);
  Card* with_bus_id(const char* text);

  Context& context(Handle handle);
  Context& create_context(Card& card);
  // Frees all that it holds. A primary context stays, for its next use.
  void end_context(Context& context);

  // The calling thread's stack of contexts. The handle is 0 where it is empty.
  static Handle current_handle();
  static void set_current(Handle handle);
  static void push(Handle handle);
  static Handle pop();
  Context& current();

  static void enable_peer(Card& card, Card& peer);
  static void disable_peer(Card& card, Card& peer);

 private:
  void choose_visible_cards();
  Card* named(const std::string& word);

  std::deque<Card> cards_;
  std::vector<Card*> visible_;
  Handles<Context> contexts_;
  bool is_started_ = false;
  bool is_forked_ = false;
};

}  // namespace cudashim::simulator
