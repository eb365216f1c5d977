// Products of small matrices whose elements are spread over a warp's registers, and their loads.
// A product is summed in double and rounded once, so its last bits are not a card's.
#include <cstdio>

#include "interpreter/accesses.hpp"
#include "interpreter/instructions/formats.hpp"

namespace cudashim::simulator::interpreter {

enum class Part : u8 { a, b, accumulator };

struct Tile {
  u32 m, n, k;

  [[nodiscard]] u32 rows(Part part) const { return part == Part::b ? k : m; }
  [[nodiscard]] u32 columns(Part part) const { return part == Part::a ? k : n; }
};

// One matrix in registers.
struct Fragment {
  Part part;
  Type type;
  u32 registers;
  std::vector<u16> positions =
      {};  // In the matrix by rows, of each lane's first element, and so on.

  [[nodiscard]] u32 per_register() const { return std::max(32 / type.bits, 1U); }
  [[nodiscard]] u32 per_lane() const { return registers * per_register(); }
};

struct MatrixForm {
  Tile tile;
  bool is_wmma;
  std::vector<Fragment> fragments;  // For a product: the result, A, B and the addend.
  bool is_by_columns = false;       // In memory.
  bool saturates = false;

  // The row and the column of a lane's element. PTX gives them for mma. For wmma it leaves them
  // open, but programs count on a square accumulator's being two of mma's, side by side.
  [[nodiscard]] std::pair<u32, u32> place_of(const Fragment& fragment, u32 lane, u32 index) const {
    const u32 rows = tile.rows(fragment.part);
    const u32 columns = tile.columns(fragment.part);
    if (is_wmma && (fragment.part != Part::accumulator || rows != columns)) {
      const u32 position = (lane * fragment.per_lane() + index) % (rows * columns);
      return {position / columns, position % columns};
    }
    const u32 run = fragment.part == Part::accumulator ? 2 : fragment.per_register();
    const u32 along = lane % 4 * run + index % run;
    if (fragment.part == Part::b) return {along + 4 * run * (index / run), lane / 4};
    return {lane / 4 + 8 * (index / run % (rows / 8)),
            along + 4 * run * (index / run / (rows / 8))};
  }
};

namespace {

const MatrixForm& form_of(const Warp& warp, const Instruction& instruction) {
  return *warp.worker->grid.program.matrices[instruction.options];
}

u64 element_bits(const Warp& warp, const u32* registers, const Fragment& fragment, int lane,
                 u32 index) {
  const Slot* slot = warp.slots + registers[index / fragment.per_register()];
  if (fragment.type.bits == 64) return get<u64>(slot, lane);
  return slot->lanes[lane] >> index % fragment.per_register() * fragment.type.bits &
         ~0U >> (32 - fragment.type.bits);
}

void set_element_bits(Warp& warp, const u32* registers, const Fragment& fragment, int lane,
                      u32 index, u64 bits) {
  Slot* slot = warp.slots + registers[index / fragment.per_register()];
  const u32 shift = index % fragment.per_register() * fragment.type.bits;
  if (fragment.type.bits == 64) return set(slot, lane, bits);
  slot->lanes[lane] = (shift != 0 ? slot->lanes[lane] : 0) | static_cast<u32>(bits) << shift;
}

void read_fragment(const Warp& warp, const u32* registers, const Fragment& fragment,
                   double* matrix) {
  const Type type = fragment.type;
  for (u32 index = 0; index < fragment.per_lane(); ++index) {
    const Slot* slot = warp.slots + registers[index / fragment.per_register()];
    const u32 shift = index % fragment.per_register() * type.bits;
    std::array<double, kLanes> numbers;
    const auto convert = [&](auto number_in) {
      for (int lane = 0; lane < kLanes; ++lane)
        numbers[lane] = number_in(slot->lanes[lane] >> shift, lane);
    };
    if (type.bits == 64) {
      convert([&](u32, int lane) { return get<double>(slot, lane); });
    } else if (type.kind == Type::Kind::half) {
      convert([](u32 bits, int) { return float_from_half(bits); });
    } else if (type.kind == Type::Kind::signed_) {
      convert([&](u32 bits, int) {
        return static_cast<s32>(bits << (32 - type.bits)) >> (32 - type.bits);
      });
    } else if (type.kind == Type::Kind::unsigned_) {
      convert([&](u32 bits, int) { return bits & ~0U >> (32 - type.bits); });
    } else if (type.bits == 8) {
      convert([&](u32 bits, int) { return format_of(type.kind).value_of(bits); });
    } else {  // The others are the upper bits of a float.
      const u32 kept = type.kind == Type::Kind::tf32 ? ~0U << 13 : ~0U;
      convert([&](u32 bits, int) { return std::bit_cast<float>(bits << (32 - type.bits) & kept); });
    }
    for (int lane = 0; lane < kLanes; ++lane)
      matrix[fragment.positions[index * kLanes + lane]] = numbers[lane];
  }
}

void write_result(Warp& warp, const u32* registers, const MatrixForm& form, const double* matrix) {
  const Fragment& fragment = form.fragments.front();
  const Type type = fragment.type;
  for (u32 index = 0; index < fragment.per_lane(); ++index) {
    Slot* slot = warp.slots + registers[index / fragment.per_register()];
    std::array<double, kLanes> numbers;
    for (int lane = 0; lane < kLanes; ++lane)
      numbers[lane] = matrix[fragment.positions[index * kLanes + lane]];
    const auto convert = [&](auto value_of) {
      for (int lane = 0; lane < kLanes; ++lane) set(slot, lane, value_of(numbers[lane], lane));
    };
    if (type.is_integer()) {
      convert([&](double number, int) -> u32 {
        return static_cast<s64>(form.saturates ? std::clamp<double>(number, INT32_MIN, INT32_MAX)
                                               : number);
      });
    } else if (type.bits == 64) {
      convert([](double number, int) { return number; });
    } else if (type.bits == 32) {
      convert([](double number, int) { return static_cast<float>(number); });
    } else if (index % 2 == 0) {
      convert([](double number, int) { return half_from(number); });
    } else {
      convert([&](double number, int lane) { return slot->lanes[lane] | half_from(number) << 16; });
    }
  }
}

// Enough sums that no step has to wait for the one before, and few enough to stay in registers.
constexpr std::size_t kRowsAtOnce = 4;
constexpr std::size_t kColumnsAtOnce = 8;

void add_products(const double* a, const double* b, double* sum, std::size_t n, std::size_t k) {
  double sums[kRowsAtOnce][kColumnsAtOnce];
  const auto for_each_sum = [](auto visit) {
#pragma GCC unroll 4
    for (std::size_t row = 0; row < kRowsAtOnce; ++row) {
      for (std::size_t column = 0; column < kColumnsAtOnce; ++column) visit(row, column);
    }
  };
  for_each_sum([&](auto row, auto column) { sums[row][column] = sum[row * n + column]; });
  for (std::size_t inner = 0; inner < k; ++inner) {
    for_each_sum([&](auto row, auto column) {
      sums[row][column] = std::fma(a[row * k + inner], b[inner * n + column], sums[row][column]);
    });
  }
  for_each_sum([&](auto row, auto column) { sum[row * n + column] = sums[row][column]; });
}

void multiply_matrices(Warp& warp, const Instruction& instruction, Mask) {
  const MatrixForm& form = form_of(warp, instruction);
  const auto [m, n, k] = form.tile;
  std::array<std::array<double, 1024>, 3> matrices;  // A, B and the sum, by rows.
  const u32* registers = instruction.from + 1;
  for (const Fragment& fragment : std::span(form.fragments).subspan(1)) {
    read_fragment(warp, registers, fragment, matrices[static_cast<int>(fragment.part)].data());
    registers += fragment.registers;
  }
  auto& [a, b, sum] = matrices;
  for (std::size_t row = 0; row < m; row += kRowsAtOnce) {
    for (std::size_t column = 0; column < n; column += kColumnsAtOnce)
      add_products(&a[row * k], &b[column], &sum[row * n + column], n, k);
  }
  write_result(warp, instruction.to, form, sum.data());
}

// The sources are the mask, the address, the stride, and for a store the registers.
void move_fragment(Warp& warp, const Instruction& instruction, Mask lanes) {
  const MatrixForm& form = form_of(warp, instruction);
  const Fragment& fragment = form.fragments.front();
  const bool is_store = instruction.to_count == 0;
  const std::size_t size = fragment.type.size();
  for (const int lane : Each{lanes}) {
    const Address start =
        generic_address(source(warp, instruction, 1), lane, instruction.offset, instruction.space);
    const u64 stride = source(warp, instruction, 2)->lanes[lane];
    Mask unknown = 0;
    for (u32 index = 0; index < fragment.per_lane(); ++index) {
      const auto [row, column] = form.place_of(fragment, lane, index);
      const Address address =
          start + size * (form.is_by_columns ? column * stride + row : row * stride + column);
      u64 bits = is_store ? element_bits(warp, instruction.from + 3, fragment, lane, index) : 0;
      const Reached found =
          reach(warp, instruction, lane, address, size, is_store ? Access::write : Access::read,
                is_store &&
                    is_unknown(warp, instruction.from[3 + index / fragment.per_register()], lane));
      is_store ? std::memcpy(found.bytes, &bits, size) : std::memcpy(&bits, found.bytes, size);
      if (!is_store) set_element_bits(warp, instruction.to, fragment, lane, index, bits);
      unknown |= all_ones_if(found.is_unknown);
    }
    for (int index = 0; index < instruction.to_count; ++index)
      set_unknown(warp, instruction.to[index], fragment.type.slots(), 1U << lane, unknown);
  }
  warp.has_changed_memory |= is_store;
}

// Each of the first lanes has the address of a row of eight halves.
void load_matrices(Warp& warp, const Instruction& instruction, Mask) {
  const bool transposes = instruction.options != 0;
  std::array<Slot, 4> results = {};
  std::array<Mask, 4> unknown = {};
  for (int index = 0; index < instruction.to_count; ++index) {
    u16 matrix[8][8];
    for (int row = 0; row < 8; ++row) {
      const int lane = 8 * index + row;
      const Address address = generic_address(source(warp, instruction, 1), lane,
                                              instruction.offset, instruction.space);
      const Reached found =
          reach(warp, instruction, lane, address, sizeof matrix[row], Access::read);
      std::memcpy(matrix[row], found.bytes, sizeof matrix[row]);
      unknown[index] |= all_ones_if(found.is_unknown);
    }
    for (u32 lane = 0; lane < kLanes; ++lane) {
      const auto half = [&](u32 column) -> u32 {
        return transposes ? matrix[column][lane / 4] : matrix[lane / 4][column];
      };
      results[index].lanes[lane] = half(lane % 4 * 2) | half(lane % 4 * 2 + 1) << 16;
    }
  }
  for (int index = 0; index < instruction.to_count; ++index) {
    *destination(warp, instruction, index) = results[index];
    set_unknown(warp, instruction.to[index], 1, kAllLanes, unknown[index]);
  }
}

void store_matrices(Warp& warp, const Instruction& instruction, Mask) {
  const bool transposes = instruction.options != 0;
  for (int index = 0; index + 2 < instruction.from_count; ++index) {
    const Slot& values = *source(warp, instruction, index + 2);
    const bool is_any_unknown =
        !warp.unknown.empty() && warp.unknown[instruction.from[index + 2]] != 0;
    for (u32 row = 0; row < 8; ++row) {
      u16 halves[8];
      for (u32 column = 0; column < 8; ++column) {
        const u32 position = transposes ? 8 * column + row : 8 * row + column;
        halves[column] = values.lanes[position / 2] >> 16 * (position % 2);
      }
      const int lane = 8 * index + static_cast<int>(row);
      const Address address = generic_address(source(warp, instruction, 1), lane,
                                              instruction.offset, instruction.space);
      std::memcpy(
          reach(warp, instruction, lane, address, sizeof halves, Access::write, is_any_unknown)
              .bytes,
          halves, sizeof halves);
    }
  }
  warp.has_changed_memory = true;
}

void transpose_matrix(Warp& warp, const Instruction& instruction, Mask) {
  const Slot from = *source(warp, instruction, 1);
  for (u32 lane = 0; lane < kLanes; ++lane) {
    const auto half = [&](u32 row) {
      return from.lanes[4 * row + lane / 8] >> 16 * (lane / 4 % 2) & 0xffff;
    };
    destination(warp, instruction, 0)->lanes[lane] = half(lane % 4 * 2) | half(lane % 4 * 2 + 1)
                                                                              << 16;
  }
}

// All of the warp takes part.
Draft draft_for_warp(Form& form, Handler handler, u32 options) {
  form.require(form.take("sync"));
  form.take("aligned");
  return {{.run = handler, .options = options, .role = Role::collective},
          {},
          {form.constant(kAllLanes)}};
}

Draft draft_with(Form& form, Handler handler, MatrixForm matrix) {
  auto& all = form.builder.program().matrices;
  all.push_back(std::make_shared<const MatrixForm>(std::move(matrix)));
  return draft_for_warp(form, handler, all.size() - 1);
}

void add_address(Form& form, Draft& draft, std::size_t operand) {
  const Pointer pointer = form.pointer(operand, form.take_space());
  draft.from.push_back(pointer.base);
  draft.instruction.offset = pointer.offset;
  draft.instruction.space = pointer.space;
  draft.instruction.has_access = true;
}

Tile take_tile(Form& form, bool is_wmma) {
  const std::string word(form.take_starting_with("m"));
  const auto is_among = [&](std::initializer_list<std::string_view> all) {
    return std::ranges::count(all, word) != 0;
  };
  form.require(is_wmma ? is_among({"m16n16k16", "m8n32k16", "m32n8k16", "m16n16k8", "m8n8k4"})
                       : is_among({"m8n8k4", "m8n8k16", "m8n8k32", "m16n8k4", "m16n8k8", "m16n8k16",
                                   "m16n8k32", "m16n8k64"}));
  Tile tile = {};
  std::sscanf(word.c_str(), "m%un%uk%u", &tile.m, &tile.n, &tile.k);
  return tile;
}

Type register_type_of(Type element) {
  return element.bits >= 32 && element.kind != Type::Kind::tf32 ? element : Type::of<u32>();
}

// Only wmma's halves of A and B are there more than once.
Fragment fragment_of(Form& form, const MatrixForm& matrix, Part part, Type type,
                     std::size_t operand) {
  Fragment fragment = {part, type, static_cast<u32>(form.lanes_of(operand))};
  const u32 elements = matrix.tile.rows(part) * matrix.tile.columns(part);
  const bool repeats = matrix.is_wmma && part != Part::accumulator && type.kind == Type::Kind::half;
  form.require(type.kind != Type::Kind::bits && type.kind != Type::Kind::predicate &&
               type.count == 1 && fragment.per_lane() == (repeats ? 16 : elements / kLanes) &&
               (part != Part::accumulator || type.is_integer() || type.is_float() ||
                type.kind == Type::Kind::half));
  for (u32 element = 0; element < fragment.per_lane() * kLanes; ++element) {
    const auto [row, column] = matrix.place_of(fragment, element % kLanes, element / kLanes);
    form.require(row < matrix.tile.rows(part) && column < matrix.tile.columns(part));
    fragment.positions.push_back(row * matrix.tile.columns(part) + column);
  }
  return fragment;
}

void product_of_matrices(Form& form) {
  const bool is_wmma = form.name() == "wmma";
  MatrixForm matrix = {take_tile(form, is_wmma), is_wmma, {}};
  // For wmma the loads have seen to the layouts.
  form.require(is_wmma || (form.take_one_of({"row", "col"}) == 0 && form.take("col")));
  form.ignore({"row", "col", "rn"});
  std::vector<Type> types;
  while (form.peek_type()) types.push_back(form.take_type());
  if (is_wmma && types.size() == 2) types.insert(types.begin() + 1, 2, {Type::Kind::half, 16});
  form.require(types.size() == 4 && types[0].is_integer() == types[1].is_integer() &&
               types[0].is_integer() == types[2].is_integer() &&
               types[0].is_integer() == types[3].is_integer() &&
               (!types[0].is_integer() || std::max(types[1].bits, types[2].bits) <= 8) &&
               (!types[0].is_integer() || (types[0].bits == 32 && types[3].bits == 32)));
  matrix.saturates = types[0].is_integer() && form.take("satfinite");
  for (std::size_t index = 0;
       const Part part : {Part::accumulator, Part::a, Part::b, Part::accumulator}) {
    matrix.fragments.push_back(fragment_of(form, matrix, part, types[index], index));
    ++index;
  }
  Draft draft = draft_with(form, vectorized<multiply_matrices>(), matrix);
  for (std::size_t index = 1; index < 4; ++index) {
    std::ranges::copy(form.all_in(index, register_type_of(types[index])),
                      std::back_inserter(draft.from));
  }
  draft.to = form.all_out(0, register_type_of(types[0]));
  form.emit(draft);
}

void wmma(Form& form) {
  if (form.take("mma")) return product_of_matrices(form);
  const bool is_store = form.take_one_of({"load", "store"}) == 1;
  const int letter = form.take_one_of({"a", "b", "c", "d"});
  const int layout = form.take_one_of({"row", "col"});
  const Type type = form.take_type();
  form.require(letter >= 0 && layout >= 0 && type.bits >= 8);
  const auto part = static_cast<Part>(std::min(letter, 2));
  MatrixForm matrix = {take_tile(form, true), true, {}, layout == 1};
  matrix.fragments = {fragment_of(form, matrix, part, type, is_store ? 1 : 0)};
  Draft draft = draft_with(form, move_fragment, matrix);
  add_address(form, draft, is_store ? 0 : 1);
  draft.from.push_back(
      form.operand_count() > 2
          ? form.in(2, Type::of<u32>())
          : form.constant(layout == 1 ? matrix.tile.rows(part) : matrix.tile.columns(part)));
  if (is_store) {
    std::ranges::copy(form.all_in(1, register_type_of(type)), std::back_inserter(draft.from));
  } else {
    draft.to = form.all_out(0, register_type_of(type));
  }
  form.emit(draft);
}

void load_or_store_matrix(Form& form) {
  const bool is_store = form.name() == "stmatrix";
  const int size = form.take_one_of({"x1", "x2", "x4"});
  form.require(form.take("m8n8") && form.take("b16") && size >= 0 &&
               form.lanes_of(is_store ? 1 : 0) == 1U << size);
  Draft draft = draft_for_warp(form, is_store ? store_matrices : load_matrices, form.take("trans"));
  add_address(form, draft, is_store ? 0 : 1);
  if (is_store) {
    std::ranges::copy(form.all_in(1, Type::of<u32>()), std::back_inserter(draft.from));
  } else {
    draft.to = form.all_out(0, Type::of<u32>());
  }
  form.emit(draft);
}

void move_matrix(Form& form) {
  form.require(form.take("m8n8") && form.take("trans") && form.take("b16"));
  Draft draft = draft_for_warp(form, transpose_matrix, 0);
  draft.from.push_back(form.in(1, Type::of<u32>()));
  draft.to = {form.out(0, Type::of<u32>())};
  form.emit(draft);
}

}  // namespace

std::span<const Family> matrix_instructions() {
  static constexpr Family kAll[] = {
      {"mma", product_of_matrices},       {"wmma", wmma},
      {"ldmatrix", load_or_store_matrix}, {"stmatrix", load_or_store_matrix},
      {"movmatrix", move_matrix},
  };
  return kAll;
}

}  // namespace cudashim::simulator::interpreter
