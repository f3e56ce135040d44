#include "fuzz/corpus_variations.h"

#include "fuzz/mutate.h"

namespace opsieve {

CorpusVariations::CorpusVariations(std::vector<Case> cases, Scope scope, uint64_t seed,
                                   std::optional<int64_t> count, Shard shard)
    : cases_(std::move(cases)),
      scope_(std::move(scope)),
      seed_(seed),
      count_(count.value_or(INT64_MAX)),
      step_(shard.count),
      next_(shard.index) {}

Case CorpusVariations::make(int64_t number) const {
  Case c = cases_[number % cases_.size()];
  if (number < std::ssize(cases_)) return c;
  Draw draw(random_word(seed_, number));
  for (int64_t edits = draw.between(1, 3); edits > 0; --edits) c = mutate({draw, scope_}, c);
  return c;
}

// A given case may be large, so it goes alone.
Batch CorpusVariations::next(size_t /*lane*/) {
  Batch batch;
  for (int64_t number = 0;
       std::ssize(batch.cases) < kBatchSize && (number = next_.fetch_add(step_)) < count_;) {
    batch.cases.push_back(make(number));
    if (number < std::ssize(cases_)) break;
  }
  return batch;
}

}  // namespace opsieve
