#include "fuzz/campaign.h"

#include <fmt/core.h>

#include "core/io/case_file.h"
#include "fuzz/corpus.h"
#include "fuzz/mutate.h"

namespace opsieve {
namespace {

constexpr double kPromisingPercent = 30;  // of the cases; libFuzzer chooses the rest
constexpr double kSlack = 1.2;  // an operator's most usage, over that of the one furthest behind

// Failures first: they are reported however short the run, and the search then avoids the crashes.
std::vector<Path> files_to_resume(const Path& corpus) {
  make_folder(corpus);
  std::vector<Path> files = list_files({corpus}).cases;
  std::ranges::stable_partition(
      files, [](const Path& file) { return file.parent_path().filename() == kFailures; });
  return files;
}

}  // namespace

Campaign::Campaign(Options options, Search& search)
    : options_(std::move(options)),
      files_(
          files_to_resume(options_.corpus), options_.memory_limit,
          [this](const Case& c) { return options_.scope.has(c); }, 1),
      jobs_(search.jobs()),
      draw_(options_.seed),
      budget_(options_.scope.ops.size()),
      promising_(options_.scope.ops.size()) {
  for (size_t job = 0; job < jobs_.size(); ++job) {
    FuzzScope scope = options_.scope;
    jobs_[job].coverage = search.tester(job).device().coverage();
    if (jobs_[job].coverage != nullptr) scope.constants = jobs_[job].coverage->constants();
    // libFuzzer proposes one case at a time. Sending a batch to a Python worker has a fixed cost
    // that is far above that of one case, so the batch is filled with other cases.
    const Tester& tester = search.tester(job);
    if (tester.device().spec().is_python())
      jobs_[job].batch_size = tester.compiles_together() ? kBatchSize / 2
                              : tester.repeats() > 1     ? tester.repeats()
                                                         : 32;
    jobs_[job].engine = std::make_unique<Engine>(scope, draw_.bits());
  }
}

Batch Campaign::next(size_t job) {
  JobState& state = jobs_[job];
  state.clock = {};
  Batch batch = files_.next(job);
  state.from_file = !batch.cases.empty();
  if (state.from_file) {
    state.text = to_json(batch.cases[0]);
    return batch;
  }
  while (true) {
    state.text = state.engine->propose();
    {
      const std::scoped_lock lock(mutex_);
      if (!write_error_.empty() || tried_ == options_.cases) return {};
      // An entry that came from a file or from another job need not run again.
      if (state.entries_known < entries_.size() &&
          state.text == entries_[state.entries_known].text) {
        answer(state, entries_[state.entries_known++].features);
        continue;
      }
    }
    std::optional<Case> c = options_.scope.read(state.text);
    std::unique_lock lock(mutex_);
    if (c && tried_ != options_.cases) {
      const int64_t count = std::min(state.batch_size, options_.cases.value_or(INT64_MAX) - tried_);
      tried_ += count;
      Draw draw = count > 1 ? draw_.bulk() : Draw(0);
      lock.unlock();
      return {fill_batch({draw, options_.scope.scope, {}}, *std::move(c), count)};
    }
    answer(state, {});
  }
}

void Campaign::learn(size_t job, const Job& ran) {
  JobState& state = jobs_[job];
  const Features features = ran.skipped_first()
                                ? Features{}
                                : features_of(ran.cases()[0], ran.verdicts()[0], state.coverage);
  const std::scoped_lock lock(mutex_);
  if (!ran.skipped_first()) {
    const Case& c = ran.cases()[0];
    const auto& ops = options_.scope.ops;
    const size_t op = std::ranges::find(ops, &find_operator(c.op)) - ops.begin();
    const bool is_new = std::ranges::any_of(features, [&](uint32_t f) { return !seen_[f]; });
    if (is_new) add_entry(state, c, features);
    if (!features.empty()) promising_[op].note(c, state.text, ran.verdicts()[0], is_new);
    if (!state.from_file) budget_.note(op, state.clock.seconds(), is_new);
  }
  if (!state.from_file) answer(state, features);
}

void Campaign::add_entry(JobState& state, const Case& c, const Features& features) {
  for (const uint32_t feature : features) seen_[feature] = true;
  if (!state.from_file) store(options_.corpus, c);
  if (state.text.size() > kMaxCaseBytes) return;
  if (!state.from_file && state.entries_known == entries_.size()) ++state.entries_known;
  entries_.push_back({state.text, features});
}

void Campaign::answer(JobState& state, const Features& features) {
  const size_t furthest_behind = budget_.furthest_behind();
  Steering steering{{options_.scope.ops[furthest_behind]}, std::vector<bool>(promising_.size())};
  if (state.entries_known < entries_.size()) {
    steering.next.text = entries_[state.entries_known].text;
    steering.next.use = NextInput::Use::AsItIs;
    return state.engine->answer(features, steering);
  }
  // A device that compiles has time for few signatures of each operator, so most should be new ones
  // and not mutations of each other.
  if (options_.scope.scope.repeats > 1 && draw_.percent(80))
    return state.engine->answer(features, steering);
  const bool takes_promising = draw_.percent(kPromisingPercent);
  for (size_t op = 0; op < promising_.size() && !takes_promising; ++op) {
    steering.wanted[op] = budget_.usage(op) <= kSlack * budget_.usage(furthest_behind);
  }
  promising_[furthest_behind].pick(draw_, steering.next);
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

bool Campaign::in_first_round() const {
  constexpr int64_t kCasesEach = 32;
  const std::scoped_lock lock(mutex_);
  return tried_ < kCasesEach * std::ssize(options_.scope.ops);
}

std::string Campaign::status() const {
  const std::scoped_lock lock(mutex_);
  return fmt::format("{} in the corpus", with_commas(std::ssize(entries_)));
}

}  // namespace opsieve
