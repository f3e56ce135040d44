// What an operator's gradient rule works with. One rule judges both the gradients that autograd
// gives and ATen's backward operator. docs/gradients.md has the reasons for its bounds.
#pragma once

#include <deque>
#include <map>

#include "ops/answers.h"

namespace opsieve {

// Where the terms of one element of a gradient are added up.
enum class Adding : uint8_t {
  InWorkingPrecision,  // by a reduction
  InDtype,             // by `+=` on the gradient, or by atomic additions
};

class Backward {
 public:
  struct Given {
    std::vector<size_t> wanted;               // the inputs whose gradients are the outputs
    std::vector<DenseInput> incoming;         // for each result; empty if it has none
    std::map<std::string, DenseInput> saved;  // what ATen's backward operator is handed
  };

  Backward(const Context& forward, Given given, Answers& answers);
  // Answers for every gradient. An element to which the rule gives nothing is zero.
  void run(const GradientRule& rule);

  // The cost in terms to give `answers`, for a rule whose large cases a search judges whole.
  int64_t unless_searching(int64_t terms) const { return forward.accuracy.searching ? 1 : terms; }
  // For a call that would take too long to judge: only the elements that are then set() are judged.
  void sample_nothing();

  const Context forward;
  const Case& c = forward.c;
  const Arithmetic math;   // for a fused backward kernel
  const Arithmetic steps;  // for a formula of several operators
  Answers& answers;

  bool wants(size_t input) const { return outputs_[input] >= 0; }
  // The operands in row-major order. One that is left out, or is a number, is empty.
  const DenseInput& input(size_t number) const { return inputs_[number]; }
  Enclosure read(size_t number, int64_t index) const {
    return math.read_cast(inputs_[number][index]);
  }
  const DenseInput& incoming(size_t result = 0) const { return given_.incoming[result]; }
  Enclosure grad(int64_t index, size_t result = 0) const {
    return incoming(result).empty() ? Enclosure{} : math.read_cast(incoming(result)[index]);
  }
  // Null through autograd, where the rule must enclose what the forward pass stored.
  const DenseInput* saved(const std::string& name) const;

  // grad·slope, in either order with the steps that made the slope. A slope that the dtype cannot
  // hold gives no bound, and a zero may mask a gradient that is not finite.
  Enclosure chain(const Enclosure& grad, const Enclosure& slope) const;

  // A rule gives one input's gradient either whole elements at a time...
  // The elements to give, if each takes so many terms: all, or a sample. None if it is not wanted.
  std::vector<int64_t> elements(size_t input, int64_t terms);
  void set(size_t input, int64_t index, Enclosure gradient);

  // ...or term by term, in any order.
  void accumulate(size_t input, Adding adding, int64_t terms = 16);
  bool wants(size_t input, int64_t index) const {
    return wants(input) && sums_[outputs_[input]].places[index] >= 0;
  }
  void add(size_t input, int64_t index, const Enclosure& term);
  // Terms that go to some of several tied elements, at most one to each, or are split among them.
  // Any way passes that keeps their total.
  void share(size_t input, std::span<const int64_t> tied, std::span<const Enclosure> terms);
  // The term goes to the greatest of these elements, or for a `sign` of -1 to the least.
  void send_to_greatest(size_t input, std::span<const int64_t> places, const Enclosure& term,
                        int sign = 1);

 private:
  struct Cell {
    Sum sum;
    int64_t index;
    Enclosure own;      // the sum of its terms, with each shared one counted at one of its elements
    Wide size = 0;      // of the terms that it may get
    int64_t count = 0;  // of those
    int32_t group;      // a cell that it shares with, which leads to the group's first
  };
  struct Sums {
    std::vector<int32_t> places;  // of each element's cell, or -1
    std::deque<Cell> cells;
    bool shares = false;

    int32_t group_of(int32_t cell);
  };

  void finish(size_t input, Sums& sums);
  void finish_group(size_t input, const std::vector<const Cell*>& cells);

  Given given_;
  Arithmetic in_dtype_;
  std::vector<DenseInput> inputs_;
  std::vector<int> outputs_;  // of each input, or -1
  std::vector<Sums> sums_;
  std::vector<bool> given_whole_;
  bool finite_operands_ = true;
  bool finite_incoming_ = true;
  bool spreads_nan_;
};

// The places of the values that may be the greatest, in order. None if one is NaN.
std::vector<int64_t> places_of_greatest(std::span<const Enclosure> values);

}  // namespace opsieve
