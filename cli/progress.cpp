#include "cli/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include "cli/output.h"

namespace opsieve {

Progress::Progress() : terminal_(isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() { erase_line(); }

void Progress::erase_line() const {
  if (terminal_) std::fputs("\r\x1B[K", stderr);
}

void Progress::update(const OpCounts& total, const Source& source) {
  const std::scoped_lock lock(mutex_);
  if (since_update_.seconds() < (terminal_ ? 0.1 : 10)) return;
  since_update_ = {};
  erase_line();
  const std::string more = source.status();
  print_error(fmt::format("{:.0f} s: {} judged, {} failed, {}{}{}", since_start_.seconds(),
                          counted(total.judged, "case"), with_commas(total.failed),
                          counted(findings_, "finding"), more.empty() ? "" : ", " + more,
                          terminal_ ? "" : "\n"));
}

void Progress::found(const Finding& finding, const std::optional<Path>& saved) {
  const std::scoped_lock lock(mutex_);
  ++findings_;
  if (!finding.is_new()) return;
  erase_line();
  print_error(fmt::format("{:.0f} s: found in {}: {}{}\n", since_start_.seconds(),
                          finding.example.c.op, finding.example.verdict.manner,
                          saved ? ", saved as " + printable(saved->string(), 4000) : ""));
}

}  // namespace opsieve
