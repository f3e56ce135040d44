// check, fuzz, replay, shrink and triage: one search, from different sources.
#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/runner.h"
#include "ops/signature.h"
#include "reports/reports.h"
#include "triage/accept.h"

namespace opsieve {
namespace {

Listing list_inputs(const Options& options) {
  Listing listing = list_files(options.paths);
  if (options.command == "shrink" && std::filesystem::is_directory(options.paths[0])) {
    throw InputError("shrink takes one file; for a folder, use triage");
  }
  // One bad file is refused before any device starts. Among several it is named and skipped.
  if (listing.cases.size() == 1 && !options.has_kernel_file() &&
      std::filesystem::is_regular_file(listing.cases[0]))
    load_case(listing.cases[0], options.memory_limit);
  return listing;
}

void accept(const Options& options, Run& run) {
  const int64_t added = append_known(options.known.back(), run.findings);
  print_error(fmt::format("added {} to {}\n", counted(added, "known issue"),
                          printable(options.known.back().string(), 4000)));
  for (Finding& finding : run.findings) {
    if (can_accept(finding))
      finding.known =
          KnownIssue{.id = finding.id, .example = finding.example.c, .reason = finding.reason()};
  }
}

const char* why_unchecked(const Run& run) {
  const OpCounts total = run.statistics.total();
  if (total.judged > 0) {
    return total.fallback < total.judged
               ? "all are vacuous: none crashed or hung, but any answer would pass"
               : "the framework ran them all on the CPU";
  }
  if (total.skipped > 0 || run.out_of_time || run.interrupted)
    return "none was answered before the run ended";
  return total.unsupported > 0 ? "all are unsupported on this device" : "there was none to run";
}

int exit_status(const Run& run) {
  for (const std::string& message : run.unreadable) complain(message);
  // `fuzz` need not run every file of its corpus.
  if (!run.unreadable.empty() && run.command != "fuzz") return kBadInput;
  if (run.has_failed()) return kNewFinding;
  if (run.statistics.total().checked() == 0) {
    complain(std::string("no case was checked: ") + why_unchecked(run));
    return kNotChecked;
  }
  if (!run.min_cases || run.too_few().empty()) return kNothingNew;
  complain("--min-cases: " + run.too_few_text());
  return kNotChecked;
}

}  // namespace

int run_cases(const Options& options) {
  Run run{.command = options.command,
          .setup = options.setups()[0],
          .seed = options.seed,
          .min_cases = options.min_cases};
  run.fails = options.parsed_fail_on();
  // What was mistyped is refused before any device starts.
  if (!options.has_kernel_file()) options.operators();
  options.parsed_shard();
  const Listing listing = list_inputs(options);
  static Deadline deadline(options.time.value_or(INFINITY));  // signal handlers refer to it
  std::exception_ptr error = search_devices(options, listing, deadline, run);
  // Whichever of these fails, the others still keep the findings.
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (const InputError& failure) {
      if (error) complain(failure.what());
      if (!error) error = std::current_exception();
    }
  };
  if (options.accept && !error) attempt([&] { accept(options, run); });
  attempt([&] { save_results(run, deadline); });
  // A device that never started has only its error to show.
  if (!run.description.empty())
    attempt([&] { print_out(options.json ? summary_json(run) : terminal_report(run)); });
  if (error) std::rethrow_exception(error);
  return exit_status(run);
}

}  // namespace opsieve
