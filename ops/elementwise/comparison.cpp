// The comparisons, maximum and minimum.
#include <functional>

#include "ops/declarations.h"
#include "ops/elementwise/binary.h"

namespace opsieve {
namespace {

template <typename Compare>
constexpr BinaryRule comparing(decltype(BinaryRule::is_monotonic) is_monotonic,
                               decltype(BinaryRule::complex) complex = nullptr) {
  return {.compares = true,
          .integer = [](int64_t a, int64_t b,
                        const Precision&) { return std::optional<int64_t>(Compare{}(a, b)); },
          .real = [](Wide a, Wide b, const Precision&) { return Enclosure{Wide(Compare{}(a, b))}; },
          .is_monotonic = is_monotonic,
          .complex = complex};
}

template <typename Compare>
constexpr BinaryRule kOrdering = comparing<Compare>(always_monotonic);
template <typename Compare>
constexpr BinaryRule kEquality = comparing<Compare>(
    [](const Enclosure& a, const Enclosure& b) { return !(a.lo <= b.hi && b.lo <= a.hi); },
    [](WideComplex a, WideComplex b, const Precision&) {
      return ComplexBound{Wide(Compare{}(a, b))};
    });

// NaN wins, and -0 ties with 0.
template <typename Beats>
constexpr BinaryRule kWinner{
    .integer = [](int64_t a, int64_t b,
                  const Precision&) { return std::optional(Beats{}(a, b) ? a : b); },
    .real =
        [](Wide a, Wide b, const Precision&) {
          return Enclosure{.truth = std::isnan(a) || Beats{}(a, b) ? a : b, .either_zero = true};
        },
    .is_monotonic = always_monotonic,
};

Operator comparison(const char* name, const std::string& symbol, const BinaryRule& rule,
                    const char* in_words = "") {
  return binary({.name = name,
                 .summary = "a " + symbol + " b",
                 .aten = {{in_words}},
                 .symbols = {{.text = symbol, .augments = false}},
                 .hints = {.ties = true}},
                rule, Scalars::Second);
}

}  // namespace

Operators comparison_operators() {
  return {
      binary({.name = "maximum",
              .summary = "the greater of a and b",
              .hints = {.ties = true},
              .gradient = pointwise(
                  [](const Point& p) { return p.sided(p[p.by], p[1 - p.by], {0}, {1}); })},
             kWinner<std::greater<>>, Scalars::Neither),
      binary({.name = "minimum",
              .summary = "the less of a and b",
              .hints = {.ties = true},
              .gradient = pointwise(
                  [](const Point& p) { return p.sided(p[p.by], p[1 - p.by], {1}, {0}); })},
             kWinner<std::less<>>, Scalars::Neither),
      comparison("eq", "==", kEquality<std::equal_to<>>),
      comparison("ne", "!=", kEquality<std::not_equal_to<>>, "not_equal"),
      comparison("lt", "<", kOrdering<std::less<>>, "less"),
      comparison("le", "<=", kOrdering<std::less_equal<>>, "less_equal"),
      comparison("gt", ">", kOrdering<std::greater<>>, "greater"),
      comparison("ge", ">=", kOrdering<std::greater_equal<>>, "greater_equal"),
  };
}

}  // namespace opsieve
