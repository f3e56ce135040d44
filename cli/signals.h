// How the program is told to end.
#pragma once

#include "devices/deadline.h"

namespace opsieve {

// Ctrl-C, SIGTERM and SIGHUP end the search, which leaves a report of the work so far. Another,
// later, ends the program. So that a closed pipe loses nothing, SIGPIPE is ignored. The deadline
// must last as long as the program.
void interrupt_on_signals(Deadline& deadline);

// The Python package names itself in OPSIEVE_PARENT, and the program then ends when it does.
void end_with_parent();

}  // namespace opsieve
