// check, fuzz, replay, shrink and triage: one search, from different sources.
#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/runner.h"
#include "oracles/signature.h"
#include "triage/reports/reports.h"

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
  std::vector<const Finding*> accepted;
  for (const Finding& finding : run.findings) {
    if (finding.is_new()) accepted.push_back(&finding);
  }
  append_known(options.known, accepted);
  fmt::print(stderr, "added {} to {}\n", counted(std::ssize(accepted), "known issue"),
             printable(options.known.string(), 4000));
  for (Finding& finding : run.findings) {
    if (finding.is_new())
      finding.known = KnownIssue{.id = finding.id, .reason = finding.headline()};
  }
}

int exit_status(const Run& run) {
  for (const std::string& message : run.unreadable)
    fmt::print(stderr, "opsieve: {}\n", printable(message, 4000));
  // A campaign is not asked to run any one file of its corpus.
  if (!run.unreadable.empty() && run.command != "fuzz") return kBadInput;
  if (run.has_new()) return kNewFinding;
  const OpCounts total = run.statistics.total();
  if (total.judged > 0) return kNothingNew;
  fmt::print(
      stderr, "opsieve: no case was checked: {}\n",
      total.unsupported > 0 ? "all are unsupported on this device" : "there was none to run");
  return kNotChecked;
}

}  // namespace

int run_cases(const Options& options) {
  Run run{.command = options.command, .setup = options.setups()[0], .seed = options.seed};
  // What was mistyped is refused before any device starts.
  if (!options.has_kernel_file()) options.operators();
  options.parsed_shard();
  const Listing listing = list_inputs(options);
  const std::exception_ptr error = search_devices(options, listing, run);
  if (options.accept && !error) accept(options, run);
  fmt::print("{}", options.json ? summary_json(run) : terminal_report(run));
  std::fflush(stdout);
  save_results(run);
  if (error) std::rethrow_exception(error);
  return exit_status(run);
}

}  // namespace opsieve
