#include "numerics/enclosed_product.h"

namespace opsieve {
namespace {

// A factor's elements, or the sums over a row of the product.
struct Midpoints {
  explicit Midpoints(size_t count)
      : truth(count), middle(count), radius(count), size(count), nonzero(count) {}

  Midpoints(const Arithmetic& math, std::span<const Enclosure> elements)
      : Midpoints(elements.size()) {
    for (size_t i = 0; i < elements.size(); ++i) {
      const Enclosure x = math.read_factor(elements[i]);
      truth[i] = static_cast<double>(x.truth);
      middle[i] = x.is_finite() ? static_cast<double>((x.lo + x.hi) / 2) : 0;
      radius[i] = x.is_finite() ? static_cast<double>((x.hi - x.lo) / 2) : INFINITY;
      size[i] = std::abs(middle[i]) + radius[i];
      nonzero[i] = x.magnitude() > 0 ? 1 : 0;
    }
  }

  std::vector<double> truth, middle, radius, size, nonzero;
};

}  // namespace

bool suits_enclosed_product(const Arithmetic& math, std::span<const Enclosure> factor) {
  const auto is_special = [](const Enclosure& x) { return x.is_point() && !x.is_finite(); };
  return math.dtype() == DType::Float32 && math.accuracy().stored_totals == 0 &&
         std::ranges::none_of(factor, is_special);
}

void enclosed_product(const Arithmetic& math, std::span<const Enclosure> a,
                      std::span<const Enclosure> b, int64_t rows, int64_t columns, bool truncates,
                      std::vector<Enclosure>& product) {
  const int64_t depth = std::ssize(a) / rows;
  const Midpoints x(math, a);
  const Midpoints y(math, b);
  const double unit = math.working().unit;
  for (int64_t row = 0; row < rows; ++row) {
    Midpoints sum(columns);
    for (int64_t k = 0, i = row * depth; k < depth; ++k, ++i) {
      const int64_t first = k * columns;
#pragma omp simd
      for (int64_t j = 0; j < columns; ++j) {
        sum.truth[j] += x.truth[i] * y.truth[first + j];
        sum.middle[j] += x.middle[i] * y.middle[first + j];
        sum.radius[j] +=
            std::abs(x.middle[i]) * y.radius[first + j] + x.radius[i] * y.size[first + j];
        sum.size[j] += x.size[i] * y.size[first + j];
        sum.nonzero[j] += x.nonzero[i] * y.nonzero[first + j];
      }
    }
    for (int64_t j = 0; j < columns; ++j) {
      const double steps = truncates || math.accuracy().tf32
                               ? 2 * sum.nonzero[j]
                               : std::min(static_cast<double>(depth), 2 * sum.nonzero[j]);
      const double roundings = std::min(steps, 2 * math.accuracy().longest_chain);
      // The 2^-10 is for errors of errors, and for the rounding of these sums themselves.
      const Wide reach = (1 + 0x1p-10) * (sum.radius[j] + roundings * unit * sum.size[j]) +
                         2 * sum.nonzero[j] * math.underflow();
      // Where terms cancel wholly, what remains is that rounding.
      const double truth = std::abs(sum.truth[j]) < 0x1p-46 * sum.size[j] ? 0 : sum.truth[j];
      product.push_back(
          sum.size[j] <= math.working().max
              ? Enclosure{truth, sum.middle[j] - reach, sum.middle[j] + reach, false, false, true}
              : unbounded(truth));
    }
  }
}

}  // namespace opsieve
