#include "search/search.h"

#include <array>
#include <deque>
#include <future>
#include <mutex>

namespace opsieve {

namespace {

// For each Urgency, the fraction of the time so far that may go to shrinking.
constexpr std::array kFractionToShrink{0.0, 0.15, 0.3, 0.35};
// In this last part of a run, failures that match no finding are shrunk before the search goes on.
constexpr double kFractionAtTheEnd = 0.1;
constexpr double kFractionAtTheEndIfKnown = 0.5;

constexpr size_t kMostWaiting = 2000;

}  // namespace

// What the jobs of one run have in common.
struct Search::Shared {
  Source& source;
  Triage& triage;
  Stopwatch clock;
  std::mutex mutex;
  OpCounts total;
  double seconds = 0;
  std::atomic<bool> failed = false;
  std::atomic<bool> out_of_time = false;
};

Search::Search(const Setup& setup, Deadline& deadline, Options options)
    : deadline_(deadline),
      options_(std::move(options)),
      testers_(Tester::start_several(setup, deadline, options_.jobs)) {}

bool Search::is_time_to_shrink(const Shared& shared, bool in_first_round,
                               double seconds_shrinking) const {
  const size_t waiting = shared.triage.waiting();
  if (waiting == 0 || waiting > kMostWaiting || options_.is_enough) return waiting > 0;
  if (deadline_.seconds() == INFINITY) return !in_first_round;
  const Urgency urgency = shared.triage.urgency();
  if (deadline_.left() < kFractionAtTheEnd * deadline_.seconds()) return urgency > Urgency::Sample;
  // Against a baseline, a known failure that is left unexamined may fail the run.
  if (shared.triage.has_known() && urgency > Urgency::Sample &&
      deadline_.left() < kFractionAtTheEndIfKnown * deadline_.seconds())
    return true;
  return !in_first_round && seconds_shrinking < kFractionToShrink[static_cast<size_t>(urgency)] *
                                                    shared.clock.seconds();
}

void Search::work(size_t number, Job& job, Shared& shared) const {
  const double fraction = options_.is_enough || shared.triage.has_known()
                              ? 1
                              : kFractionToShrink.back() + kFractionAtTheEnd;
  const auto draw = [&](const std::function<Batch()>& next) {
    const Stopwatch drawing;
    PreparedBatch batch = job.prepare(next());
    batch.seconds = drawing.seconds();
    return batch;
  };
  std::deque<std::future<PreparedBatch>> ahead;
  size_t ordered = 0;
  const auto lane_of = [&](size_t batch) { return number * kLanesOfJob + batch % kLanesOfJob; };
  const auto order = [&](std::launch policy) {
    ahead.push_back(std::async(policy, draw, shared.source.order(lane_of(ordered++))));
  };
  double seconds_shrinking = 0;
  bool in_first_round = shared.source.in_first_round();  // as far as the batches that have run say
  try {
    while (!shared.failed && !(options_.is_enough && options_.is_enough())) {
      if (deadline_.left() <= 0) {
        shared.out_of_time = true;
        break;
      }
      if (is_time_to_shrink(shared, in_first_round, seconds_shrinking)) {
        const Stopwatch shrinking;
        shared.triage.examine_next(tester(number),
                                   std::min(fraction * deadline_.seconds() - seconds_shrinking,
                                            deadline_.left_for_calls()));
        seconds_shrinking += shrinking.seconds();
        continue;
      }
      const Stopwatch searching;
      if (ahead.empty()) order(std::launch::deferred);
      const size_t lane = lane_of(ordered - ahead.size());
      PreparedBatch batch = ahead.front().get();
      ahead.pop_front();
      if (batch.cases.empty()) break;
      in_first_round = shared.source.in_first_round();
      // A file may hold a case that leaves no memory for a second one.
      while (batch.sources.empty() && ahead.size() < shared.source.batches_ahead())
        order(std::launch::async);
      const OpCounts counts = job.test(std::move(batch));
      if (!ahead.empty()) ahead.front().wait();  // or it would depend on when the source learns
      shared.source.learn(lane, job);
      const std::scoped_lock lock(shared.mutex);
      shared.seconds += searching.seconds();
      shared.total += counts;
      if (options_.on_progress) options_.on_progress(shared.total, shared.source);
    }
    if (!shared.failed) shared.triage.finish(tester(number), deadline_);
  } catch (...) {
    shared.failed = true;
    throw;
  }
}

void Search::run(Source& source, Triage& triage, Run& run) {
  Shared shared{source, triage};
  std::vector<Job> jobs;
  jobs.reserve(testers_.size());
  for (const auto& tester : testers_) jobs.emplace_back(*tester, triage, options_.device_options);
  std::exception_ptr error;
  try {
    std::vector<std::future<void>> others;
    for (size_t i = 1; i < jobs.size(); ++i) {
      others.push_back(std::async(std::launch::async, [&, i] { work(i, jobs[i], shared); }));
    }
    work(0, jobs[0], shared);
    for (std::future<void>& other : others) other.get();
  } catch (...) {
    error = std::current_exception();
  }
  for (const Job& job : jobs) run.statistics += job.statistics;
  run.seconds += shared.seconds / static_cast<double>(jobs.size());
  run.interrupted = deadline_.interrupted();
  run.out_of_time |= shared.out_of_time && !run.interrupted;
  if (!error) return;
  triage.give_up(tester(), "an error ended the run");
  std::rethrow_exception(error);
}

}  // namespace opsieve
