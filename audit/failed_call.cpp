#include "audit/failed_call.h"

#include <algorithm>
#include <cmath>

#include "audit/cases.h"
#include "properties/edit/edits.h"

namespace opsieve {
namespace {

// Of the script's values, for a failure that cannot be shrunk.
constexpr int64_t kMostSources = 256;

// Outward to one digit, so that it is none of the script's values.
double rounded_away(double value, int direction) {
  if (value == 0) return 0;
  const double unit = std::pow(10.0, std::floor(std::log10(std::abs(value))));
  return (direction > 0 ? std::ceil(value / unit) : std::floor(value / unit)) * unit;
}

Random like_values_of(const Tensor& tensor, uint64_t seed) {
  Random random{INFINITY, -INFINITY, seed, {0, contiguous_strides(tensor.shape)}};
  Contents::each_number(tensor.contents, [&](const Number& value) {
    if (!value.is_finite()) return;
    random.low = std::min(random.low, value.real());
    random.high = std::max(random.high, value.real());
  });
  if (random.low > random.high) random.low = random.high = 0;
  // An index must stay in its range.
  if (is_integral(tensor.dtype)) return random;
  const double max = float_limits(tensor.dtype).max;
  random.low = std::max(rounded_away(random.low, -1), -max);
  random.high = std::min(rounded_away(random.high, 1), max);
  return random;
}

}  // namespace

int64_t listed_values(const Case& c) {
  int64_t count = 0;
  for (const Tensor* tensor : c.tensors())
    count += tensor->contents.is_list() ? tensor->numel() : std::ssize(tensor->contents.set);
  return count;
}

Case with_random_values(Case c, uint64_t seed) {
  for (Tensor* tensor : c.tensors()) {
    if (!tensor->contents.is_list()) continue;
    tensor->contents = {like_values_of(*tensor, ++seed)};
  }
  return with_structure(std::move(c));
}

FailedCall::FailedCall(const JudgedCall& judged)
    : origin(judged.call.origin),
      device(judged.call.device),
      verdict(judged.verdict),
      whole(judged.whole_case()),
      is_shared(judged.call.is_shared),
      judged_part_(judged.judged_part()),
      sources_only_(judged.with_sources_only(kMostSources)) {}

FailedCall::FailedCall(const ObservedCall& running, Verdict failure)
    : origin(running.origin),
      device(running.device),
      verdict(std::move(failure)),
      whole(whole_case_of(running)),
      has_values(running.has_values) {
  if (has_values && listed_values(whole) <= kMostSources) sources_only_ = whole;
  for (Tensor* tensor : has_values ? SmallVector<Tensor*>{} : whole.tensors()) {
    if (!is_integral(tensor->dtype))
      tensor->contents = {Random{0, 1, 0, {0, contiguous_strides(tensor->shape)}}};
  }
}

std::vector<Case> FailedCall::candidates() const {
  std::vector<Case> cases;
  if (judged_part_) cases.push_back(*judged_part_);
  if (listed_values(whole) > kMostSources) {
    if (sources_only_) cases.push_back(*sources_only_);
    cases.push_back(with_random_values(whole));
  }
  cases.push_back(whole);
  return cases;
}

Confirmed FailedCall::unshrunk() const {
  Confirmed failure{{sources_only_ ? *sources_only_ : with_random_values(whole), verdict}};
  if (!sources_only_) {
    failure.stored = has_values ? Stored::Ranges : Stored::Layout;
  } else {
    failure.stored =
        listed_values(failure.c) < listed_values(whole) ? Stored::Sources : Stored::SmallCall;
  }
  return failure;
}

}  // namespace opsieve
