#include "properties/shrink/shrinker.h"

#include <algorithm>

#include "core/io/case_file.h"
#include "ops/gradient/gradient_case.h"
#include "ops/signature.h"
#include "properties/shrink/simplicity.h"

namespace opsieve {
namespace {

bool is_well_formed(const Case& c) {
  return signature_error(c).empty() && incoming_error(c).empty();
}

// Printing every value would cost more than running the case, so values are hashed as bits.
uint64_t hash_of(Case c) {
  uint64_t hash = 0;
  const auto mix = [&](auto value) { hash = random_word(hash, std::bit_cast<uint64_t>(value)); };
  for (Tensor* tensor : c.tensors()) {
    if (!std::holds_alternative<Values>(tensor->contents.base)) continue;
    Contents::each_number(tensor->contents, [&](const Number& value) {
      mix(value.integer);
      mix(value.re);
      mix(value.im);
    });
    tensor->contents = {};
  }
  return hash ^ stable_hash(to_json(c));
}

// A NaN stops being wrong where it becomes the answer, as in the std of one element. But what is
// left may be a known defect, which would then excuse both.
bool keeps_wrong_outputs(const Failure& now, const Verdict& before, const ShrinkLimits& limits) {
  const std::set<int>& outputs = now.verdict.tally.wrong_outputs;
  if (std::ranges::includes(outputs, before.tally.wrong_outputs)) return true;
  return now.verdict.manner == kNanForANumber && before.manner == kNanForANumber &&
         std::ranges::includes(before.tally.wrong_outputs, outputs) && !limits.is_old_news(now);
}

// A device left broken by one call fails a later one: keep only the calls that it takes.
void drop_earlier_calls(Shrinker& s) {
  for (int64_t count = std::ssize(s.current().before); count > 0; count /= 2) {
    for (int64_t at = 0; at + count <= std::ssize(s.current().before) && !s.exhausted();) {
      const auto drop = [&](Case& c) {
        c.before.erase(c.before.begin() + at, c.before.begin() + at + count);
      };
      if (!s.attempt_edit(drop)) at += count;
    }
  }
}

// Writes values as a person would: `fill` for one value throughout, and `set` for a few others.
void tidy(Tensor& tensor) {
  if (tensor.numel() == 0) tensor.contents = {Values{}};
  const auto* listed = std::get_if<Values>(&tensor.contents.base);
  if (listed == nullptr || listed->empty()) return;
  const Values values = *listed;
  const Number usual = values[values.size() / 2];
  const int64_t others = std::ssize(values) - std::ranges::count(values, usual);
  if (others > 0 && (values.size() <= 8 || others > std::ssize(values) / 4)) return;
  tensor.contents = {usual};
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    if (values[i] != usual) tensor.contents.set[i] = values[i];
  }
}

}  // namespace

bool is_small(const Case& c) {
  return std::max(numel(loop_lengths(c)), elements_of(c)) <= kMaxOneByOne;
}

bool same_manner(const Verdict& own, const Verdict& other) {
  return other.manner == own.manner || (own.manner == kBiasedRounding && other.near);
}

bool Shrinker::fails(const Case& c) {
  if (exhausted() || !is_well_formed(c)) return false;
  ++attempts_;
  return fails_alike(test_(c));
}

std::vector<Case> Shrinker::failing(std::vector<Case> cases) {
  if (!limits_.test_many) {
    std::erase_if(cases, [&](const Case& c) { return !fails(c); });
    return cases;
  }
  std::erase_if(cases, [&](const Case& c) { return exhausted() || !is_well_formed(c); });
  ++attempts_;
  const std::vector<Verdict> verdicts = limits_.test_many(cases);
  std::vector<Case> kept;
  for (size_t i = 0; i < verdicts.size(); ++i) {
    if (fails_alike(verdicts[i])) kept.push_back(std::move(cases[i]));
  }
  return kept;
}

bool Shrinker::is_unsupported(const Case& c) {
  if (exhausted() || !is_well_formed(c)) return false;
  ++attempts_;
  return test_(c).status == Verdict::Status::Unsupported;
}

bool Shrinker::fails_alike(const Verdict& verdict) const {
  const ErrorSize& error = verdict.tally.error;
  if (limits_.keeps_manner && verdict.manner != best_.verdict.manner) return false;
  return same_failure(best_.verdict, verdict) && error.relative >= limits_.least_error.relative &&
         error.scaled >= limits_.least_error.scaled;
}

