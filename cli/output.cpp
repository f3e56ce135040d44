#include "cli/output.h"

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "core/error.h"
#include "core/text.h"

namespace opsieve {

void print_out(std::string_view text) {
  const bool written =
      std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
  if (!written && errno != EPIPE)
    throw InputError("cannot write to standard output: " + std::generic_category().message(errno));
}

void print_error(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void complain(std::string_view message) {
  print_error("opsieve: " + printable(message, 4000) + "\n");
}

}  // namespace opsieve
