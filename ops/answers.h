// A reference written as a formula: a plain function that reads a call's inputs and says what each
// element of its results may be, in any order. The same formula judges a device's results, shows
// one element's bound, and gives enclosures for a next operator to read.
#pragma once

#include "numerics/total.h"
#include "ops/operator.h"

namespace opsieve {

// An element of a norm or a softmax takes as long to judge as so many terms of a sum.
inline constexpr int64_t kTermsOfAFormula = 100;

// For Operator::largest, where a formula holds enclosures of whole tensors or judges every element.
inline constexpr int64_t kLargestEnclosed = 1 << 19;

// Where a formula puts its answers. `index` is row-major, and `output` numbers the results.
class Answers {
 public:
  // Judges a device's results by each answer.
  Answers(const Context& context, const std::vector<Result>& results, Tally& tally);
  // Keeps the answer for one element, which kept() then gives.
  Answers(const Context& context, int output, int64_t index);
  // Writes each answer as an enclosure.
  Answers(const Context& context, std::vector<EnclosedTensor>& enclosed);

  void real(int64_t index, const Enclosure& bound, int output = 0);
  // A sum of any dtype.
  void total(int64_t index, const Total& total, const Total::Bound& bound, int output = 0);
  // An element that is only cast to the result's dtype.
  void copy(int64_t index, const Element& element, int output = 0);
  // The same for an input's element at an offset, and quicker.
  void copy(int64_t index, const InputView& input, int64_t offset, int output = 0);
  void integer(int64_t index, int64_t value, int output = 0) {
    copy(index, {Number::of_int(value)}, output);
  }
  // Any value passes.
  void any(int64_t index, int output = 0);
  // For any other answer, such as one of several: fill in what begin() returns, then call end().
  Accepted& begin();
  void end(int64_t index, int output = 0);
  // The device's value, if one is being judged: for elements whose answers depend on each other.
  std::optional<Number> got(int64_t index, int output = 0) const;

  // Whether accept_quickly() can succeed: a real result of the common dtype is being judged.
  bool accepts_quickly(int output = 0) const {
    return results_ != nullptr && category(context_.plan.common) == Category::Float &&
           (*results_)[output].dtype == context_.plan.common;
  }
  // Passes the element if the device's value is inside the bound, which may come from
  // Arithmetic::quick(). If this returns false, the element still needs its answer.
  bool accept_quickly(int64_t index, const Enclosure& bound, int output = 0);

  // The elements of the first result to answer, if each takes so many terms: all of them, or of a
  // costly call a sample. Those that get no answer are counted as not sampled.
  // `suspect` can look at the device's whole result, and add an element to a sample.
  using Suspect = std::function<int64_t(const Result&)>;
  std::vector<int64_t> elements(int64_t terms, const Suspect& suspect = nullptr);
  // The same for a formula that answers a row at a time. `shape` has one element for each row.
  std::vector<int64_t> rows(const Shape& shape, int64_t terms);
  // The index of the one answer that is kept, if only one is.
  std::optional<int64_t> wanted() const {
    return wanted_ ? std::optional(wanted_->second) : std::nullopt;
  }
  int wanted_output() const { return wanted_ ? wanted_->first : 0; }
  bool is_sampled() const { return sampled_; }
  void leave_unanswered() { sampled_ = true; }

  // Offers an element of the first result to the test of bias. See numerics/bias.h.
  void note_rounding(int64_t index, Wide truth);

  const Accepted& kept() const { return kept_; }

 private:
  std::vector<int64_t> sample(const Shape& shape, int64_t terms, bool screened);
  bool skips(int64_t index, int output) const {
    return wanted_ && wanted_ != std::pair(output, index);
  }
  DType dtype_of(int output) const;
  const std::byte* address_of(int64_t index, int output) const;

  const Context& context_;
  const std::vector<Result>* results_ = nullptr;
  Tally* tally_ = nullptr;
  std::vector<EnclosedTensor>* enclosed_ = nullptr;
  std::optional<std::pair<int, int64_t>> wanted_;
  bool sampled_ = false;
  Accepted accepted_;  // reused, since a case can have millions of elements
  Accepted kept_;
};

using Formula = std::function<void(const Context& context, Answers& answers)>;

// For Operator::reference.
std::function<std::unique_ptr<Reference>(const Context&)> by_formula(Formula formula);

// Empty if the input is left out.
DenseInput dense_input(const Context& context, size_t input);

// Walks an input or a Python number in row-major order, as if it had been broadcast to a shape.
class BroadcastReader {
 public:
  BroadcastReader(const Context& context, size_t input, const Shape& shape);

  Element next() {
    const int64_t offset = cursor_.offset();
    cursor_.next();
    return view_.data != nullptr ? view_.at_offset(offset) : Element{scalar_};
  }
  void skip() { cursor_.next(); }
  // Answers with a copy of the next one.
  void copy_next(int64_t index, Answers& answers) {
    if (view_.data == nullptr) return answers.copy(index, next());
    answers.copy(index, view_, cursor_.offset());
    skip();
  }

 private:
  InputView view_;
  Number scalar_;
  Cursor cursor_;
};

}  // namespace opsieve
