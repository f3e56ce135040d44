#include "cli/signals.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "search/environment.h"

namespace opsieve {
namespace {

Deadline* watched = nullptr;

// `timeout`, and a shell that loses its terminal, send their signal twice at once.
void on_signal(int number) {
  constexpr double kSameSignalSeconds = 0.1;
  watched->interrupt();
  if (number == SIGHUP || watched->since_interrupt() < kSameSignalSeconds) return;
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace

void interrupt_on_signals(Deadline& deadline) {
  watched = &deadline;
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
  // Under nohup it stays ignored.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
}

void end_with_parent() {
  const uint64_t parent = number_from_environment("OPSIEVE_PARENT", 0);
  if (parent == 0) return;
  unsetenv("OPSIEVE_PARENT");
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (kill(static_cast<pid_t>(parent), 0) != 0) std::raise(SIGKILL);
}

}  // namespace opsieve
