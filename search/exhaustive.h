// Every value of the 8- and 16-bit floats, through each operator of one operand; and every tie of
// those dtypes, through a cast from float32 and from float64.
#pragma once

#include <atomic>

#include "properties/generate/scope.h"
#include "search/sources.h"

namespace opsieve {

class Exhaustive final : public Source {
 public:
  // Throws InputError if no such operator or dtype is among those given.
  Exhaustive(const std::vector<const Operator*>& ops, const Scope& scope, Shard shard);

  Batch next(size_t lane) override;

 private:
  std::vector<Case> calls_;  // each with an empty input
  Shard shard_;
  std::atomic<size_t> next_;
};

}  // namespace opsieve
