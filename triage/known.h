// Known issues: a TOML file that says what is broken. docs/findings.md gives the format.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/files.h"
#include "triage/confirm.h"
#include "triage/trigger.h"

namespace opsieve {

struct Finding;

struct KnownIssue {
  size_t entry = 0;  // its place in the file
  std::string id;
  std::optional<Kind> kind;
  Names manners;  // none stands for any
  Trigger trigger;
  std::optional<Case> example;
  std::string reason;
  std::string link;
  bool fixed = false;  // its example passes, so it excuses nothing

  bool explains(const Confirmed& minimal, Look look) const;
};

// The files of corpus/known, without ".toml".
Names built_in_known();
// A file, or else one of those names. Throws InputError, naming the file and the key.
std::vector<KnownIssue> load_known(const Path& path);

// Adds an entry for each finding at the end of the file, and leaves the rest of it as it is.
void append_known(const Path& path, const std::vector<const Finding*>& findings);

}  // namespace opsieve
