#pragma once

namespace opsieve {

// "SEGV" for SIGSEGV, and null for a number without a name. It stands in for sigabbrev_np(), which
// needs glibc 2.32.
const char* signal_name(int number);

}  // namespace opsieve
