// Runs a user's command with the hook of python/opsieve/trace in each of its Python processes.
#pragma once

#include <sys/types.h>

#include "core/io/files.h"
#include "core/text.h"

namespace opsieve {

class HookedCommand {
 public:
  // Starts it. `settings` is a JSON object for the hook, whose "module" says which one to start.
  // With `quiet`, what the command prints goes to standard error. Throws InputError.
  HookedCommand(Names command, const std::string& settings, bool quiet);

  // The hook may leave files here, until this object ends.
  const Path& folder() const { return folder_.path; }
  // Returns its status as a shell gives it. Until then, Ctrl-C, SIGTERM and SIGHUP are for the
  // command.
  int wait() const;

 private:
  TemporaryFolder folder_;
  pid_t pid_ = 0;
};

}  // namespace opsieve
