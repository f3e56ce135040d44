// What libFuzzer finds by name in the program: the mutator, the crossover and the extra counters.
// Its input is the case file itself.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "fuzz/features.h"
#include "properties/generate/scope.h"

namespace opsieve {

inline constexpr size_t kMaxCaseBytes = 1 << 16;

struct FuzzScope {
  std::vector<const Operator*> ops;
  Scope scope;
  int64_t largest = INT64_MAX;  // elements of a case that is run; mutations keep to `scope`

  bool has(const Case& c) const;
  // Nothing unless the text is a case in scope.
  std::optional<Case> read(std::string_view text) const;
};

// What to run next in place of a mutation of libFuzzer's own choice.
struct NextInput {
  const Operator* op = nullptr;  // a new case of it is drawn if the text is empty
  std::string_view text;
};

// Call it before libFuzzer starts. `choose_next` is given the operator of libFuzzer's choice.
void install_mutator(FuzzScope scope,
                     std::function<std::optional<NextInput>(const Operator*)> choose_next = {});

// Sets the extra counters, within libFuzzer's callback.
void count_features(std::span<const uint32_t> features);
// Those that the last input made. The mutator may aim at one of them.
void offer_comparisons(std::vector<TracedComparison> comparisons);

}  // namespace opsieve
