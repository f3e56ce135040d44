// The last shrink passes. Small steps end near where they began, so each seed would give its own
// minimal case. These start again from elsewhere: another dtype, or the first of a fixed series of
// values that fails too.
#include "core/value_class.h"
#include "properties/edit/edits.h"
#include "properties/generate/draw_case.h"
#include "properties/shrink/shrinker.h"
#include "properties/shrink/simplicity.h"

namespace opsieve {
namespace {

constexpr int kCasesInRound = 64;
constexpr int kMaxDescents = 4;

// The call at shorter lengths and then its own, each first in the plainest dtype of its kind.
std::vector<Case> plainest_calls(const Case& c, const DTypes& allowed) {
  const Shape loops = loop_lengths(c);
  std::vector<Case> sizes;
  const int64_t longest = loops.empty() ? 0 : std::ranges::max(loops);
  // A failure that needs a long row and nothing else would not show in a short one.
  const bool may_be_short = longest <= 16 || std::ranges::count(loops, 1) + 1 < std::ssize(loops);
  for (int64_t n = 1; may_be_short && n < std::min<int64_t>(longest, 4); ++n) {
    Shape shorter = loops;
    for (int64_t& length : shorter) length = std::min(length, n);
    sizes.push_back(resize(c, shorter));
  }
  sizes.push_back(c);
  const DType own = data_tensors(c).front()->dtype;
  const DType kin = *std::ranges::find_if(dtypes_by_simplicity(), [&](DType dtype) {
    return category(dtype) == category(own) && is_half(dtype) == is_half(own) &&
           is_float8(dtype) == is_float8(own);
  });
  std::vector<Case> calls;
  for (const Case& sized : sizes) {
    if (std::ranges::count(allowed, DType::Float32) > 0)
      std::ranges::move(with_plainest_cast_to_out(sized), std::back_inserter(calls));
    if (kin != own && std::ranges::count(allowed, kin) > 0)
      calls.push_back(retype(sized, own, kin));
    calls.push_back(sized);
  }
  return calls;
}

// Ones, with a 2 at an end of the first input.
std::vector<Case> with_plainest_values(Case c) {
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (is_data(c, i)) c.tensor(i)->contents = {cast(Number::of_int(1), c.tensor(i)->dtype)};
  }
  std::vector<Case> cases;
  if (!is_data(c, 0) || c.tensor(0)->numel() < 2) return cases;
  for (const int64_t place : {c.tensor(0)->numel() - 1, int64_t{0}}) {
    Tensor& first = *cases.emplace_back(c).tensor(0);
    first.contents.set[place] = cast(Number::of_int(2), first.dtype);
  }
  return cases;
}

// Each element of an elementwise call is a try of its own, so its later rounds have many.
std::vector<Case> round_of_series(const Case& call, int round) {
  constexpr int64_t kSideBySide = 64;
  const bool widens = round > 0 && find_operator(call.op).family == Family::Elementwise &&
                      loop_lengths(call) == Shape{1};
  const Case shaped = widens ? resize(call, {kSideBySide}) : call;
  std::vector<Case> cases = round == 0 ? with_plainest_values(call) : std::vector<Case>{};
  for (int number = 0; number < kCasesInRound; ++number) {
    Draw draw(round * kCasesInRound + number);
    cases.push_back(redraw_values(draw, shaped, {}));
  }
  return cases;
}

// With other classes of value it would be another defect's case. How far off the number is may
// differ, as it does between any two steps of shrinking.
bool stands_for(const Failure& other, const Failure& own) {
  const auto kind_of = [](const Verdict& v) {
    return v.kind == Kind::Precision ? Kind::Value : v.kind;
  };
  return other.verdict.manner == own.verdict.manner &&
         kind_of(other.verdict) == kind_of(own.verdict) &&
         std::ranges::includes(other.verdict.tally.wrong_outputs,
                               own.verdict.tally.wrong_outputs) &&
         ValueClasses(other.c).strangeness() == ValueClasses(own.c).strangeness() &&
         !simpler_in_structure(own.c, other.c);
}

bool may_start_again(const Shrinker& s) {
  const auto& [c, verdict] = s.best();
  return !verdict.retired && c.before.empty() && !verdict.invalid && !data_tensors(c).empty() &&
         std::max(numel(loop_lengths(c)), elements_of(c)) <= kMaxOneByOne &&
         !s.limits().values_first;
}

}  // namespace

// What takes 2,050 elements in float16 may take 258 in bfloat16, which has fewer digits.
void shrink_in_narrower_dtypes(Shrinker& s) {
  const Failure own = s.best();
  if (!may_start_again(s) || elements_of(own.c) <= 16 ||
      std::ranges::count(s.limits().dtypes, DType::BFloat16) == 0)
    return;
  const Case narrower = retype(own.c, DType::Float16, DType::BFloat16);
  std::optional<Failure> other = narrower != own.c ? s.descend_from(narrower) : std::nullopt;
  if (other && stands_for(*other, own)) s.adopt(*std::move(other));
}

void shrink_from_new_values(Shrinker& s) {
  const Failure own = s.best();
  if (!may_start_again(s)) return;
  for (const Case& call : plainest_calls(own.c, s.limits().dtypes)) {
    const int rounds = s.limits().test_many && elements_of(call) <= 4 ? 8 : 1;
    for (int round = 0, descents = 0; round < rounds && descents < kMaxDescents; ++round) {
      for (const Case& start : s.failing(round_of_series(call, round))) {
        std::optional<Failure> other =
            descents < kMaxDescents ? s.descend_from(start) : std::nullopt;
        if (other && stands_for(*other, own)) return s.adopt(*std::move(other));
        descents += other.has_value();
      }
    }
  }
}

}  // namespace opsieve
