// A shrink pass for what a case keeps only by luck. A 16-bit accumulator may round [0.8, 3] wrongly
// with correction=-1 and rightly without it, and yet the correction is not the cause: nearby values
// fail about as often either way. Where an argument is the cause, they fail far more often with it.
#include "properties/edit/edits.h"
#include "properties/generate/scope.h"
#include "properties/shrink/shrinker.h"

namespace opsieve {
namespace {

constexpr int kNeighbours = 32;

// Each value within a factor of two of what it was, and in every other neighbour negated.
Case neighbour(Case c, int number) {
  Draw draw(number);
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (!is_data(c, i)) continue;
    Tensor* tensor = c.tensor(i);
    Values values = tensor->values();
    const uint64_t salt = draw.bits();
    for (Number& value : values) {
      // Equal values stay equal.
      Draw own(salt ^ std::bit_cast<uint64_t>(value.real()));
      const double factor = std::exp2(own.uniform(-1, 1)) * (number % 2 == 0 ? 1 : -1);
      const Number moved =
          cast(Number::of_complex(value.real() * factor, value.im * factor), tensor->dtype);
      if (moved.is_finite()) value = moved;
    }
    if (tensor->storage.empty()) tensor->contents = {std::move(values)};
  }
  return c;
}

std::vector<Case> failing_neighbours(Shrinker& s, const Case& c) {
  std::vector<Case> near(kNeighbours);
  for (int number = 0; number < kNeighbours; ++number) near[number] = neighbour(c, number);
  return s.failing(std::move(near));
}

std::vector<Case> plainer_calls(const Case& c) {
  std::vector<Case> plainer;
  for (const NamedArg& arg : c.args) {
    plainer.push_back(c);
    plainer.back().args.erase(arg.name);
  }
  const Shape loops = loop_lengths(c);
  for (int axis = 0; axis < rank_of(loops); ++axis) {
    const int64_t half = loops[axis] / 2;
    if (half > 1) plainer.push_back(slice_axis(c, axis, loops[axis] - half, half));
  }
  return plainer;
}

}  // namespace

void shrink_incidental(Shrinker& s) {
  const Kind symptom = s.best().verdict.symptom();
  const std::vector<Case> plainer = plainer_calls(s.current());
  if ((symptom != Kind::Value && symptom != Kind::Memory) || plainer.empty() ||
      !is_small(s.current()) || !s.current().before.empty()) {
    return;
  }
  const size_t usual = failing_neighbours(s, s.current()).size();
  for (const Case& call : plainer) {
    const std::vector<Case> failing = failing_neighbours(s, call);
    if (2 * failing.size() < usual) continue;
    if (std::ranges::any_of(failing, [&](const Case& c) { return s.attempt(c); })) return;
  }
}

}  // namespace opsieve
