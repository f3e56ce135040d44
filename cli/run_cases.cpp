// check, fuzz, replay, shrink and triage: one search, from different sources.
#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "cli/commands.h"
#include "cli/progress.h"
#include "fuzz/around.h"
#include "fuzz/campaign.h"
#include "oracles/signature.h"
#include "search/exhaustive.h"
#include "triage/reports/reports.h"

namespace opsieve {
namespace {

constexpr int64_t kDefaultCases = 100'000;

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
  reading("--out", [&] { make_folder(out); });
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

FromFiles files_in_scope(const Options& options, const Listing& listing) {
  const auto wanted = [&options, ops = options.operators(),
                       scope = options.scope()](const Case& c) {
    const auto in_scope = [&](const Tensor* t) { return scope.has(t->dtype); };
    return std::ranges::count(ops, &find_operator(c.op)) > 0 &&
           (options.dtypes.empty() || std::ranges::any_of(data_tensors(c), in_scope)) &&
           elements_of(c) <= options.max_elements.value_or(INT64_MAX);
  };
  return {listing.cases, options.memory_limit, wanted};
}

void search_files(const Options& options, const Listing& listing, Search& search, Triage& triage,
                  Run& run) {
  FromFiles files = files_in_scope(options, listing);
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

// The parts of a run that need its devices.
class Runner {
 public:
  Runner(const Options& options, Run& run)
      : options_(options), run_(run), triage_(triage_options()) {
    const Search::Options how{
        options.jobs, options.time, options.parsed_device_options(), watch_for_interrupt(),
        [this](const OpCounts& total, const Source& source) { progress_.update(total, source); }};
    for (const Setup& setup : options.setups()) searches_.emplace_back(setup, how);
    run.out = prepare_out(options);
    run.description = searches_.front().tester().device().description();
  }

  // Returns the error that ended the search, if there is work to report all the same.
  std::exception_ptr run(const Listing& listing) {
    try {
      search(listing);
    } catch (...) {
      if (run_.statistics.total().judged == 0) throw;
      run_.interrupted = true;
      triage_.report_to(run_);
      return std::current_exception();
    }
    return nullptr;
  }

 private:
  void search(const Listing& listing) {
    // With several devices, the last one says whether a known issue is fixed.
    const std::vector<Failure> still_failing =
        triage_.try_known(searches_.back().tester(), options_.operators());
    if (options_.paths.empty()) {
      for (const Failure& failure : still_failing) triage_.add(searches_[0].tester(), failure, {});
      options_.command == "fuzz" ? fuzz() : check();
    } else {
      for (Search& search : searches_) search_files(options_, listing, search, triage_, run_);
    }
    if (options_.command == "triage") merge_histograms(listing, run_);
    triage_.report_to(run_);
    if (searches_.size() > 1) compare_devices(searches_, run_);
  }

  TriageOptions triage_options() {
    // Apart, since g++ 12 destroys a nested aggregate twice when a later initializer throws.
    const ShrinkLimits limits{.seconds = options_.shrink_time, .dtypes = options_.scope().dtypes};
    return {.limits = limits,
            .known = read_known(options_),
            .keep_cases = options_.command == "replay",
            .on_found = [this](const Finding& finding) {
              progress_.found(
                  finding, campaign_ ? campaign_->keep_failure(finding.example.c) : std::nullopt);
            }};
  }

  std::optional<int64_t> cases_to_check() const {
    return options_.time ? options_.cases : options_.cases.value_or(kDefaultCases);
  }

  // An operator that the device is known to lack gets one case, to be counted as unsupported.
  std::vector<const Operator*> operators_worth_searching() {
    std::vector<const Operator*> present;
    std::vector<const Operator*> lacking;
    for (const Operator* op : options_.operators())
      (searches_[0].tester().device().has(op->name) ? present : lacking).push_back(op);
    if (present.empty()) return lacking;
    Generated tokens(lacking, options_.scope(), options_.seed, lacking.size(),
                     options_.parsed_shard());
    searches_[0].run(tokens, triage_, run_);
    return present;
  }

  void check() {
    if (options_.exhaustive) {
      Exhaustive values(options_.operators(), options_.scope(), options_.parsed_shard());
      return searches_[0].run(values, triage_, run_);
    }
    if (!options_.corpus.empty()) return check_around();
    Generated generated(operators_worth_searching(), options_.scope(), options_.seed,
                        cases_to_check(), options_.parsed_shard());
    searches_[0].run(generated, triage_, run_);
  }

  void check_around() {
    FromFiles files = files_in_scope(options_, list_files({options_.corpus}));
    std::vector<Case> cases;
    for (Batch batch; !(batch = files.next(0)).cases.empty();)
      std::ranges::move(batch.cases, std::back_inserter(cases));
    run_.unreadable = files.errors();
    if (cases.empty()) return;
    Around around(std::move(cases), options_.scope(), options_.seed, cases_to_check(),
                  options_.parsed_shard());
    searches_[0].run(around, triage_, run_);
  }

  void fuzz() {
    const Shard shard = options_.parsed_shard();
    const FuzzScope scope{operators_worth_searching(),
                          options_.scope(),
                          {},
                          options_.max_elements.value_or(INT64_MAX)};
    std::optional<int64_t> cases = options_.cases;
    if (cases) cases = *cases / shard.count + (shard.index < *cases % shard.count ? 1 : 0);
    campaign_.emplace(
        Campaign::Options{options_.corpus_or_default(), scope,
                          random_word(options_.seed, shard.index), cases, options_.memory_limit},
        searches_[0]);
    searches_[0].run(*campaign_, triage_, run_);
    run_.unreadable = campaign_->unreadable();
    if (!campaign_->write_error().empty()) throw InputError(campaign_->write_error());
  }

  const Options& options_;
  Run& run_;
  Progress progress_;
  Triage triage_;
  std::vector<Search> searches_;
  std::optional<Campaign> campaign_;
};

}  // namespace

int run_cases(const Options& options) {
  Run run{.command = options.command, .setup = options.setups()[0], .seed = options.seed};
  // What was mistyped is refused before any device starts.
  options.operators();
  options.parsed_shard();
  const Listing listing = list_inputs(options);
  const std::exception_ptr error = Runner(options, run).run(listing);
  if (options.accept && !error) accept(options, run);
  fmt::print("{}", options.json ? summary_json(run) : terminal_report(run));
  std::fflush(stdout);
  save_results(run);
  if (error) std::rethrow_exception(error);
  return exit_status(run);
}

}  // namespace opsieve
