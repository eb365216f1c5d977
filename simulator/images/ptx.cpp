// The top level of PTX: its functions and variables.
#include "images/ptx.hpp"

#include <bit>

#include "images/ptx_syntax.hpp"

namespace cudashim::simulator {

namespace {

using Token = PtxTokens::Kind;

constexpr double kNewestKnownPtx = 9.0;  // A later one may have more instructions.

class PtxReader {
 public:
  explicit PtxReader(std::string_view text) : tokens_(text) { module_.text = text; }

  PtxModule read() {
    tokens_.expect(".version");
    const PtxOperand version = {.text = tokens_.expect(Token::number)};
    knows_all_instructions_ = std::bit_cast<double>(version.bits(8, true)) <= kNewestKnownPtx;
    while (tokens_.kind() != Token::end) read_top_level();
    return std::move(module_);
  }

 private:
  void read_top_level() {
    if (tokens_.take_if(".target")) {
      do {
        tokens_.expect(Token::name);
      } while (tokens_.take_if(","));
    } else if (tokens_.take_if(".address_size")) {
      tokens_.expect(Token::number);
    } else if (tokens_.take_if(".section")) {
      tokens_.take();
      tokens_.expect("{");
      tokens_.skip_past("}");
    } else if (tokens_.take_if(".alias")) {
      const std::string_view alias = tokens_.expect(Token::name);
      tokens_.expect(",");
      module_.aliases[alias] = tokens_.expect(Token::name);
      tokens_.expect(";");
    } else if (tokens_.take_if(".pragma")) {
      tokens_.skip_past(";");
    } else if (tokens_.take_if(".file")) {
      const std::uint32_t number = tokens_.expect_integer();
      const std::string_view quoted = tokens_.expect(Token::string);
      module_.files[number] = quoted.substr(1, quoted.size() - 2);
      while (tokens_.take_if(",")) tokens_.expect(Token::number);
    } else {
      const bool has_linkage =
          is_one_of(tokens_.peek(), {".extern", ".visible", ".weak", ".common"});
      const std::string_view linkage = has_linkage ? tokens_.take() : "";
      is_one_of(tokens_.peek(), {".entry", ".func"}) ? read_function() : read_variables(linkage);
    }
  }

  void read_variables(std::string_view linkage) {
    PtxVariable type = tokens_.read_type();
    type.is_external = linkage == ".extern";
    type.is_visible = !linkage.empty();
    do {
      PtxVariable variable = tokens_.read_variable(type);
      if (!type.is_external || !module_.variables.contains(variable.name)) {
        module_.variables[variable.name] = std::move(variable);
      }
    } while (tokens_.take_if(","));
    tokens_.expect(";");
  }

  void read_function() {
    PtxFunction function;
    function.is_kernel = tokens_.take() == ".entry";
    if (tokens_.take_if(".attribute")) tokens_.read_expression();
    if (!function.is_kernel && tokens_.take_if("(")) function.results = read_parameters();
    function.name = tokens_.expect(Token::name);
    if (tokens_.take_if("(")) function.parameters = read_parameters();
    for (std::size_t total = 0; const PtxVariable& each : function.parameters) {
      function.facts.parameters.push_back({each.place(total), each.size});
    }
    while (tokens_.kind() == Token::directive && !is_one_of(tokens_.peek(), {".entry", ".func"})) {
      tokens_.take_if(".pragma") ? tokens_.skip_past(";") : read_launch_directive(function.facts);
    }
    if (tokens_.take_if(";")) {
      module_.functions.emplace(function.name, function);
      return;
    }
    read_body(function);
    const std::string_view name = function.name;
    module_.functions[name] = std::move(function);
  }

  std::vector<PtxVariable> read_parameters() {
    std::vector<PtxVariable> parameters;
    if (tokens_.take_if(")")) return parameters;
    do {
      parameters.push_back(tokens_.read_variable(tokens_.read_type()));
    } while (tokens_.take_if(","));
    tokens_.expect(")");
    return parameters;
  }

  void read_launch_directive(KernelCode& kernel) {
    const std::string_view directive = tokens_.take();
    std::array<unsigned, 3> numbers = {1, 1, 1};
    for (unsigned& number : numbers) {
      if (tokens_.kind() != Token::number) break;
      number = tokens_.expect_integer();
      if (!tokens_.take_if(",")) break;
    }
    if (directive == ".maxntid")
      kernel.most_threads = std::size_t{numbers[0]} * numbers[1] * numbers[2];
    if (directive == ".reqntid") kernel.required_block = numbers;
    if (directive == ".reqnctapercluster") kernel.required_cluster = numbers;
  }

  // A shared variable at the top level counts for each kernel that names it.
  void read_body(PtxFunction& function) {
    KernelCode& facts = function.facts;
    std::set<std::string_view> counted;
    const auto count_if_shared = [&](std::string_view name) {
      const auto found =
          name.starts_with('%') ? module_.variables.end() : module_.variables.find(name);
      if (found == module_.variables.end() || found->second.space != ".shared") return;
      if (!found->second.is_external && counted.insert(name).second)
        found->second.place(facts.shared_bytes);
    };
    const char* start = tokens_.peek().data();
    tokens_.read_body(knows_all_instructions_, [&](const PtxStatement& statement) {
      for (const PtxOperand& each : statement.operands)
        count_if_shared(each.parts.empty() ? each.text : each.parts[0].text);
      const PtxVariable& variable = statement.variable;
      if (statement.kind != PtxStatement::Kind::variable || variable.is_external) return;
      if (variable.space == ".shared") variable.place(facts.shared_bytes);
      if (variable.space == ".local") variable.place(facts.local_bytes);
      if (variable.space == ".global" || variable.space == ".const")
        function.statics.emplace(variable.name.data(), variable);
    });
    function.body = {start, tokens_.peek().data()};
  }

  PtxSyntax tokens_;
  PtxModule module_;
  bool knows_all_instructions_ = false;
};

}  // namespace

PtxModule parse_ptx(std::string_view text) { return PtxReader(text).read(); }

void parse_body(const PtxFunction& function,
                const std::function<void(const PtxStatement&)>& visit) {
  PtxSyntax(function.body).read_body(false, visit);
}

void read_ptx(std::string_view text, Code& code) {
  PtxModule module = parse_ptx(text);
  for (const auto& [name, function] : module.functions) {
    const bool is_defined = !function.body.empty() || module.aliases.contains(name);
    (is_defined ? code.defined : code.needed).emplace(name);
    if (function.is_kernel && is_defined) code.kernels[std::string(name)] = function.facts;
  }
  for (auto& [name, each] : module.variables) {
    if (each.is_external || (each.space != ".global" && each.space != ".const")) continue;
    code.variables[std::string(name)] = {each.size, each.space == ".const", each.is_managed,
                                         std::move(each.first_bytes),
                                         !each.is_evaluated || !each.relocations.empty()};
  }
}

}  // namespace cudashim::simulator
