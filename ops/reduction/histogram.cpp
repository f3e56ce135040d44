// histc.
#include <algorithm>

#include "core/value_class.h"
#include "ops/answers.h"
#include "ops/declarations.h"
#include "ops/planning.h"

namespace opsieve {
namespace {

Plan plan_histc(const Case& c) {
  const double min = number_of(c, "min").real();
  const double max = number_of(c, "max").real();
  const int64_t bins = number_of(c, "bins").integer;
  if (bins < 1) return {.invalid = "there are no bins"};
  if (min == max && min != 0) return {.meaningless = "min and max are equal, and not 0"};
  if (!(min <= max) || !std::isfinite(max - min))
    return {.invalid = "min to max is no finite range"};
  const ValueClasses values(c);
  const bool no_range =
      min == max && (values.has(ValueClass::Nan) || values.has(ValueClass::Infinity));
  const DType dtype = c.tensor(0)->dtype;
  const bool fits = converts(number_of(c, "min"), dtype) && converts(number_of(c, "max"), dtype);
  return returning(c, dtype, {bins}, {.unspecified = no_range || !fits});
}

// With min and max 0 the range is that of the data, and around constant data it is 2 wide.
std::pair<Enclosure, Enclosure> range_of(const Context& context, const DenseInput& data) {
  const Arithmetic& math = context.math;
  const double min = number_of(context.c, "min").real();
  const double max = number_of(context.c, "max").real();
  if (min < max) return {math.scalar(min), math.scalar(max)};
  Wide least = data.empty() ? 0 : data[0].value.re;
  Wide greatest = least;
  for (int64_t i = 0; i < data.size(); ++i) {
    least = std::min<Wide>(least, data[i].value.re);
    greatest = std::max<Wide>(greatest, data[i].value.re);
  }
  if (least < greatest) return {math.read(Enclosure{least}), math.read(Enclosure{greatest})};
  return {math.scalar(least - 1), math.scalar(least + 1)};
}

// An element within rounding of an edge may be counted on either side.
void histc(const Context& context, Answers& answers) {
  const Arithmetic& math = context.math;
  const DenseInput data = dense_input(context, 0);
  const int64_t bins = context.shape()[0];
  if (math.has_ranges() &&
      number_of(context.c, "min").real() == number_of(context.c, "max").real()) {
    for (int64_t bin = 0; bin < bins; ++bin) answers.any(bin);
    return;
  }
  const auto [low, high] = range_of(context, data);
  const Enclosure width = math.sub(high, low);
  const auto bin_of = [&](Wide position) -> int64_t {
    if (!(position > 0)) return 0;
    if (position >= bins - 1) return bins - 1;
    const auto near =
        static_cast<int64_t>(static_cast<double>(position));  // far quicker than a cast
    return near - (near > position ? 1 : 0);
  };
  std::vector<Enclosure> counts(bins, {.integer_valued = true});
  Shape may_start(bins + 1);  // how many more elements may be in a bin than in the one before
  for (int64_t i = 0; i < data.size(); ++i) {
    const Enclosure read = math.read(data[i]);
    if (!(read.hi >= low.lo && read.lo <= high.hi)) continue;
    // The edges themselves are computed, and rounded at the size of the range's ends.
    const Enclosure moved = math.widened(read, std::max(low.magnitude(), high.magnitude()), 4);
    const Enclosure position = math.div(math.mul(math.sub(moved, low), {Wide(bins)}), width);
    const int64_t first = bin_of(position.lo);
    const int64_t last = bin_of(position.hi);
    counts[bin_of(position.truth)].truth += read.truth >= low.truth && read.truth <= high.truth;
    counts[first].lo += first == last && read.lo >= low.hi && read.hi <= high.lo;
    ++may_start[first];
    --may_start[last + 1];
  }
  for (int64_t bin = 0, may = 0; bin < bins; ++bin) {
    counts[bin].hi = may += may_start[bin];
    answers.real(bin, counts[bin]);
  }
}

}  // namespace

Operators histogram_operators() {
  return {reduction({
      .name = "histc",
      .summary = "how many values fall in each of equal bins",
      .geometry = {.result_axes = "."},
      .params = {size_param("bins", Number::of_int(100), 4096),
                 real_param("min", {0, -1, -12, 0.1, -1000}),
                 real_param("max", {0, 1, 12, 9.9, 1000})},
      .dtypes = float_dtypes(),
      .plan = plan_histc,
      .reference = by_formula(histc),
  })};
}

}  // namespace opsieve
