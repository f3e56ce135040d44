#include "devices/guard_pages.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

// The program carries the library, so that it stays one file.
asm(".pushsection .rodata\n"
    "opsieve_guard_pages_begin: .incbin \"" OPSIEVE_GUARD_PAGES
    "\"\n"
    "opsieve_guard_pages_end:\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char opsieve_guard_pages_begin[];
extern "C" [[gnu::visibility("hidden")]] const char opsieve_guard_pages_end[];

namespace opsieve {

void preload_guard_pages() {
  const int file = memfd_create("guard-pages", 0);
  if (write(file, opsieve_guard_pages_begin, opsieve_guard_pages_end - opsieve_guard_pages_begin) <
      0)
    return;
  const char* const others = std::getenv("LD_PRELOAD");
  // By process id, since a compiler that the worker starts does not inherit the descriptor.
  setenv("LD_PRELOAD",
         fmt::format("/proc/{}/fd/{} {}", getpid(), file, others != nullptr ? others : "").c_str(),
         1);
}

}  // namespace opsieve
