// One search for one library: what the steps offer, what was made of it, and the winner.
#pragma once

#include <cstdint>

#include "search/candidate.hpp"
#include "search/target.hpp"

namespace cudashim {

class Search {
 public:
  enum class Goal : std::uint8_t {
    load,    // The first candidate that loads wins.
    find,    // The first usable one wins. Nothing is loaded.
    survey,  // As find, but every step runs, to show what lost.
  };

  Search(Arena& arena, const Target& target, Goal goal);

  void run(View only_step = {});

  // For the steps. Each does nothing once the search is over.
  void try_file(Text path);
  void try_folder(View folder);
  // The library's file, its folder, or the top of an installation.
  void try_root(View root, bool named_by_user);
  void try_loaded(const os::Module& module, Text path);
  void note(Text path, Verdict verdict);
  void note_other_major(Text path);
  void end_here() { ended_ = true; }
  [[nodiscard]] bool is_over() const;
  const List<os::Module>& modules();

  // The result.
  [[nodiscard]] const Candidate* winner() const { return has_winner_ ? &seen[winner_] : nullptr; }

  Arena& arena;
  const Target& target;
  const Goal goal;

  List<Text> added_folders;  // In: given through the API.
  List<Text> installation;   // In: the folders of the library that needs this one.
  int depth = 0;             // In: how many libraries wait for this one.

  List<Candidate> seen;  // Out: every file that was there, in order.
  List<Text> warnings;   // Out: for whoever acts on the result to print.
  void* handle = nullptr;
  bool disabled = false;
  bool pinned = false;

 private:
  struct Visit {
    View folder;
    const char* step;
  };

  Verdict try_candidate(Text path);
  void consider(Candidate candidate);
  void try_versioned_file(View folder, Verdict of_link);
  void look_for_other_majors();
  [[nodiscard]] bool is_of_another_major(const Candidate& candidate) const;

  const char* step_ = "";
  List<os::Module> modules_;
  StringSet tried_, roots_, refused_;
  List<Visit> folders_;
  List<Candidate> postponed_;
  View kernel_version_;
  std::size_t winner_ = 0;
  bool has_winner_ = false, ended_ = false, asked_kernel_ = false;
  const bool verbose_;
};

}  // namespace cudashim
