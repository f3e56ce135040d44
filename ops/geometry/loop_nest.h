// A call as nested loops, along which its inputs line up: the batch dimensions, aligned at their
// last, and then one loop for each letter of the operator's slots. Those of mm are m, k and n.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ops/operator.h"

namespace opsieve {

struct LoopNest {
  explicit LoopNest(const Case& c);
  // `lengths` has one for each letter at least.
  LoopNest(const Operator& op, Shape lengths);

  int batch_rank() const { return rank_of(lengths) - static_cast<int>(letters.size()); }
  int axis(char letter) const { return batch_rank() + static_cast<int>(letters.find(letter)); }
  int64_t length(char letter) const { return lengths[axis(letter)]; }
  // The axis of a dimension of a tensor with these `axes`, or -1. One with too few dimensions
  // lacks the first.
  int axis_of(std::string_view axes, int rank, int dim) const;
  // That of a whole tensor with these axes.
  Shape shape_of(std::string_view axes) const;

  // Sets the lengths that are constant.
  void tie(const std::vector<Tie>& ties);

  std::string letters;
  Shape lengths;
};

std::string letters_of(const Operator& op);

// For an elementwise call it is the broadcast shape. The work of any call goes by its volume.
inline Shape loop_lengths(const Case& c) { return LoopNest(c).lengths; }

// The size of a case, for people: the elements of the broadcast shape, or of the largest input.
int64_t elements_of(const Case& c);

// Whether each input that is not ragged has the shape of its axes, or may broadcast to it.
bool conforms(const Case& c);

}  // namespace opsieve
