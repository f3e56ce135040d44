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
constexpr double kMostForRoundLengths = 1 << 15;

// A failure that needs a long row and nothing else would not show in a short one. But an error that
// is just past its bound may show at any length, given enough values.
Shape shorter_lengths(const Shape& loops, Kind kind) {
  const int64_t longest = loops.empty() ? 0 : std::ranges::max(loops);
  const bool is_one_row = longest > 16 && std::ranges::count(loops, 1) + 1 >= std::ssize(loops);
  Shape lengths = kind == Kind::Precision ? Shape{1, 2, 3, 4, 8, 16, 64, 256}
                  : is_one_row            ? Shape{}
                                          : Shape{1, 2, 3};
  erase_if(lengths, [&](int64_t n) { return n >= longest; });
  return lengths;
}

// Thousands of small errors add up at a length that depends on the values. So a power of two above
// it is a start that every seed has in common.
Case with_round_lengths(const Case& c) {
  Shape loops = loop_lengths(c);
  for (int64_t& length : loops) length = static_cast<int64_t>(std::bit_ceil<uint64_t>(length));
  return resize(c, loops);
}

// The call at shorter lengths and then its own, each first in the plainest dtype of its kind.
std::vector<Case> plainest_calls(const Failure& failure, const DTypes& allowed) {
  const Case& c = failure.c;
  const Shape loops = loop_lengths(c);
  std::vector<Case> sizes;
  for (const int64_t n : shorter_lengths(loops, failure.verdict.kind)) {
    Shape shorter = loops;
    for (int64_t& length : shorter) length = std::min(length, n);
    sizes.push_back(resize(c, shorter));
  }
  std::erase_if(sizes, std::not_fn(is_small));
  sizes.push_back(is_small(c) ? c : with_round_lengths(c));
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

// Ones, with a 2 or an outlier at an end of the first input.
std::vector<Case> with_plainest_values(Case c) {
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (is_data(c, i)) c.tensor(i)->contents = {cast(Number::of_int(1), c.tensor(i)->dtype)};
  }
  std::vector<Case> cases;
  if (!is_data(c, 0) || c.tensor(0)->numel() < 2) return cases;
  for (const int64_t other : {2, 100}) {
    for (const int64_t place : {c.tensor(0)->numel() - 1, int64_t{0}}) {
      Tensor& first = *cases.emplace_back(c).tensor(0);
      first.contents.set[place] = cast(Number::of_int(other), first.dtype);
    }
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

// Whether they differ in their lengths and values alone.
bool is_same_call(const Case& a, const Case& b) {
  const auto alike = [](const Tensor* x, const Tensor* y) {
    return x->dtype == y->dtype && x->format == y->format && x->contiguous() == y->contiguous();
  };
  return a.args == b.args && a.options == b.options && a.form == b.form &&
         a.requires_grad == b.requires_grad && std::ranges::equal(a.tensors(), b.tensors(), alike);
}

// With other classes of value it would be another defect's case. How far off the number is may
// differ, as it does between any two steps of shrinking. In the very same call, so may which of the
// results are wrong, unless it would then be of a milder kind, or excused by a known issue.
bool stands_for(const Shrinker& s, const Failure& other, const Failure& own) {
  const auto kind_of = [](const Verdict& v) {
    return v.kind == Kind::Precision ? Kind::Value : v.kind;
  };
  if (!same_manner(own.verdict, other.verdict) || kind_of(other.verdict) != kind_of(own.verdict) ||
      ValueClasses(other.c).strangeness() != ValueClasses(own.c).strangeness() ||
      (is_small(own.c) ? simpler_in_structure(own.c, other.c) : !is_same_call(own.c, other.c)))
    return false;
  if (other.verdict.manner == own.verdict.manner &&
      std::ranges::includes(other.verdict.tally.wrong_outputs, own.verdict.tally.wrong_outputs))
    return true;
  return other.verdict.kind <= own.verdict.kind && is_same_call(own.c, other.c) &&
         !s.limits().is_old_news(other);
}

bool may_start_again(const Shrinker& s) {
  const auto& [c, verdict] = s.best();
  return !verdict.retired && c.before.empty() && !verdict.invalid && !data_tensors(c).empty() &&
         (is_small(c) ||
          (verdict.kind == Kind::Precision && volume(loop_lengths(c)) <= kMostForRoundLengths)) &&
         !s.limits().values_first;
}

void start_again(Shrinker& s) {
  const Failure own = s.best();
  for (const Case& call : plainest_calls(own, s.limits().dtypes)) {
    // A device may take far longer to refuse a call than to run it.
    if (s.is_unsupported(call)) continue;
    const int rounds = s.limits().test_many && elements_of(call) <= 4 ? 8 : 1;
    for (int round = 0, descents = 0; round < rounds && descents < kMaxDescents; ++round) {
      for (const Case& start : s.failing(round_of_series(call, round))) {
        std::optional<Failure> other =
            descents < kMaxDescents ? s.descend_from(start) : std::nullopt;
        if (other && stands_for(s, *other, own)) return s.adopt(*std::move(other));
        descents += other.has_value();
      }
    }
  }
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
  if (other && stands_for(s, *other, own)) s.adopt(*std::move(other));
}

void shrink_from_new_values(Shrinker& s) {
  // What it ends at may be short enough for a plainer dtype or other values.
  while (may_start_again(s)) {
    const Case before = s.current();
    start_again(s);
    if (!simpler_in_structure(s.current(), before)) return;
  }
}

}  // namespace opsieve
