// audit.
#include <fmt/core.h>
#include <malloc.h>

#include <csignal>
#include <iostream>
#include <regex>

#include "audit/session.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "core/io/json.h"
#include "devices/hooked_command.h"
#include "reports/reports.h"

namespace opsieve {
namespace {

Shape parse_steps(const std::string& text) {
  const std::regex range(R"( *(\d{1,18})? *(- *(\d{1,18})?)? *)");
  std::smatch parts;
  const bool matches = std::regex_match(text, parts, range);
  const int64_t first = parts[1].matched ? std::stoll(parts[1]) : 0;
  const int64_t last = parts[3].matched                        ? std::stoll(parts[3])
                       : parts[1].matched && !parts[2].matched ? first
                                                               : INT64_MAX;
  if (!matches || last < first) {
    throw InputError(
        fmt::format("--steps: expected a step or a range, as 5, 100-120 or 100-, not '{}'",
                    printable(text, 40)));
  }
  return {first, last};
}

void add_budget(const std::string& text, Json& settings) {
  char* unit = nullptr;
  const double number = std::strtod(text.c_str(), &unit);
  const bool is_share = std::string_view(unit) == "%";
  const bool is_seconds = *unit == 0 || std::string_view(unit) == "s";
  if (!text.empty() && !(number > 0 && number < 1e9 && (is_share || is_seconds))) {
    throw InputError(fmt::format("--budget: expected seconds above 0, or a share as 20%, not '{}'",
                                 printable(text, 40)));
  }
  settings["budget"] = text.empty() ? Json() : Json(is_share ? number / 100 : number);
  settings["budget_is_share"] = is_share;
}

// python/opsieve/trace/schedule.py reads these.
Json hook_settings(const Options& options) {
  Json settings{{"module", "auditor"},
                {"steps", parse_steps(options.steps)},
                {"modules", split(join(options.modules, ","), ',')},
                {"every_call", options.every_call},
                {"memory_limit", options.memory_limit}};
  add_budget(options.budget, settings);
  return settings;
}

AuditOptions audit_options(const Options& options) {
  AuditOptions audit{.ops = split(join(options.ops, ","), ','),
                     .profile = options.profile,
                     .sample = options.sample,
                     .impl = options.impl,
                     .timeout = options.timeout,
                     .shrink_seconds = options.shrink_time,
                     .memory_limit = options.memory_limit,
                     .keep_calls = options.keep_calls,
                     .out = options.out.empty() ? "opsieve-out" : options.out,
                     .notify = complain};
  audit.fails = options.parsed_fail_on();
  audit.known = load_known(options.known);
  // What was mistyped is refused before the script starts.
  profile_for({}, options.profile);
  for (const std::string& op : audit.ops) reading("--op", [&] { return &find_operator(op); });
  reading("--out", [&] { make_folder(audit.out); });
  return audit;
}

// The process that started this one has the hook in a block of its code. It sends a line at the end
// of the block, unless it dies first.
int wait_for_block(const std::string& settings) {
  constexpr int kStatusIfDead = 255;
  std::signal(SIGINT, SIG_IGN);
  print_out(settings + "\n");
  std::string line;
  return std::getline(std::cin, line) ? 0 : kStatusIfDead;
}

int audit_status(const Run& run) {
  if (run.has_failed()) return kNewFinding;
  const OverloadCounts total = run.audited->total();
  if (run.audited->script_status != 0) return kNotChecked;
  if (total.judged > total.vacuous) return kNothingNew;
  Names reasons;
  for (const auto& [why, calls] : total.not_judged) reasons.push_back(why);
  if (total.vacuous > 0) reasons.emplace_back("any answer would pass");
  complain(total.calls() == 0
               ? "no PyTorch call was seen; Python must read PYTHONPATH, which -I and -E prevent"
               : "no call was checked: " + join(reasons, "; "));
  return kNotChecked;
}

}  // namespace

int audit(const Options& options) {
  if (options.script.empty() && !options.attach)
    throw InputError("audit needs a command, as in: opsieve audit -- python train.py");
  // Each large call takes and frees the same large blocks, which would be faulted in each time.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
  Json settings = hook_settings(options);
  static Deadline deadline;  // signal handlers refer to it
  AuditSession session(audit_options(options), deadline);
  settings["address"] = session.address();
  const std::string text = settings.dump(-1, ' ', false, Json::error_handler_t::replace);
  std::optional<HookedCommand> command;
  if (!options.attach) command.emplace(options.script, text, options.json);
  std::signal(SIGPIPE, SIG_IGN);  // only now, or the script would inherit that
  const int script_status = command ? command->wait() : wait_for_block(text);
  interrupt_on_signals(deadline);

  const Run run = session.finish(script_status);
  print_out(options.json ? summary_json(run) : terminal_report(run));
  if (run.error.empty()) return audit_status(run);
  complain(run.error);
  return run.has_failed() ? kNewFinding : session.has_saved() ? kNotChecked : kBadInput;
}

}  // namespace opsieve
