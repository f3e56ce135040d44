// Given cases as they are, and then variations of them: what `check --corpus` runs.
#pragma once

#include <atomic>

#include "properties/generate/scope.h"
#include "search/sources.h"

namespace opsieve {

class CorpusVariations final : public Source {
 public:
  // `cases` must not be empty. Case i depends only on them, the scope, the seed and i.
  CorpusVariations(std::vector<Case> cases, Scope scope, uint64_t seed,
                   std::optional<int64_t> count, Shard shard);

  Batch next(size_t lane) override;

 private:
  Case make(int64_t number) const;

  std::vector<Case> cases_;
  Scope scope_;
  uint64_t seed_;
  int64_t count_;
  int64_t step_;
  std::atomic<int64_t> next_;
};

}  // namespace opsieve
