// The PyTorch calls that a script makes, as cases. python/opsieve/trace/recorder.py is the other
// side.
#pragma once

#include <map>
#include <set>

#include "core/io/files.h"
#include "core/text.h"

namespace opsieve {

struct Recording {
  struct Calls {
    int64_t count = 0;
    std::set<Path> cases;  // for those that have an oracle
    std::string why_not;   // for the others
  };

  std::map<std::string, Calls> covered;    // by operator
  std::map<std::string, Calls> uncovered;  // by PyTorch's own name
  int64_t left_out = 0;                    // views, allocations and fills without one
  int status = 0;                          // as a shell gives it
};

// Runs the command, and stores a case in `corpus` for each distinct call that has an oracle. With
// `quiet`, what it prints goes to standard error. Throws InputError.
Recording record_calls(const Names& command, const Path& corpus, int64_t memory_limit, bool quiet);

}  // namespace opsieve
