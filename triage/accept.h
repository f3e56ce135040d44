// Writes known issues for findings.
#pragma once

#include <span>

#include "triage/causes.h"

namespace opsieve {

// One whose trigger there was no time to learn stays new.
inline bool can_accept(const Finding& finding) {
  return finding.is_new() && finding.trigger.learned;
}

// Adds entries for the findings that it can accept at the end of the file, and returns their
// number. The findings that share a diagnosis get one for each pass. The rest of the file stays as
// it is, but for the number of an older version.
int64_t append_known(const Path& path, std::span<const Finding> findings);

}  // namespace opsieve
