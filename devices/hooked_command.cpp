#include "devices/hooked_command.h"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <system_error>

#include "devices/python.h"

namespace opsieve {
namespace {

std::atomic<pid_t> signalled_command = 0;

// A terminal signals the whole group itself.
void pass_signal_on(int number, siginfo_t* info, void* /*context*/) {
  if (info->si_code != SI_KERNEL) kill(signalled_command, number);
}

// Only the command gets it, since this program's workers must not be hooked.
Names environment_with(const Path& folder) {
  const char* own = std::getenv("PYTHONPATH");
  Names variables{"PYTHONPATH=" + folder.string() +
                  (own != nullptr && *own != 0 ? ":" + std::string(own) : "")};
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("PYTHONPATH=")) variables.emplace_back(*variable);
  }
  return variables;
}

std::vector<char*> pointers_to(Names& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

HookedCommand::HookedCommand(Names command, const std::string& settings, bool quiet) {
  write_text(folder() / "settings.json", settings);
  write_text(folder() / "sitecustomize.py", embedded_python().at("trace/startup.py"));
  for (const auto& [file, text] : embedded_python()) {
    if (file.starts_with("trace/"))
      write_text(folder() / "_opsieve_trace" / Path(file).filename(), text);
  }
  Names environment = environment_with(folder());
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (quiet) posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  const int error = posix_spawnp(&pid_, command[0].c_str(), &actions, nullptr,
                                 pointers_to(command).data(), pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    throw InputError(
        fmt::format("cannot run {}: {}", command[0], std::generic_category().message(error)));
}

int HookedCommand::wait() const {
  constexpr std::array kSignals{SIGINT, SIGTERM, SIGHUP};
  signalled_command = pid_;
  struct sigaction passing{};
  passing.sa_sigaction = pass_signal_on;
  passing.sa_flags = SA_SIGINFO | SA_RESTART;
  std::array<struct sigaction, kSignals.size()> usual{};
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &passing, &usual[i]);
  int status = 0;
  waitpid(pid_, &status, 0);
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &usual[i], nullptr);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace opsieve
