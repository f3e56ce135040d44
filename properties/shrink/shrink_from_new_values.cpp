// The last shrink pass. Small steps end near where they began, so each seed would give its own
// minimal case. This starts again from the first of a fixed series of values that fails too.
#include "core/value_class.h"
#include "properties/edit/edits.h"
#include "properties/generate/draw_case.h"
#include "properties/shrink/shrinker.h"
#include "properties/shrink/simplicity.h"

namespace opsieve {
namespace {

constexpr int kSeriesLength = 64;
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
    if (kin != own && std::ranges::count(allowed, kin) > 0)
      calls.push_back(retype(sized, own, kin));
    calls.push_back(sized);
  }
  return calls;
}

// With other classes of value it would be another defect's case.
bool stands_for(const Failure& other, const Failure& own) {
  return other.verdict.manner == own.verdict.manner && other.verdict.kind == own.verdict.kind &&
         other.verdict.tally.wrong_outputs == own.verdict.tally.wrong_outputs &&
         ValueClasses(other.c).strangeness() == ValueClasses(own.c).strangeness() &&
         !simpler_in_structure(own.c, other.c);
}

}  // namespace

void shrink_from_new_values(Shrinker& s) {
  const Failure own = s.best();
  if (own.verdict.retired || !own.c.before.empty() || own.verdict.invalid ||
      data_tensors(own.c).empty() ||
      std::max(numel(loop_lengths(own.c)), elements_of(own.c)) > kMaxOneByOne ||
      s.limits().values_first)
    return;
  for (const Case& call : plainest_calls(own.c, s.limits().dtypes)) {
    for (int number = 0, descents = 0; number < kSeriesLength && descents < kMaxDescents;
         ++number) {
      if (s.exhausted()) return;
      Draw draw(number);
      std::optional<Failure> other = s.descend_from(redraw_values(draw, call, {}));
      if (other && stands_for(*other, own)) return s.adopt(*std::move(other));
      descents += other.has_value();
    }
  }
}

}  // namespace opsieve
