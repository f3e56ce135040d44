#include "cli/runner.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "cli/progress.h"
#include "fuzz/around.h"
#include "fuzz/campaign.h"
#include "fuzz/corpus.h"
#include "search/exhaustive.h"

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
    if (device.spec().is_python())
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

class Runner {
 public:
  Runner(const Options& options, Run& run)
      : options_(options), run_(run), searches_(start_searches()), triage_(triage_options()) {
    run.out = prepare_out(options);
    run.description = searches_.front().tester().device().description();
  }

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
  std::vector<Search> start_searches() {
    // A bad file of known issues is refused before a device starts, unless that adds operators.
    if (!options_.has_kernel_file()) read_known(options_);
    const Search::Options how{
        options_.jobs,
        options_.time,
        options_.parsed_device_options(),
        watch_for_interrupt(),
        [this] { return options_.stop_early && found_new_; },
        [this](const OpCounts& total, const Source& source) { progress_.update(total, source); }};
    std::vector<Search> searches;
    for (const Setup& setup : options_.setups()) searches.emplace_back(setup, how);
    return searches;
  }

  Scope scope() const {
    Scope scope = options_.scope();
    scope.kernels = searches_[0].tester().kernels();
    scope.repeats = searches_[0].tester().device().repeats();
    return scope;
  }

  // An earlier run's failures, unless the kernel no longer takes them.
  void try_remembered() {
    if (!std::filesystem::exists(options_.remember)) return;
    const auto wanted = [scope = scope(), ops = options_.operators()](const Case& c) {
      return std::ranges::count(ops, &find_operator(c.op)) > 0 && scope.has(c);
    };
    FromFiles files(list_files({options_.remember}).cases, options_.memory_limit, wanted);
    searches_[0].run(files, triage_, run_);
    run_.unreadable = files.errors();
  }

  void search(const Listing& listing) {
    // With several devices, the last one says whether a known issue is fixed.
    const std::vector<Failure> still_failing =
        triage_.try_known(searches_.back().tester(), options_.operators());
    if (options_.paths.empty()) {
      for (const Failure& failure : still_failing) triage_.add(searches_[0].tester(), failure, {});
      if (!options_.remember.empty()) try_remembered();
      options_.command == "fuzz" ? fuzz() : check();
    } else {
      for (Search& search : searches_) search_files(options_, listing, search, triage_, run_);
    }
    if (options_.command == "triage") merge_histograms(listing, run_);
    triage_.report_to(run_);
    if (searches_.size() > 1) compare_devices(searches_, run_);
    for (const Finding& finding : run_.findings) {
      if (finding.is_new() && !options_.remember.empty())
        store_case(options_.remember, finding.example.c);
    }
  }

  TriageOptions triage_options() {
    // Apart, since g++ 12 destroys a nested aggregate twice when a later initializer throws.
    const ShrinkLimits limits{.seconds = options_.shrink_time, .dtypes = options_.scope().dtypes};
    return {.limits = limits,
            .known = read_known(options_),
            .keep_cases = options_.command == "replay",
            .on_found = [this](const Finding& finding) {
              if (finding.is_new()) found_new_ = true;
              progress_.found(
                  finding, campaign_ ? campaign_->keep_failure(finding.example.c) : std::nullopt);
            }};
  }

  std::optional<int64_t> cases_to_check() const {
    return options_.time ? options_.cases : options_.cases.value_or(kDefaultCases);
  }

  // An operator that the device is known to lack gets one case, to be counted as unsupported. A
  // file of kernels is not expected to have any but those asked for.
  std::vector<const Operator*> operators_worth_searching() {
    std::vector<const Operator*> present;
    std::vector<const Operator*> lacking;
    for (const Operator* op : options_.operators())
      (searches_[0].tester().has(*op) ? present : lacking).push_back(op);
    if (present.empty()) return lacking;
    if (options_.has_kernel_file() && options_.ops.empty()) return present;
    Generated tokens(lacking, options_.scope(), options_.seed, lacking.size(),
                     options_.parsed_shard());
    searches_[0].run(tokens, triage_, run_);
    return present;
  }

  void check() {
    if (options_.exhaustive) {
      Exhaustive values(
          options_.has_kernel_file() ? operators_worth_searching() : options_.operators(),
          options_.scope(), options_.parsed_shard());
      return searches_[0].run(values, triage_, run_);
    }
    if (!options_.corpus.empty()) return check_around();
    Generated generated(operators_worth_searching(), scope(), options_.seed, cases_to_check(),
                        options_.parsed_shard());
    searches_[0].run(generated, triage_, run_);
  }

  void check_around() {
    FromFiles files = files_in_scope(options_, list_files({options_.corpus}));
    std::vector<Case> cases;
    for (Batch batch; !(batch = files.next(0)).cases.empty();)
      std::ranges::move(batch.cases, std::back_inserter(cases));
    run_.unreadable = files.errors();
    if (cases.empty()) return;
    Around around(std::move(cases), scope(), options_.seed, cases_to_check(),
                  options_.parsed_shard());
    searches_[0].run(around, triage_, run_);
  }

  void fuzz() {
    const Shard shard = options_.parsed_shard();
    const FuzzScope within{
        operators_worth_searching(), scope(), {}, options_.max_elements.value_or(INT64_MAX)};
    std::optional<int64_t> cases = options_.cases;
    if (cases) cases = *cases / shard.count + (shard.index < *cases % shard.count ? 1 : 0);
    campaign_.emplace(
        Campaign::Options{options_.corpus_or_default(), within,
                          random_word(options_.seed, shard.index), cases, options_.memory_limit},
        searches_[0]);
    searches_[0].run(*campaign_, triage_, run_);
    run_.unreadable = campaign_->unreadable();
    if (!campaign_->write_error().empty()) throw InputError(campaign_->write_error());
  }

  const Options& options_;
  Run& run_;
  Progress progress_;
  std::atomic<bool> found_new_ = false;
  std::vector<Search> searches_;
  Triage triage_;
  std::optional<Campaign> campaign_;
};

}  // namespace

std::exception_ptr search_devices(const Options& options, const Listing& listing, Run& run) {
  return Runner(options, run).run(listing);
}

}  // namespace opsieve
