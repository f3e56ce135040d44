// Tensors whose values are known only within bounds, which references take and give.
#pragma once

#include <vector>

#include "core/staging.h"
#include "numerics/enclosure.h"

namespace opsieve {

// Booleans count as 0 and 1. There are no complex enclosures, so a complex one is unbounded.
struct EnclosedTensor {
  DType dtype = DType::Float32;
  Shape shape;
  std::vector<Enclosure> elements;  // row-major
};

// One element of an input. Nearly all are exact, and those carry no enclosure, to stay cheap.
struct Element {
  Number value;                      // with a range, this is its true value, cast to the dtype
  const Enclosure* range = nullptr;  // null if the element is exactly `value`

  // Of the real part.
  Enclosure enclosure() const { return range != nullptr ? *range : Enclosure{value.wide()}; }
};

// The element that is stored as `value` and lies in `ranges[index]`. `ranges` may be null.
inline Element element_of(const Number& value, const Enclosure* ranges, int64_t index) {
  if (ranges == nullptr) return {value};
  const Enclosure& range = ranges[index];
  const bool exact = range.is_point() && (range.lo == value.wide() || std::isnan(range.lo));
  return {value, exact ? nullptr : &range};
}

// An input to read by strides. If it has ranges, they lie at the same offsets as its values.
struct InputView : View {
  const Enclosure* ranges = nullptr;

  Element at_offset(int64_t offset) const {
    return element_of(load(dtype, address(offset)), ranges, offset);
  }
  // The same for a float dtype, and quicker.
  Element float_at(int64_t offset) const {
    return element_of(Number::of_float(load_float(dtype, address(offset))), ranges, offset);
  }
  // By row-major index.
  Element at(int64_t index) const { return at_offset(offset_of(index, shape, strides)); }
  InputView broadcast_to(const Shape& whole) const { return {View::broadcast_to(whole), ranges}; }
};

// A real input copied to row-major order, for a formula that reads its elements many times.
class DenseInput {
 public:
  DenseInput() = default;
  // A view with ranges must be contiguous.
  explicit DenseInput(const InputView& view) : values_(view.numel()), ranges_(view.ranges) {
    const bool floats = category(view.dtype) == Category::Float;
    Cursor cursor(view.shape, view.strides);
    for (double& value : values_) {
      const std::byte* element = view.address(cursor.offset());
      value = floats ? load_float(view.dtype, element) : load(view.dtype, element).real();
      cursor.next();
    }
  }

  bool empty() const { return values_.empty(); }
  int64_t size() const { return std::ssize(values_); }
  bool all_finite(int64_t first, int64_t count) const {
    return std::all_of(&values_[first], &values_[first] + count,
                       [](double value) { return std::isfinite(value); });
  }
  Element operator[](int64_t index) const {
    return element_of(Number::of_float(values_[index]), ranges_, index);
  }

 private:
  std::vector<double> values_;
  const Enclosure* ranges_ = nullptr;
};

}  // namespace opsieve