bool Shrinker::attempt(Case candidate) {
  if (exhausted()) return false;
  order_args(candidate);
  if (!signature_error(candidate).empty()) return false;
  if (!best_.verdict.invalid) refit_followers(candidate);
  if (!is_well_formed(candidate)) return false;
  if (limits_.kernel != nullptr) {
    limits_.kernel->pin_args(candidate);
    if (!limits_.kernel->refusal(candidate).empty()) return false;
  }
  if (!simpler(candidate, best_.c)) return false;
  if (!tried_.insert(hash_of(candidate)).second) return false;
  ++attempts_;
  Failure next{std::move(candidate)};
  const Verdict& verdict = next.verdict = test_(next.c);
  if (!fails_alike(verdict)) return false;
  // A wrong mean that turns right while the std stays wrong has slipped to another defect.
  const bool same_outputs = next.c.requires_grad == best_.c.requires_grad &&
                            next.c.lists == best_.c.lists &&
                            verdict.results.size() == best_.verdict.results.size();
  if (same_outputs && !keeps_wrong_outputs(next, best_.verdict, limits_)) return false;
  // The least extreme value that fails does so by one last bit, which would convince no one.
  if (verdict.near && verdict.kind != Kind::Precision && !best_.verdict.near) return false;
  best_ = std::move(next);
  ++successes_;
  return true;
}

bool Shrinker::attempt_edit(const std::function<void(Case&)>& edit) {
  if (exhausted()) return false;
  Case candidate = current();
  edit(candidate);
  return candidate != current() && attempt(std::move(candidate));
}

bool Shrinker::attempt_tensor(size_t index, const std::function<void(Tensor&)>& edit) {
  return attempt_edit([&](Case& c) {
    const SmallVector<Tensor*> tensors = c.tensors();
    const Tensor original = *tensors[index];
    edit(*tensors[index]);
    for (Tensor* twin : tensors) {
      if (same_view(*twin, original)) *twin = *tensors[index];
    }
  });
}

void Shrinker::descend() {
  for (int64_t seen = -1; seen < successes_ && !exhausted();) {
    seen = successes_;
    for (const auto pass :
         {drop_earlier_calls, shrink_outputs, shrink_sizes, shrink_call, shrink_values})
      pass(*this);
    if (seen == successes_) shrink_incidental(*this);
  }
}

std::optional<Failure> Shrinker::descend_from(const Case& start) {
  if (exhausted() || !signature_error(start).empty()) return std::nullopt;
  ++attempts_;
  Verdict verdict = test_(start);
  if (!fails_alike(verdict) || !same_manner(best_.verdict, verdict)) return std::nullopt;
  Shrinker other = *this;
  other.best_ = {start, std::move(verdict)};
  other.tried_.clear();
  other.descend();
  attempts_ = other.attempts_;
  return other.best_;
}

Failure shrink(Failure failure, const Test& test, const ShrinkLimits& limits) {
  Shrinker s(std::move(failure), test, limits);
  if (limits.values_first) shrink_values(s);
  // Small steps get nowhere with a bias, which needs all of its elements.
  if (s.best().verdict.manner == kBiasedRounding) {
    for (const auto pass : {shrink_sizes, shrink_call, shrink_from_new_values}) pass(s);
  }
  s.descend();
  if (!limits.is_old_news(s.best())) {
    shrink_in_narrower_dtypes(s);
    shrink_from_new_values(s);
  }
  Failure best = s.best();
  for (Tensor* tensor : best.c.tensors()) tidy(*tensor);

  // What remains of the earlier calls shrinks too, by its effect on the last one.
  constexpr size_t kMaxEarlier = 4;
  for (size_t i = 0; i < best.c.before.size() && best.c.before.size() <= kMaxEarlier; ++i) {
    const Test with_earlier = [&](const Case& earlier) {
      Case whole = best.c;
      whole.before[i] = earlier;
      Verdict verdict = test(whole);
      verdict.tally.first.reset();  // it is no element of the earlier call
      return verdict;
    };
    ShrinkLimits of_any_kernel = limits;
    of_any_kernel.kernel = nullptr;
    of_any_kernel.is_old_news = ShrinkLimits().is_old_news;
    of_any_kernel.test_many = nullptr;
    best.c.before[i] =
        shrink({best.c.before[i], with_earlier(best.c.before[i])}, with_earlier, of_any_kernel).c;
  }
  return best;
}

}  // namespace opsieve
