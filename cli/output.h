// Standard output and standard error, either of which may be full or closed.
#pragma once

#include <string_view>

namespace opsieve {

// To standard output. Throws InputError if it cannot be written, unless its reader has left.
void print_out(std::string_view text);
// To standard error. A message that cannot be written must not end the run.
void print_error(std::string_view text);
// The same for one line from the program: "opsieve: ...".
void complain(std::string_view message);

}  // namespace opsieve
