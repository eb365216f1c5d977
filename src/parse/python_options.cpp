#include "parse/python_options.hpp"

namespace cudashim::parse {

PythonOptions python_options(View arguments) {
  constexpr View kEnd("\0", 1);
  PythonOptions options;
  take_until(arguments, kEnd);
  while (starts_with(arguments, "-")) {
    View letters = slice(take_until(arguments, kEnd), 1);
    if (letters.empty() || equals(letters, "-")) break;
    if (equals(letters, "-jit") || equals(letters, "-check-hash-based-pycs"))
      take_until(arguments, kEnd);
    if (starts_with(letters, "-")) continue;
    for (; !letters.empty(); letters.remove_prefix(1)) {
      const char letter = letters[0];
      if (letter == 'c' || letter == 'm') return options;  // The rest is the program's.
      options.ignores_environment |= letter == 'E' || letter == 'I';
      options.no_user_site |= letter == 's' || letter == 'I';
      options.no_site |= letter == 'S';
      if (letter != 'W' && letter != 'X') continue;
      if (letters.size() == 1) take_until(arguments, kEnd);  // Its value.
      break;
    }
  }
  return options;
}

}  // namespace cudashim::parse
