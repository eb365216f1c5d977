// Turns functions into a Program: resolves their names, and keeps their frames and labels.
#pragma once

#include <unordered_map>

#include "interpreter/registers.hpp"

namespace cudashim::simulator::interpreter {

// What a name stands for.
struct Symbol {
  enum class Kind : u8 { registers, local, shared, dynamic_shared, argument, address };

  Kind kind;
  u64 offset = 0;  // Or the address.
  u32 size = 0;
  std::vector<Value> registers = {};  // One for each lane of a vector.
};

class Builder {
 public:
  Builder(const Linked& linked, const AddressOfVariable& address_of_variable)
      : linked_(linked), address_of_variable_(address_of_variable) {}

  std::shared_ptr<const Program> build(std::string_view kernel);

  // For the instructions of the function that is being decoded.
  Program& program() { return *program_; }
  Function& function() { return *function_; }
  std::optional<Symbol> find(std::string_view name);
  Registers& registers() { return registers_; }
  Value frame_pointer() { return frame_pointer_; }
  Place add_to_frame(std::size_t size, std::size_t alignment);
  // Of the shared memory that a card adds to each block, for cooperative groups.
  u32 reserved_shared_offset();
  void emit(Draft draft);
  void allow_pause() { emit({{.role = Role::pause}}); }
  // The last instruction's target.
  void branch_to(std::string_view label);
  u32 branch_table(std::string_view label);
  // Null if it has no body anywhere.
  const Function* callee(std::string_view name);
  void add_all_functions();

 private:
  struct Scope {
    std::size_t parent;
    std::size_t frame_top;
    std::unordered_map<std::string_view, Symbol> symbols = {};
    std::unordered_map<std::string_view, PtxVariable> numbered = {};  // As %r<9>.
    std::unordered_map<std::string_view, u32> labels = {};
  };

  struct Reference {
    static constexpr std::size_t kNoTable = ~std::size_t{0};

    std::size_t scope;
    std::string_view label;
    u32 draft;
    std::size_t table = kNoTable;
    bool is_needed = true;
  };

  const Function* add_function(Found<PtxFunction> source);
  void decode_function();
  void decode_statement(const PtxStatement& statement);
  void declare_parameters();
  void move_registers(const std::vector<PtxVariable>& variables, const std::vector<Place>& places,
                      bool is_store);
  void declare(const PtxVariable& variable);
  Symbol registers_for(const PtxVariable& variable);
  Symbol symbol_of(Found<PtxVariable> variable);
  [[nodiscard]] u32 target_of(const Reference& reference) const;
  void drop_needless_pauses();
  void shorten_branches();
  void resolve_labels(const std::vector<u32>& places);
  bool calls_itself(const Function* function, std::map<const Function*, bool>& is_open) const;

  const Linked& linked_;
  const AddressOfVariable& address_of_variable_;
  std::shared_ptr<Program> program_ = std::make_shared<Program>();
  std::map<const PtxFunction*, Function*> functions_;
  std::map<const PtxVariable*, Symbol> variables_;
  Registers registers_{*program_};
  std::size_t functions_named_ = 0;  // Those after are there only for indirect calls.
  bool has_indirect_calls_ = false;

  Function* function_ = nullptr;
  Value frame_pointer_;
  std::vector<Draft> drafts_;
  std::deque<Scope> scopes_;
  std::size_t scope_ = 0;
  std::size_t frame_top_ = 0;
  std::vector<Reference> references_;
  std::map<std::string_view, std::vector<std::string_view>> target_lists_;
  std::string_view last_label_;
  bool has_label_ = false;  // The next instruction has.
  Origin origin_ = {};
};

}  // namespace cudashim::simulator::interpreter
