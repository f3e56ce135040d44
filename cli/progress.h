#pragma once

#include <mutex>

#include "core/stopwatch.h"
#include "search/search.h"

namespace opsieve {

// Tells standard error how a run is going: on a terminal in one line that is rewritten, and
// elsewhere in a line now and then. Any thread may call it.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void update(const OpCounts& total, const Source& source);
  // `saved` is where its case already lies.
  void found(const Finding& finding, const std::optional<Path>& saved);

 private:
  void erase_line() const;

  std::mutex mutex_;
  bool terminal_;
  Stopwatch since_start_;
  Stopwatch since_update_;
  int64_t findings_ = 0;
};

}  // namespace opsieve
