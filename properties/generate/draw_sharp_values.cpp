// A worst-case bound grows with the number of terms. These kinds of data keep it narrow, and they
// are drawn for all the operands of a call together. docs/long-sums.md says what each shows.
#include "ops/geometry/reshape.h"
#include "properties/generate/draw_values.h"

namespace opsieve {
namespace {

enum class Sharpness : uint8_t {
  FewTerms,       // one operand is nearly all zeros, and the other values use every digit
  SmallIntegers,  // times one power of two, so that every order of summation is exact
  Dominant,       // a few values of one operand are far above the rest
  LargeMean,      // of the first operand, with a small spread
  Ordinary,       // of about the size that a model's are
  None,           // each operand keeps the values that it has
};

Random ordinary_values(Draw& draw) {
  const auto high = draw.pick<double>({0.125, 0.5, 1, 1, 1, 2, 4, 8});
  return {draw.percent(60) ? -high : 0, high, draw.bits() % 1000};
}

// Sums of positive ones outgrow a 16-bit accumulator. The step keeps them inside float16's range.
Random small_integers(Draw& draw, DType dtype) {
  const double step =
      std::exp2(dtype == DType::Float16 ? draw.between(-6, -2) : draw.between(-3, 0));
  const double high = step * draw.pick({1, 2, 3, 7, 15, 127});
  return {
      .low = draw.percent(50) ? -high : 0, .high = high, .seed = draw.bits() % 1000, .step = step};
}

// A few for each line along one of the longer dimensions.
double draw_density(Draw& draw, const Shape& shape) {
  const int64_t length = std::max(draw.pick(shape), draw.pick(shape));
  return std::exp2(-std::max<double>(std::ilogb(length) - draw.between(0, 2), 1));
}

// At the ends of the first and the last row, and at the corners of tiles.
void put_at_corners(Draw& draw, Tensor& tensor, double low, double high) {
  const int64_t count = tensor.numel();
  const int64_t row = tensor.shape.back();
  for (int64_t i = draw.between(1, 6); i > 0; --i) {
    const int64_t column = draw_corner(draw, {row});
    const auto place = draw.pick<int64_t>(
        {0, row - 1, count - 1, column, count - row + column, draw_corner(draw, tensor.shape)});
    tensor.contents.set[place] = cast(Number::of_float(draw.uniform(low, high)), tensor.dtype);
  }
}

void draw_one(Draw& draw, Sharpness kind, bool is_special, Tensor& tensor) {
  using enum Sharpness;
  Random random =
      kind == SmallIntegers ? small_integers(draw, tensor.dtype) : ordinary_values(draw);
  const double far = draw.pick({12, 30, 100, 400});
  if (is_special && kind == FewTerms) random.density = draw_density(draw, tensor.shape);
  if (is_special && kind == Dominant && draw.percent(40)) {
    random = {.low = far / 2, .high = far, .seed = random.seed};
    random.density = draw_density(draw, tensor.shape);
  }
  if (is_special && kind == LargeMean) {
    const double mean = std::exp2(draw.uniform(3, float_limits(tensor.dtype).digits * 0.6));
    random.low += std::round(mean);
    random.high += std::round(mean);
  }
  tensor.contents = make_tensor(tensor.dtype, tensor.shape, {random}).contents;
  if (is_special && kind == FewTerms) put_at_corners(draw, tensor, random.low, random.high);
  if (is_special && kind == Dominant) put_at_corners(draw, tensor, far / 2, far);
}

}  // namespace

void draw_sharp_values(Draw& draw, Case& c) {
  using enum Sharpness;
  const Family family = find_operator(c.op).family;
  const bool multiplies = family == Family::Contraction;
  const bool sums = multiplies || family == Family::Reduction || family == Family::Normalization ||
                    family == Family::Own;
  const auto kind = draw.weighted<Sharpness>({{20, FewTerms},
                                              {20, SmallIntegers},
                                              {12, Dominant},
                                              {multiplies ? 2 : 12, LargeMean},
                                              {26, Ordinary},
                                              {sums ? 15 : 90, None}});
  std::vector<size_t> inputs;
  for (size_t i = 0; kind != None && i < c.inputs.size(); ++i) {
    const Tensor* t = c.tensor(i);
    if (is_data(c, i) && category(t->dtype) == Category::Float && t->rank() > 0 && t->numel() > 0)
      inputs.push_back(i);
  }
  if (inputs.empty()) return;
  const size_t special = multiplies || family == Family::Own ? draw.pick(inputs) : inputs.front();
  for (const size_t i : inputs) {
    Tensor& tensor = *c.tensor(i);
    draw_one(draw, kind, i == special, tensor);
    if (slot_of(c, i).nonnegative) fold_into_range(tensor, 0, float_limits(tensor.dtype).max);
  }
}

}  // namespace opsieve
