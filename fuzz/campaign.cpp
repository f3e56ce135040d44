#include "fuzz/campaign.h"

#include <fmt/core.h>

#include "core/io/case_file.h"
#include "fuzz/corpus.h"
#include "fuzz/mutate.h"
#include "properties/generate/draw_case.h"

namespace opsieve {
namespace {

// Each strategy's share of the time. A device that compiles has time for few signatures of each
// operator, so most should be new ones and not mutations of each other.
using Shares = std::array<double, 4>;
constexpr Shares kWithComparisons{0.4, 0.4, 0.1, 0.1};
constexpr Shares kForABlackBox{0.5, 0, 0.35, 0.15};
constexpr Shares kForACompiler{0.8, 0, 0.1, 0.1};

// libFuzzer takes as long over a new entry as a device does over many cases. So it hears of a few
// in each turn, and not of the oldest when it has fallen far behind.
constexpr int kMostToldInARow = 16;
constexpr size_t kMostUntold = 4096;

constexpr double kSlack = 1.2;  // an operator's most usage, over that of the one furthest behind

// Failures first: they are reported however short the run, and the search then avoids the crashes.
std::vector<Path> files_to_resume(const Path& corpus) {
  make_folder(corpus);
  std::vector<Path> files = list_files({corpus}).cases;
  std::ranges::stable_partition(
      files, [](const Path& file) { return file.parent_path().filename() == kFailures; });
  return files;
}

// Marks them as seen.
bool has_new(const Features& features, std::vector<bool>& seen) {
  bool any = false;
  for (const uint32_t feature : features) {
    if (seen[feature]) continue;
    any = seen[feature] = true;
  }
  return any;
}

std::optional<int64_t> fresh_part(const Campaign::Options& options) {
  const double share = (options.scope.scope.repeats > 1 ? kForACompiler : kForABlackBox)[0];
  if (!options.cases) return std::nullopt;
  return static_cast<int64_t>(share * static_cast<double>(*options.cases));
}

int64_t batch_size_for(const Scope& scope) {
  return scope.repeats > 1 && !scope.compiles_together ? scope.repeats : kBatchSize / 2;
}

}  // namespace

Campaign::Campaign(Options options, Search& search)
    : options_(std::move(options)),
      files_(
          files_to_resume(options_.corpus), options_.memory_limit,
          [this](const Case& c) { return options_.scope.has(c); }, 1),
      generated_(options_.scope.ops, options_.scope.scope, options_.seed, fresh_part(options_)),
      batch_size_(batch_size_for(options_.scope.scope)),
      jobs_(search.jobs()),
      running_(search.jobs() * kLanesOfJob),
      draw_(options_.seed),
      mutations_left_(options_.cases.value_or(INT64_MAX) - fresh_part(options_).value_or(0)),
      budget_(options_.scope.ops.size()),
      promising_(options_.scope.ops.size()) {
  for (JobState& state : jobs_)
    state.engine = std::make_unique<Engine>(options_.scope, draw_.bits());
}

std::optional<Campaign::Strategy> Campaign::choose_strategy(const JobState& state) const {
  if (!write_error_.empty() || (!has_fresh_ && mutations_left_ == 0)) return std::nullopt;
  if (has_fresh_ && (in_first_round() || mutations_left_ == 0)) return kFresh;
  Shares shares = options_.scope.scope.repeats > 1 ? kForACompiler
                  : frontier_.empty()              ? kForABlackBox
                                                   : kWithComparisons;
  if (!has_fresh_) shares[kFresh] = 0;
  if (state.engine_waits) shares[kLibFuzzer] = 0;
  return std::ranges::min({kFresh, kFrontier, kPromising, kLibFuzzer}, {}, [&](Strategy each) {
    return shares[each] > 0 ? spent_[each] / shares[each] : INFINITY;
  });
}

Batch Campaign::next(size_t lane) {
  JobState& state = jobs_[lane / kLanesOfJob];
  running_[lane] = kFiles;
  Batch batch = files_.next(lane);
  while (batch.cases.empty()) {
    std::unique_lock lock(mutex_);
    const std::optional<Strategy> strategy = choose_strategy(state);
    if (!strategy) return {};
    running_[lane] = *strategy;
    if (strategy == kFresh) {
      lock.unlock();
      batch = generated_.next(lane);
      lock.lock();
      has_fresh_ &= !batch.cases.empty();
      continue;
    }
    const int64_t count = std::min(batch_size_, mutations_left_);
    mutations_left_ -= count;
    const Draw draw = draw_.bulk();
    lock.unlock();
    batch.cases = mutations(*strategy, state, draw, count);
  }
  // A compiler has signals for programs alone.
  batch.wants_signals =
      options_.scope.scope.repeats == 1 && std::ranges::all_of(batch.cases, [](const Case& c) {
        return elements_of(c) <= kUsualLargest;
      });
  return batch;
}

// Meanwhile it tells libFuzzer of the entries that came from elsewhere, which need not run again.
Case Campaign::proposal(JobState& state) {
  while (true) {
    const std::string_view text = state.engine->propose();
    std::unique_lock lock(mutex_);
    const size_t next = state.entries_known - entries_dropped_;
    if (next < entries_.size() && text == entries_[next].text) {
      ++state.entries_known;
      ++state.told_in_a_row;
      answer(state, entries_[next].features);
      continue;
    }
    if (std::optional<Case> c = options_.scope.read(text)) {
      state.engine_waits = true;
      state.told_in_a_row = 0;
      return *std::move(c);
    }
    answer(state, {});
  }
}

std::vector<Case> Campaign::mutations(Strategy strategy, JobState& state, Draw draw,
                                      int64_t count) {
  constexpr int64_t kOfOneParent = 8;
  const Scope& scope = options_.scope.scope;
  const Mutation m{draw, scope};
  std::vector<Case> cases;
  cases.reserve(count);
  const auto add = [&](Case c) {
    cases.push_back(std::move(c));
    while (std::ssize(cases) < count && std::ssize(cases) % scope.repeats != 0)
      cases.push_back(redraw_values(draw, cases.back(), scope));
  };
  const auto add_several = [&](int64_t most, const std::function<Case()>& make) {
    for (; most > 0 && std::ssize(cases) < count; --most) add(make());
  };
  if (strategy == kLibFuzzer) {
    add(proposal(state));
    // Each is a step from an earlier one, so that some end several edits away.
    add_several(count, [&] { return mutate(m, cases[draw.between(0, std::ssize(cases) - 1)]); });
  }
  while (std::ssize(cases) < count) {
    std::unique_lock lock(mutex_);
    if (strategy == kFrontier) {
      const Frontier::Lead lead = frontier_.pick(draw);
      lock.unlock();
      add_several(2, [&] { return mutate_toward(m, *lead.c, lead.comparison); });
      add_several(1, [&] {
        return draw.percent(75) ? mutate(m, *lead.c) : redraw_values(draw, *lead.c, scope);
      });
      continue;
    }
    const size_t op = budget_.furthest_behind();
    const std::optional<PromisingCases::Choice> parent = promising_[op].pick(draw);
    lock.unlock();
    add_several(kOfOneParent, [&] {
      return !parent                 ? fresh_case(m, *options_.scope.ops[op])
             : parent->is_near_bound ? mutate_values(m, parent->c)
                                     : mutate(m, parent->c);
    });
  }
  return cases;
}

void Campaign::learn(size_t lane, const Job& ran) {
  JobState& state = jobs_[lane / kLanesOfJob];
  const Strategy strategy = running_[lane];
  if (strategy == kFresh) generated_.learn(lane, ran);
  const std::scoped_lock lock(mutex_);
  const std::span<const Case> cases = ran.cases();
  if (strategy != kFiles)
    spent_[strategy] += options_.cases ? static_cast<double>(cases.size() + 1) : ran.seconds();
  std::map<size_t, int64_t> gains;
  for (size_t i = 0; i < cases.size(); ++i) {
    const auto& ops = options_.scope.ops;
    const size_t op = std::ranges::find(ops, &find_operator(cases[i].op)) - ops.begin();
    gains[op] += learn_from(op, cases[i], ran.traits()[i], ran.verdicts()[i], strategy == kFiles);
  }
  if (strategy == kPromising || strategy == kLibFuzzer) {
    // If all were skipped, it is still the next operator's turn.
    if (gains.empty()) gains[budget_.furthest_behind()] = 0;
    for (const auto& [op, gain] : gains) budget_.note(op, ran.seconds(), gain);
  }
  if (strategy != kLibFuzzer) return;
  state.engine_waits = false;
  answer(state, ran.skipped_first() ? Features{}
                                    : features_of(cases[0], ran.traits()[0], ran.verdicts()[0]));
}

bool Campaign::learn_from(size_t op, const Case& c, const TraitSet& traits, const Verdict& verdict,
                          bool from_file) {
  if (elements_of(c) > kUsualLargest) return false;
  Features features = features_of(c, traits, verdict);
  if (features.empty()) return false;
  const bool is_new = has_new(features, seen_);
  const bool has_new_triple = has_new(triples_of(c, traits), seen_triples_);
  if (!verdict.invalid) {
    promising_[op].note(c, verdict, is_new || has_new_triple);
    frontier_.note(draw_, c, verdict.coverage);
  }
  if (!is_new) return has_new_triple;
  ++corpus_size_;
  if (!from_file) store(options_.corpus, c);
  if (std::string text = to_json(c); text.size() <= kMaxCaseBytes)
    entries_.push_back({std::move(text), std::move(features)});
  if (entries_.size() > kMostUntold) {
    entries_.pop_front();
    ++entries_dropped_;
    for (JobState& state : jobs_)
      state.entries_known = std::max(state.entries_known, entries_dropped_);
  }
  return true;
}

void Campaign::answer(JobState& state, const Features& features) {
  const size_t furthest_behind = budget_.furthest_behind();
  Steering steering{{options_.scope.ops[furthest_behind]}, std::vector<bool>(promising_.size())};
  if (const size_t next = state.entries_known - entries_dropped_;
      next < entries_.size() && state.told_in_a_row < kMostToldInARow) {
    steering.next.text = entries_[next].text;
  } else {
    for (size_t op = 0; op < promising_.size(); ++op)
      steering.wanted[op] = budget_.usage(op) <= kSlack * budget_.usage(furthest_behind);
  }
  state.engine->answer(features, steering);
}

std::optional<Path> Campaign::store(const Path& folder, const Case& c) {
  try {
    return store_case(folder, c);
  } catch (const InputError& error) {
    write_error_ = error.what();
    return std::nullopt;
  }
}

std::optional<Path> Campaign::keep_failure(const Case& c) {
  const std::scoped_lock lock(mutex_);
  return store(options_.corpus / kFailures, c);
}

std::string Campaign::status() const {
  const std::scoped_lock lock(mutex_);
  return fmt::format("{} in the corpus", with_commas(corpus_size_));
}

}  // namespace opsieve
