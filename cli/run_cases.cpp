// check, replay, shrink and triage: one search, from different sources.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "cli/commands.h"
#include "cli/progress.h"
#include "oracles/signature.h"
#include "search/sources.h"
#include "triage/reports/reports.h"

namespace opsieve {
namespace {

constexpr int64_t kDefaultCases = 50'000;

// The first Ctrl-C ends the search and gives a report of the work so far; the second ends the tool.
const std::atomic<bool>* watch_for_interrupt() {
  static std::atomic<bool> interrupted = false;
  struct sigaction action{};
  action.sa_handler = [](int) { interrupted = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
  return &interrupted;
}

// Before the search, so that its findings are not lost to a folder that cannot be written.
Path prepare_out(const Options& options) {
  // Replaying a finding must not overwrite the report that it came from.
  const Path fallback = options.command == "replay" ? "opsieve-out/replay" : "opsieve-out";
  const Path out = options.out.empty() ? fallback : options.out;
  std::error_code error;
  std::filesystem::create_directories(out, error);
  if (error || access(out.c_str(), W_OK) != 0) {
    throw InputError(fmt::format("--out: cannot write to {}{}", out.string(),
                                 error ? ": " + error.message() : ""));
  }
  return out;
}

Listing list_inputs(const Options& options) {
  Listing listing = list_files(options.paths);
  if (options.command == "shrink" && std::filesystem::is_directory(options.paths[0])) {
    throw InputError("shrink takes one file; for a folder, use triage");
  }
  // One bad file is refused before any device starts. Among several it is named and skipped.
  if (listing.cases.size() == 1 && std::filesystem::is_regular_file(listing.cases[0]))
    load_case(listing.cases[0], options.memory_limit);
  return listing;
}

std::vector<KnownIssue> read_known(const Options& options) {
  const bool to_be_made = options.accept && !std::filesystem::exists(options.known);
  return options.known.empty() || to_be_made ? std::vector<KnownIssue>{}
                                             : load_known(options.known);
}

void search_files(const Options& options, const Listing& listing, Search& search, Triage& triage,
                  Run& run) {
  const std::vector<const Operator*> ops = options.operators();
  const Scope scope = options.scope();
  FromFiles files(listing.cases, options.memory_limit, [&](const Case& c) {
    return std::ranges::count(ops, &find_operator(c.op)) > 0 &&
           std::ranges::any_of(c.input_tensors(),
                               [&](const Tensor* t) { return scope.has(t->dtype); }) &&
           numel(frame_of(c)) <= options.max_elements.value_or(INT64_MAX);
  });
  search.run(files, triage, run);
  run.unreadable = files.errors();
}

void merge_histograms(const Listing& listing, Run& run) {
  constexpr int64_t kMaxBytes = int64_t{64} << 20;
  for (const Path& file : listing.histograms) {
    try {
      Histograms earlier;
      reading(file.string(), [&] { earlier.add_json(read_text(file, kMaxBytes)); });
      run.statistics.histograms += earlier;
    } catch (const InputError& error) {
      run.unreadable.emplace_back(error.what());
    }
  }
}

void compare_devices(std::vector<Search>& searches, Run& run) {
  for (Search& search : searches) {
    const Device& device = search.tester().device();
    std::string label = device.spec().name;
    if (device.spec().torch_device())
      label += " " + split(split(device.description(), ',')[0], ' ').back();
    if (std::ranges::count(run.devices, label) > 0)
      label += fmt::format(" ({})", run.devices.size() + 1);
    run.devices.push_back(label);
    for (Finding& finding : run.findings) {
      const Verdict verdict = test_until(search.tester(), finding.example.c,
                                         finding.example.verdict, finding.example.flaky ? 40 : 1);
      const bool unsupported = verdict.status == Verdict::Status::Unsupported;
      finding.across.emplace_back(verdict.failed() ? "fails"
                                  : unsupported    ? "unsupported"
                                                   : "passes");
    }
  }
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
  if (!run.unreadable.empty()) return kBadInput;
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
  const std::vector<Setup> setups = options.setups();
  const std::vector<const Operator*> ops = options.operators();
  const Listing listing = list_inputs(options);
  Run run{.command = options.command, .setup = setups[0], .seed = options.seed};
  {
    Progress progress;
    // Apart, since g++ 12 destroys a nested aggregate twice when a later initializer throws.
    const ShrinkLimits limits{.seconds = options.shrink_time, .dtypes = options.scope().dtypes};
    Triage triage({.limits = limits,
                   .known = read_known(options),
                   .keep_cases = options.command == "replay",
                   .on_found = [&](const Finding& finding) { progress.found(finding); }});
    const Search::Options how{options.jobs, options.time, options.parsed_device_options(),
                              watch_for_interrupt(),
                              [&](const OpCounts& total) { progress.update(total); }};
    std::vector<Search> searches;
    searches.reserve(setups.size());
    for (const Setup& setup : setups) searches.emplace_back(setup, how);
    run.out = prepare_out(options);
    run.description = searches.front().tester().device().description();

    // With several devices, the last one says whether a known issue is fixed.
    const std::vector<Failure> still_failing = triage.try_known(searches.back().tester(), ops);
    if (options.command == "check") {
      for (const Failure& failure : still_failing) triage.add(searches[0].tester(), failure, {});
      Generated generated(ops, options.scope(), options.seed,
                          options.time ? options.cases : options.cases.value_or(kDefaultCases));
      searches[0].run(generated, triage, run);
    } else {
      for (Search& search : searches) search_files(options, listing, search, triage, run);
    }
    if (options.command == "triage") merge_histograms(listing, run);
    triage.report_to(run);
    if (searches.size() > 1) compare_devices(searches, run);
  }
  if (options.accept) accept(options, run);
  fmt::print("{}", options.json ? summary_json(run) : terminal_report(run));
  save_results(run);
  return exit_status(run);
}

}  // namespace opsieve
