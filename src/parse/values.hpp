// Values of environment variables, read as people type them.
#pragma once

#include "support/string_list.hpp"

namespace cudashim::parse {

// Without surrounding blanks, line ends and quotes.
View trimmed(View value);

// Removes and returns the next non-empty entry of a list, trimmed. Empty at the end of the list.
View next_entry(View& rest, View separators);

View without_trailing_slashes(View path);

// Whether `value` is one of `words`, in any letter case.
bool is_one_of(View value, StringList words);

// The ways in which people say yes and no.
bool means_on(View word);
bool means_off(View word);

// Removes and returns the next word of a switch such as CUDASHIM_DISABLE. Empty at its end.
View next_word(View& rest);
View next_name(View& rest);  // Without the + that marks a user's own library.

// Whether such a switch is on for the library `name`.
bool selects(View value, View name);

// The version in the text of /proc/driver/nvidia/version or /sys/module/nvidia/version.
View kernel_module_version(View text);

}  // namespace cudashim::parse
