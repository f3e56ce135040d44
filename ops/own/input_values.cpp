#include "ops/own/input_values.h"

#include <numeric>
#include <set>

#include "ops/geometry/lengths.h"
#include "ops/geometry/reshape.h"

namespace opsieve {
namespace {

using Are = InputValues::Are;

// The part of the declared range that the dtype holds.
std::pair<double, double> range_in(const InputValues& values, DType dtype) {
  const bool whole = is_integral(dtype);
  const double most =
      whole ? static_cast<double>(integer_limits(dtype).max) : float_limits(dtype).max;
  const double least = whole                   ? static_cast<double>(integer_limits(dtype).min)
                       : info(dtype).is_signed ? -most
                                               : 0;
  return {std::clamp(values.low, least, most), std::clamp(values.high, least, most)};
}

// An end of the range counts as the dtype has rounded it.
auto number_test(const InputValues& values, DType dtype) {
  const auto [low, high] = range_in(values, dtype);
  return [&values, low = cast(Number::of_float(low), dtype).real(),
          high = cast(Number::of_float(high), dtype).real()](const Number& value) {
    const double x = value.real();
    const auto is_same = [&](double own) { return own == x || (std::isnan(own) && std::isnan(x)); };
    return (x >= low && x <= high) || std::ranges::any_of(values.special, is_same);
  };
}

bool has_allowed_numbers(const InputValues& values, const Tensor& tensor) {
  const auto* random = std::get_if<Random>(&tensor.contents.base);
  bool allowed =
      random == nullptr || (random->low >= values.low && random->high <= values.high &&
                            (random->density == 1 || (values.low <= 0 && values.high >= 0)));
  Contents::each_number(tensor.contents, [&, test = number_test(values, tensor.dtype)](
                                             const Number& x) { allowed = allowed && test(x); });
  return allowed;
}

Shape integers_in(const Tensor& tensor) {
  Shape integers;
  for (const Number& value : tensor.values()) integers.push_back(value.integer);
  return integers;
}

void set_integers(Tensor& tensor, const Shape& integers) {
  Values values;
  for (const int64_t integer : integers)
    values.push_back(cast(Number::of_int(integer), tensor.dtype));
  tensor.contents = {std::move(values)};
}

void repair_indices(const InputValues& values, Shape& indices, int64_t limit) {
  std::set<int64_t> taken;
  int64_t free = 0;
  for (int64_t& index : indices) {
    if (index == values.ignored) continue;
    index = limit > 0 ? (index % limit + limit) % limit : -1;
    if (!values.distinct) continue;
    while (taken.contains(free)) ++free;
    if (taken.contains(index)) index = free;
    taken.insert(index);
  }
}

void repair_offsets(Shape& offsets, int64_t least_step, int64_t total) {
  for (int64_t i = 0, last = std::ssize(offsets) - 1; i <= last; ++i) {
    const int64_t most = i == 0 ? 0 : total - (last - i) * least_step;
    offsets[i] = i == 0 || i == last
                     ? most
                     : std::min(std::max(offsets[i], offsets[i - 1] + least_step), most);
  }
}

Shape repaired_integers(const InputValues& values, Shape integers, int64_t limit) {
  const auto least = static_cast<int64_t>(values.low);
  if (values.are == Are::Indices) repair_indices(values, integers, limit);
  if (values.are == Are::Offsets) repair_offsets(integers, least, limit);
  if (values.are != Are::Lengths) return integers;
  for (int64_t& length : integers) length = std::min(std::max(length, least), limit);
  return integers;
}

// Anywhere, often at an end, or all the same.
Shape draw_integers_in(Draw& draw, int64_t count, int64_t low, int64_t high) {
  const auto at_ends = draw.pick<double>({0, 0, 20, 60});
  Shape integers(count);
  for (int64_t& integer : integers) {
    integer = draw.percent(at_ends) ? draw.pick({low, high, high})
              : draw.percent(70)    ? draw.between(low, high)
                                    : std::max(low, draw_length(draw, high));
    integer = std::min(integer, high);
  }
  if (count > 0 && draw.percent(8)) std::ranges::fill(integers, integers[0]);
  return integers;
}

Shape draw_indices(Draw& draw, const InputValues& values, int64_t count, int64_t limit) {
  Shape indices(values.distinct ? limit : 0);
  std::iota(indices.begin(), indices.end(), 0);
  if (draw.percent(90)) draw.shuffle(indices);
  indices.resize(count);
  if (!values.distinct) indices = draw_integers_in(draw, count, 0, std::max<int64_t>(limit - 1, 0));
  const auto ignoring = values.ignored ? draw.pick<double>({0, 0, 0, 10, 10, 30, 50, 100}) : 0;
  for (int64_t& index : indices) index = draw.percent(ignoring) ? *values.ignored : index;
  return indices;
}

// At a few places, at many, or from some column of each row on, as a mask has them.
void draw_special_values(Draw& draw, const std::vector<double>& special, Tensor& tensor) {
  constexpr int64_t kMostMasked = 1 << 14;
  const int64_t count = tensor.numel();
  const Number value = cast(Number::of_float(draw.pick(special)), tensor.dtype);
  const auto put = [&](int64_t place) {
    auto* listed = std::get_if<Values>(&tensor.contents.base);
    (listed != nullptr ? (*listed)[place] : tensor.contents.set[place]) = value;
  };
  if (count > kMostMasked || tensor.rank() == 0 || draw.percent(40)) {
    for (int64_t i = draw.between(1, 3); i > 0; --i) put(draw_corner(draw, tensor.shape));
    return;
  }
  tensor.contents = {tensor.values()};
  const int64_t width = tensor.shape.back();
  const int side = draw.pick({-1, 0, 1});
  for (int64_t row = 0; row < count; row += width) {
    const int64_t edge = draw.between(0, width - 1);
    for (int64_t column = 0; column < width; ++column) {
      if (side == 0 ? draw.percent(30) : (column - edge) * side > 0) put(row + column);
    }
  }
}

}  // namespace

bool InputValues::allows(const Tensor& tensor, int64_t limit) const {
  // Whatever values it lists, elements that share a place are equal.
  if ((distinct || are == Are::Offsets) && overlaps_itself(tensor)) return false;
  if (are == Are::Numbers) return has_allowed_numbers(*this, tensor);
  const Shape integers = integers_in(tensor);
  const auto is_stray = [&](int64_t x) { return x != ignored && (x < 0 || x > limit); };
  return std::ranges::none_of(integers, is_stray) &&
         repaired_integers(*this, integers, limit) == integers;
}

void InputValues::repair(Tensor& tensor, int64_t limit) const {
  if (allows(tensor, limit)) return;
  if (are != Are::Numbers)
    return set_integers(tensor, repaired_integers(*this, integers_in(tensor), limit));
  const auto [least, most] = range_in(*this, tensor.dtype);
  fold_into_range(tensor, least, most, number_test(*this, tensor.dtype));
}

void InputValues::draw(Draw& draw, Tensor& tensor, int64_t limit) const {
  const int64_t count = tensor.numel();
  if (count == 0 || (are == Are::Numbers && special.empty())) return;
  Draw bulk = draw.bulk();
  if (are == Are::Numbers) {
    if (bulk.percent(50)) draw_special_values(bulk, special, tensor);
    return;
  }
  Shape integers =
      are == Are::Indices
          ? draw_indices(bulk, *this, count, limit)
          : draw_integers_in(bulk, count, std::min<int64_t>(static_cast<int64_t>(low), limit),
                             limit);
  if (are == Are::Offsets) std::sort(integers.begin() + 1, integers.end() - (count > 1 ? 1 : 0));
  set_integers(tensor, repaired_integers(*this, integers, limit));
}

}  // namespace opsieve
