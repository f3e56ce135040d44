// Finds the simplest case that still fails in the same way.
#pragma once

#include <functional>
#include <unordered_set>

#include "core/stopwatch.h"
#include "properties/tester.h"

namespace opsieve {

struct ShrinkLimits {
  double seconds = 10;
  int64_t attempts = 5000;
  ErrorSize least_error;           // that it must keep
  DTypes dtypes = all_dtypes();    // that a case may be moved to
  bool values_first = false;       // for a device that compiles for each shape
  bool keeps_manner = false;       // of a wrong number, such as "nan for a number"
  const Kernel* kernel = nullptr;  // that it stays within
  // Whether the case is of no more use, so that it need not come out the same from every seed.
  std::function<bool(const Failure&)> is_old_news = [](const Failure&) { return false; };
  // If it is given, a far quicker way to test many cases. It may stop before the last.
  std::function<std::vector<Verdict>(std::span<const Case>)> test_many;
};

using Test = std::function<Verdict(const Case&)>;

// Keeps the symptom, and whether the failure is shared with the reference.
Failure shrink(Failure failure, const Test& test, const ShrinkLimits& limits = {});

// What a pass works with.
class Shrinker {
 public:
  Shrinker(Failure failure, const Test& test, const ShrinkLimits& limits)
      : best_(std::move(failure)), test_(test), limits_(limits) {}

  // Good until the next attempt that succeeds.
  const Case& current() const { return best_.c; }
  const Failure& best() const { return best_; }
  const ShrinkLimits& limits() const { return limits_; }
  bool exhausted() const {
    return attempts_ >= limits_.attempts || clock_.seconds() > limits_.seconds;
  }

  // Whether it is well formed and fails in the same way. The current case stays.
  bool fails(const Case& c);
  // Those of them that are, and do.
  std::vector<Case> failing(std::vector<Case> cases);
  bool is_unsupported(const Case& c);
  // Takes the candidate if it is well formed, simpler, and fails in the same way.
  bool attempt(Case candidate);
  // The same for a copy of the current case after `edit`.
  bool attempt_edit(const std::function<void(Case&)>& edit);
  // The same for an edit of tensor number `index`, and of every tensor that is the same view.
  bool attempt_tensor(size_t index, const std::function<void(Tensor&)>& edit);

  // Runs the passes until none makes the case simpler.
  void descend();
  // The same from another case, if that fails in the same manner. The current case stays.
  std::optional<Failure> descend_from(const Case& start);
  void adopt(Failure failure) { best_ = std::move(failure); }

 private:
  bool fails_alike(const Verdict& verdict) const;

  Failure best_;
  const Test& test_;
  ShrinkLimits limits_;
  Stopwatch clock_;
  int64_t attempts_ = 0;
  int64_t successes_ = 0;
  std::unordered_set<uint64_t> tried_;
};

// A near miss also counts for biased rounding, which takes thousands of elements to show.
bool same_manner(const Verdict& own, const Verdict& other);

// Passes that list a tensor's values leave alone one of more elements.
inline constexpr int64_t kMaxOneByOne = 8192;
bool is_small(const Case& c);

// The passes, by what they work on.
void shrink_outputs(Shrinker& s);
void shrink_sizes(Shrinker& s);
void shrink_call(Shrinker& s);
void shrink_values(Shrinker& s);
void shrink_incidental(Shrinker& s);
void shrink_in_narrower_dtypes(Shrinker& s);
void shrink_from_new_values(Shrinker& s);

// If its `out` has another float dtype than its inputs, the call with the plainest pairs of those.
std::vector<Case> with_plainest_cast_to_out(const Case& c);
// The numbers worth trying in place of this one.
Values plainer_numbers(const Number& value);

}  // namespace opsieve
