#include "cli/runner.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/progress.h"
#include "cli/signals.h"
#include "fuzz/campaign.h"
#include "fuzz/corpus.h"
#include "fuzz/corpus_variations.h"
#include "fuzz/explore.h"
#include "fuzz/program_campaign.h"
#include "search/exhaustive.h"

namespace opsieve {
namespace {

constexpr int64_t kDefaultCases = 100'000;
constexpr double kFractionForKnown = 0.2;  // of --time, for the examples of known issues

// Before the search, so that its findings are not lost to a folder that cannot be written.
Path prepare_out(const Options& options) {
  // Replaying a finding must not overwrite the report that it came from.
  const Path fallback = options.command == "replay" ? "opsieve-out/replay" : "opsieve-out";
  const Path out = options.out.empty() ? fallback : options.out;
  reading("--out", [&] { make_folder(out); });
  return out;
}

std::vector<KnownIssue> read_known(const Options& options) {
  std::vector<Path> paths = options.known;
  if (options.accept && !std::filesystem::exists(paths.back())) {
    if (std::ranges::count(built_in_known(), paths.back().string()) > 0) {
      throw InputError(
          fmt::format("--accept: {0} is built in and cannot be added to; name a file of your own "
                      "after it: --known {0} --known known.toml",
                      paths.back().string()));
    }
    paths.pop_back();
  }
  return load_known(paths);
}

FromFiles files_in_scope(const Options& options, const Listing& listing) {
  const auto wanted = [&options, ops = options.operators(),
                       scope = options.scope()](const Case& c) {
    const auto in_scope = [&](const Tensor* t) { return scope.has(t->dtype); };
    const auto is_chosen = [&](const Case& call) {
      return options.ops.empty() || std::ranges::count(ops, &find_operator(call.op)) > 0;
    };
    return (c.is_program() ? std::ranges::any_of(c.steps, is_chosen) : is_chosen(c)) &&
           options.wants(c.is_program()    ? "programs"
                         : c.is_gradient() ? "gradients"
                                           : "calls") &&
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
  run.files_not_run = std::max(run.files_not_run, files.unread());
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

std::string status_on(Tester& tester, const Confirmed& example) {
  try {
    const Verdict verdict = test_until(tester, example.c, example.verdict, example.flaky ? 40 : 1);
    if (verdict.status == Verdict::Status::Unsupported) return "unsupported";
    return verdict.failed() ? "fails" : "passes";
  } catch (const OutOfTime&) {
    return "not run";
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
      finding.across.push_back(status_on(search.tester(), finding.example));
    }
  }
}

class Runner {
 public:
  Runner(const Options& options, Deadline& deadline, Run& run)
      : options_(options),
        deadline_(deadline),
        run_(run),
        searches_(start_searches()),
        triage_(triage_options()) {
    run.out = prepare_out(options);
    run.description = searches_.front().tester().device().description();
    deadline.begin_search();
  }

  std::exception_ptr run(const Listing& listing) {
    std::exception_ptr error;
    try {
      search(listing);
    } catch (const std::exception& cause) {
      if (run_.statistics.total().judged == 0) throw;
      run_.interrupted = true;
      run_.error = cause.what();
      triage_.report_to(run_);
      error = std::current_exception();
    }
    choose_operators();
    return error;
  }

 private:
  std::vector<Search> start_searches() {
    // A bad file of known issues is refused before a device starts, unless that adds operators.
    if (!options_.has_kernel_file()) read_known(options_);
    Search::Options how{.jobs = options_.jobs, .device_options = options_.parsed_device_options()};
    if (options_.stop_early) how.is_enough = [this] { return found_new_.load(); };
    how.on_progress = [this](const OpCounts& total, const Source& source) {
      progress_.update(total, source);
    };
    std::vector<Search> searches;
    for (const Setup& setup : options_.setups()) searches.emplace_back(setup, deadline_, how);
    return searches;
  }

  // Those that --op names. Without it, those that the device has and the run could draw or read.
  void choose_operators() {
    const bool draws_all =
        options_.command == "fuzz" ||
        (options_.command == "check" && options_.corpus.empty() && !options_.exhaustive);
    if ((!draws_all && !options_.min_cases) || (options_.stop_early && found_new_)) return;
    if (draws_all && draws_programs()) run_.chosen.emplace_back(kProgram);
    if (!wants_calls()) return;
    for (const Operator* op : options_.operators()) {
      const auto counts = run_.statistics.by_op.find(op->name);
      const bool present = counts == run_.statistics.by_op.end()
                               ? draws_all && has(*op)
                               : counts->second.judged > 0 || counts->second.unsupported == 0;
      if (present || !options_.ops.empty()) run_.chosen.push_back(op->name);
    }
  }

  bool wants_calls() const { return options_.wants("calls") || options_.wants("gradients"); }
  bool draws_programs() const {
    return options_.draws_programs(searches_[0].tester().setup().device);
  }

  // Beside single calls, they get a small part of a count: each costs as much as many calls.
  Programs::Options program_options(std::optional<int64_t> count) const {
    constexpr int64_t kCasesPerProgram = 50;
    const Scope within = scope();
    const bool is_torch = searches_[0].tester().setup().device.torch_device().has_value();
    return {.within = {within, options_.ops.empty() ? std::vector<const Operator*>{}
                                                    : options_.operators()},
            .seed = options_.seed,
            .count = count && wants_calls() ? *count / kCasesPerProgram : count,
            .shard = options_.parsed_shard(),
            .gradients = is_torch && !within.among(float_dtypes()).empty(),
            .earlier_calls = is_torch};
  }

  std::optional<int64_t> left_for_calls(std::optional<int64_t> count) const {
    return count && draws_programs() ? *count - *program_options(count).count : count;
  }

  void run_beside(Source& calls, Source& programs) {
    Alternating both(calls, programs);
    searches_[0].run(draws_programs() ? both : calls, triage_, run_);
  }

  Scope scope() const {
    Scope scope = options_.scope();
    scope.kernels = searches_[0].tester().kernels();
    scope.repeats = searches_[0].tester().repeats();
    scope.compiles_together = searches_[0].tester().compiles_together();
    if (!options_.wants("gradients")) return scope;
    const Scope floats = scope.for_gradients();
    scope.differentiates = [floats, &tester = searches_[0].tester()](const Operator& op) {
      return tester.has_gradients(op, floats.among(op.dtypes));
    };
    return scope;
  }

  bool has(const Operator& op) const {
    return options_.wants("calls") ? searches_[0].tester().has(op) : scope().has_gradients(op);
  }

  // An earlier run's failures, unless the kernel no longer takes them.
  void try_remembered() {
    if (!std::filesystem::exists(options_.remember)) return;
    const auto wanted = [scope = scope(), ops = options_.operators()](const Case& c) {
      return std::ranges::count(ops, &find_operator(c.op)) > 0 && scope.has(c) && scope.has_pass(c);
    };
    FromFiles files(list_files({options_.remember}).cases, options_.memory_limit, wanted);
    searches_[0].run(files, triage_, run_);
    run_.unreadable = files.errors();
  }

  void search(const Listing& listing) {
    // With several devices, the last one says whether a known issue is fixed.
    std::vector<const Operator*> ops;
    if (wants_calls() || !options_.paths.empty()) ops = options_.operators();
    if (options_.paths.empty() ? draws_programs() : options_.wants("programs"))
      ops.push_back(&program_operator());
    triage_.try_known(searches_.back().tester(), ops, options_.paths.empty(),
                      std::max(deadline_.seconds() * kFractionForKnown, 1.0));
    if (options_.paths.empty()) {
      if (!options_.remember.empty()) try_remembered();
      options_.command == "fuzz" ? fuzz() : check();
    } else {
      for (Search& search : searches_) search_files(options_, listing, search, triage_, run_);
    }
    if (options_.command == "triage") merge_histograms(listing, run_);
    if (options_.accept) {
      for (Search& search : searches_)
        explore(search, triage_, options_.operators(), scope(), options_.seed);
    }
    triage_.report_to(run_);
    if (options_.accept) keep_causes_of_files(run_);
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
            .for_entries = options_.accept,
            .on_found =
                [this](const Finding& finding) {
                  if (run_.fails(finding)) found_new_ = true;
                  progress_.found(finding, keep_failure(finding.example.c));
                },
            .spares_near_misses = run_.fails.spares_near_misses()};
  }

  std::optional<Path> keep_failure(const Case& c) {
    if (campaign_) return campaign_->keep_failure(c);
    if (options_.command != "fuzz" || wants_calls()) return std::nullopt;
    return store_case(options_.corpus_or_default() / kFailures, c);
  }

  std::optional<int64_t> cases_to_check() const {
    return options_.time ? options_.cases : options_.cases.value_or(kDefaultCases);
  }

  // An operator that the device is known to lack gets one case, to be counted as unsupported. A
  // file of kernels is not expected to have any but those asked for.
  std::vector<const Operator*> operators_worth_searching() {
    std::vector<const Operator*> present;
    std::vector<const Operator*> lacking;
    for (const Operator* op : options_.operators()) (has(*op) ? present : lacking).push_back(op);
    if (present.empty()) return lacking;
    if (options_.has_kernel_file() && options_.ops.empty()) return present;
    Generated one_each(lacking, options_.scope(), options_.seed, lacking.size(),
                       options_.parsed_shard());
    searches_[0].run(one_each, triage_, run_);
    return present;
  }

  void check() {
    if (options_.exhaustive) {
      Exhaustive values(
          options_.has_kernel_file() ? operators_worth_searching() : options_.operators(),
          options_.scope(), options_.parsed_shard());
      return searches_[0].run(values, triage_, run_);
    }
    if (!options_.corpus.empty()) return check_corpus();
    Programs programs(program_options(cases_to_check()));
    if (draws_programs() && !wants_calls()) return searches_[0].run(programs, triage_, run_);
    Generated generated(operators_worth_searching(), scope(), options_.seed,
                        left_for_calls(cases_to_check()), options_.parsed_shard());
    run_beside(generated, programs);
  }

  void check_corpus() {
    FromFiles files = files_in_scope(options_, list_files({options_.corpus}));
    std::vector<Case> cases;
    for (Batch batch; !(batch = files.next(0)).cases.empty();)
      std::ranges::move(batch.cases, std::back_inserter(cases));
    std::erase_if(cases, [](const Case& c) { return c.is_program(); });
    run_.unreadable = files.errors();
    if (cases.empty()) return;
    CorpusVariations variations(std::move(cases), scope(), options_.seed, cases_to_check(),
                                options_.parsed_shard());
    searches_[0].run(variations, triage_, run_);
  }

  void fuzz() {
    ProgramCampaign programs(program_options(options_.cases), options_.corpus_or_default(),
                             options_.memory_limit);
    if (draws_programs() && !wants_calls()) {
      searches_[0].run(programs, triage_, run_);
      run_.unreadable = programs.unreadable();
      return;
    }
    const Shard shard = options_.parsed_shard();
    const FuzzScope within{operators_worth_searching(), scope(),
                           options_.max_elements.value_or(INT64_MAX)};
    std::optional<int64_t> cases = left_for_calls(options_.cases);
    if (cases) cases = *cases / shard.count + (shard.index < *cases % shard.count ? 1 : 0);
    campaign_.emplace(
        Campaign::Options{options_.corpus_or_default(), within,
                          random_word(options_.seed, shard.index), cases, options_.memory_limit},
        searches_[0]);
    run_beside(*campaign_, programs);
    run_.unreadable = campaign_->unreadable();
    if (!campaign_->write_error().empty()) throw InputError(campaign_->write_error());
  }

  const Options& options_;
  Deadline& deadline_;
  Run& run_;
  Progress progress_;
  std::atomic<bool> found_new_ = false;
  std::vector<Search> searches_;
  Triage triage_;
  std::optional<Campaign> campaign_;
};

}  // namespace

std::exception_ptr search_devices(const Options& options, const Listing& listing,
                                  Deadline& deadline, Run& run) {
  interrupt_on_signals(deadline);
  try {
    return Runner(options, deadline, run).run(listing);
  } catch (const DeviceError& error) {
    // A report is still written, so that the one of an earlier run is not mistaken for it.
    run.out = prepare_out(options);
    run.error = error.what();
    run.interrupted = true;
    return std::current_exception();
  }
}

}  // namespace opsieve
