#include "search/programs.h"

namespace opsieve {

Batch Programs::next(size_t /*lane*/) {
  constexpr int64_t kProgramsInBatch = 32;
  const int64_t number = next_.fetch_add(options_.shard.count);
  const int64_t first = number * kProgramsInBatch;
  const int64_t end = std::min(first + kProgramsInBatch, options_.count.value_or(INT64_MAX));
  // Each of these takes two compilations, so they come less often.
  constexpr int64_t kBatchesInRound = 10;
  ProgramScope within = options_.within;
  if (options_.gradients && number % kBatchesInRound == 2) within.calling = Calling::WithGradients;
  if (options_.earlier_calls && number % kBatchesInRound == 5)
    within.calling = Calling::AfterOtherSizes;
  Batch batch;
  for (int64_t i = first; i < end; ++i) {
    Draw draw(random_word(options_.seed ^ stable_hash(kProgram), i));
    batch.cases.push_back(program(draw, within));
  }
  return batch;
}

Batch Alternating::next(size_t lane) {
  std::unique_lock lock(mutex_);
  const size_t behind = seconds_[1] < seconds_[0] ? 1 : 0;
  for (const size_t turn : {behind, 1 - behind}) {
    running_[lane] = turn;
    lock.unlock();
    if (Batch batch = sources_[turn]->next(lane); !batch.cases.empty()) return batch;
    lock.lock();
  }
  return {};
}

void Alternating::learn(size_t lane, const Job& ran) {
  std::unique_lock lock(mutex_);
  const size_t turn = running_.at(lane);
  seconds_[turn] += ran.seconds();
  lock.unlock();
  sources_[turn]->learn(lane, ran);
}

}  // namespace opsieve
