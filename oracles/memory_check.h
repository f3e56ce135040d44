#pragma once

#include <optional>
#include <span>
#include <string>

#include "core/staging.h"
#include "oracles/operator.h"

namespace opsieve {

struct Damage {
  bool to_input = false;  // else around or between the elements of a buffer
  std::string where;
};

// The first byte that the call changed and was not meant to. `results` are what it returned, or
// empty when it raised: a destination of another shape may have its whole storage rewritten.
std::optional<Damage> find_damage(const Case& c, const Staged& before,
                                  std::span<const std::byte> after,
                                  const std::vector<ResultType>& results);

}  // namespace opsieve
