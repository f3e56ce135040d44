// How the shapes of a call go together. Each operator names a geometry, which draws valid shapes,
// keeps them valid through edits, and tells the shrinker which axes it may cut freely.
//
// The default one serves operators whose slots' axes say everything: elementwise ones, and with
// `result_axes` those that einsum can write. rows.h, index.h and window.h have others.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/case.h"

namespace opsieve {

class Draw;
struct LoopNest;
struct Operator;

// What the run, or the kernel under test, allows.
struct ShapeLimits {
  int64_t max_elements = INT64_MAX;  // of any one tensor
  Shape ranks;                       // of the first input; empty for any
  Args fixed;                        // the arguments that have one value
  bool broadcast = true;
  bool empty = true;
  std::optional<bool> numbers;  // whether later operands are Python numbers; nothing for either
  bool large = false;           // sizes as a model has them

  // A small result is always allowed, such as histc's 100 bins.
  int64_t max_result() const { return std::max<int64_t>(max_elements, 128); }
};

// A loop of one length.
struct Tie {
  char axis = 0;
  int64_t length = 1;
};

// Gives `c` an operand for each slot, shaped as the loops say or broadcast to that, and some of the
// arguments that are `shaping`.
void draw_from_axes(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c);
// The same, and then refit().
void draw_and_refit(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c);
// Only the arguments.
void draw_shaping_args(Draw& draw, const ShapeLimits& limits, Case& c);

struct Geometry {
  // The axes of the result, as in Slot, with '.' for one that no input has. Empty when they are
  // the input's, less those that are reduced.
  std::string result_axes;
  std::vector<Tie> ties;
  // How many dimensions '*' stands for, which is the rank if a slot has no other axes; and how many
  // it does in calls that fused kernels take.
  int min_batch = 0;
  int max_batch = 6;
  int usual_batch = -1;
  std::string short_axes;  // the loops of a filter, of length 1 to 7
  // Two loops that are not nested, and that a model makes equally long: attention's head sizes.
  std::string twin_axes;
  double empty_percent = 3;  // how often a loop has length 0

  // Makes a valid call for loops of any lengths. Most start with draw_from_axes, which draws `dim`
  // and the like, and then lengthen what is too short, which serves for fixed arguments too. Some
  // of its calls must be within `max_elements`, even if that is 1.
  std::function<void(Draw&, const ShapeLimits&, const LoopNest&, Case&)> draw = draw_from_axes;
  // Makes a call valid again after its lengths or arguments were edited, if a rule of its own
  // restricts them. The call may be invalid in other ways too.
  std::function<void(Case&)> refit;
  // Marks the dimensions of the first input along which elements are combined or moved, or along
  // which their position counts.
  std::vector<bool> (*reduced)(const Case&) = nullptr;
  // Whether a slice of the operands along any other axis of the result gives that slice of the
  // result. Not so where an argument can join the places of an axis, as `groups` and `training` do.
  bool slices_agree = true;
};

// For empty tensors that PyTorch gives no meaning. Even those must not kill the process.
inline constexpr double kRarelyEmpty = 0.3;

// A valid call whose tensors are zeros and whose Python numbers are 0, with every optional operand
// given. It is over the size limit only if fixed arguments or lengths leave no way to be within it.
Case draw_shapes(Draw& draw, const Operator& op, const ShapeLimits& limits);
// The same for loops of these lengths, as far as the operator takes them.
Case draw_shapes(Draw& draw, const Operator& op, const ShapeLimits& limits, LoopNest loops);

// For Geometry::draw, where tensors have no values yet.
Tensor blank_operand(const Operator& op, size_t slot, const Shape& shape);
void set_shape(Tensor& tensor, Shape shape);
// A negative `dim` counts from the end.
void set_length(Tensor& tensor, int dim, int64_t length);
// Some lengths become 1, and some leading dimensions go.
Shape draw_broadcast(Draw& draw, Shape shape);

// After an edit, makes tied lengths, arguments, indices and values agree with the shapes again.
void refit(Case& c);
// The part of that for the operands that follow the others, and for the incoming gradients. One
// that gets shorter along a dimension keeps the part from `start` on.
void refit_followers(Case& c, int64_t start = 0);

// For each loop, whether the result at one place along it is independent of the other places.
std::vector<bool> free_axes(const Case& c);
// Where in the loops the element of an output comes from. 0 along axes that are not free.
Shape source_of(const Case& c, int output, const Shape& result_shape, int64_t index);

}  // namespace opsieve
