// Shrink passes that remove elements and dimensions.
#include <algorithm>

#include "ops/pytorch_rules.h"
#include "properties/edit/edits.h"
#include "properties/shrink/shrinker.h"

namespace opsieve {
namespace {

int64_t length_of(const Shrinker& s, int axis) { return loop_lengths(s.current())[axis]; }

// Where along each axis the first wrong element comes from, if the failure has one.
std::optional<Shape> wrong_place(const Shrinker& s) {
  const Verdict& verdict = s.best().verdict;
  if (!verdict.tally.first) return std::nullopt;
  const WrongElement& wrong = *verdict.tally.first;
  return source_of(s.current(), wrong.output, verdict.results[wrong.output].shape, wrong.index);
}

// Most failures need one element, or one row, and the verdict says which.
void cut_to_wrong_element(Shrinker& s) {
  const std::optional<Shape> place = wrong_place(s);
  if (!place) return;
  Case c = s.current();
  const std::vector<bool> free = free_axes(c);
  for (int axis = 0; axis < rank_of(*place); ++axis) {
    if (free[axis]) c = slice_axis(c, axis, (*place)[axis], 1);
  }
  s.attempt(std::move(c));
}

// A size that switches the kernel is not reached by halving: a bad tail needs 17 elements, and
// passes with 32 and with 9. So try the lengths around each power of two, shortest first.
void try_short_lengths(Shrinker& s, int axis) {
  const int64_t n = length_of(s, axis);
  const int64_t wrong = wrong_place(s).value_or(Shape(axis + 1, 0))[axis];
  for (int64_t power = 1; power < n; power *= 2) {
    for (const int64_t length : {power, power + 1}) {
      for (const int64_t start : {wrong, wrong + 1 - length, int64_t{0}, n - length}) {
        if (length >= n || s.exhausted()) return;
        if (s.attempt(
                slice_axis(s.current(), axis, std::clamp<int64_t>(start, 0, n - length), length)))
          return;
      }
    }
  }
}

// A crash names no element, and a reduction's depends on many: cut from both ends.
void trim_ends(Shrinker& s, int axis) {
  for (int64_t cut = length_of(s, axis) / 2; cut > 0 && !s.exhausted();) {
    const int64_t kept = length_of(s, axis) - cut;
    const bool took = kept > 0 && (s.attempt(slice_axis(s.current(), axis, 0, kept)) ||
                                   s.attempt(slice_axis(s.current(), axis, cut, kept)));
    cut = std::min(took ? cut : cut / 2, length_of(s, axis) / 2);
  }
}

// The values that matter may lie far apart, as an infinity at each end.
void erase_middle(Shrinker& s, int axis) {
  constexpr int64_t kMaxPieces = 16;
  if (numel(loop_lengths(s.current())) > kMaxOneByOne) return;
  for (int64_t cut = length_of(s, axis) / 2; cut > 0 && cut * kMaxPieces >= length_of(s, axis);
       cut /= 2) {
    for (int64_t start = 1; start + cut < length_of(s, axis) && !s.exhausted();) {
      if (!s.attempt(erase_stretch(s.current(), axis, start, cut))) start += cut;
    }
  }
}

// A part of a list or an index is as long as it likes.
void trim_ragged(Shrinker& s) {
  for (size_t i = 0; i < s.current().inputs.size(); ++i) {
    if (!slot_of(s.current(), i).ragged || s.current().tensor(i) == nullptr) continue;
    for (int dim = s.current().tensor(i)->rank();
         slot_of(s.current(), i).axes.empty() && dim-- > 0;) {
      s.attempt_edit([&](Case& c) {
        if (c.tensor(i)->shape[dim] == 1) *c.tensor(i) = squeeze(*c.tensor(i), dim);
      });
    }
    for (int dim = 0; dim < s.current().tensor(i)->rank(); ++dim) {
      const auto halve = [&](bool keeps_end) {
        return s.attempt_edit([&](Case& c) {
          const int64_t n = c.tensor(i)->shape[dim];
          if (n > 1) *c.tensor(i) = slice(*c.tensor(i), dim, keeps_end ? n / 2 : 0, n - n / 2);
          if (!s.best().verdict.invalid) refit_followers(c, keeps_end ? n / 2 : 0);
          refit_out(s.current(), c);
        });
      };
      while (halve(false) || halve(true)) {
      }
    }
  }
}

// Cutting what an index points into would fold the index onto some other place. So keep the end at
// which it points, and move it along.
void cut_before_index(Shrinker& s) {
  for (size_t i = 0; i < s.current().inputs.size() && !s.best().verdict.invalid; ++i) {
    const Slot& slot = slot_of(s.current(), i);
    if (!slot.index || !s.current().has(i) || s.current().tensor(i)->numel() != 1 ||
        loop_lengths(s.current()).empty())
      continue;
    const int axis =
        slot.index->loop != 0 ? LoopNest(s.current()).axis(slot.index->loop) : dim_of(s.current());
    for (int64_t cut = s.current().tensor(i)->at(0).integer; cut > 0 && !s.exhausted();) {
      const int64_t place = s.current().tensor(i)->at(0).integer;
      const bool took = cut <= place && place < length_of(s, axis) && s.attempt_edit([&](Case& c) {
        c = slice_axis(c, axis, cut, length_of(s, axis) - cut);
        c.tensor(i)->contents = {Number::of_int(place - cut)};
      });
      if (!took) cut /= 2;
    }
  }
}

// A tail of a [3, 7] tensor is a tail of 21 elements, which can then be cut further.
void drop_dimensions(Shrinker& s) {
  for (int axis = rank_of(loop_lengths(s.current())) - 1; axis >= 0; --axis) {
    if (length_of(s, axis) == 1) s.attempt(drop_axis(s.current(), axis));
  }
  if (std::optional<Case> flat = flatten(s.current())) s.attempt(*std::move(flat));
}

// What takes a second tile along one dimension may take only a second row along another.
void move_to_another_axis(Shrinker& s) {
  const Shape loops = loop_lengths(s.current());
  if (numel(loops) <= 2 || std::ranges::count(loops, 1) + 1 != rank_of(loops) ||
      s.best().verdict.invalid)
    return;
  for (int axis = rank_of(loops) - 1; axis >= 0; --axis) {
    Shape lengths(loops.size(), 1);
    lengths[axis] = 2;
    if (loops[axis] == 1 && s.attempt(resize(s.current(), lengths))) return;
  }
}

// An empty tensor is no simpler than a single element: it takes a path of its own through a kernel.
void fill_empty(Shrinker& s) {
  Shape loops = loop_lengths(s.current());
  if (numel(loops) > 0) return;
  std::ranges::replace(loops, 0, 1);
  s.attempt(resize(s.current(), loops));
}

}  // namespace

void shrink_sizes(Shrinker& s) {
  fill_empty(s);
  cut_to_wrong_element(s);
  drop_dimensions(s);
  for (const auto pass : {try_short_lengths, trim_ends, erase_middle}) {
    for (int axis = 0; axis < rank_of(loop_lengths(s.current())); ++axis) pass(s, axis);
  }
  trim_ragged(s);
  cut_before_index(s);
  drop_dimensions(s);
  if (find_operator(s.current().op).family == Family::Elementwise) move_to_another_axis(s);
}

}  // namespace opsieve
