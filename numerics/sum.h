// The bound of a sum or a dot product, in any order, with or without fused multiply-add.
#pragma once

#include <climits>
#include <vector>

#include "numerics/arithmetic.h"
#include "numerics/likely_error.h"

namespace opsieve {

// Below, u is the unit roundoff. m is the number of terms that are not zero, since adding zero is
// exact, or the profile's longest chain if that is less. docs/long-sums.md derives the bounds.
class Sum {
 public:
  // Given the number of terms to come, it keeps them where the probabilistic bound applies.
  explicit Sum(const Arithmetic& math, int64_t terms = 0)
      : math_(math),
        in_double_(math.dtype() != DType::Float64),
        exact_reads_(math.reads_exactly()),
        exact_factors_(exact_reads_ && !math.accuracy().tf32),
        keeps_terms_(math.accuracy().summation != nullptr ||
                     (math.accuracy().random_data && terms >= kFewestLikelyTerms &&
                      terms <= kMostLikelyTerms)) {
    if (keeps_terms_) terms_.reserve(terms);
  }

  // A term that has been computed.
  void add(const Enclosure& term);
  // An element of an input, cast to the dtype first or straight to working precision.
  void add(const Element& x) {
    const double value = x.value.re;
    if (x.range != nullptr || x.value.is_integral() || !exact_reads_ ||
        round_to(value, math_.dtype()) != value)
      return add(math_.read_cast(x));
    in_double_ ? add_double(value) : add_wide(value);
    last_bit_ = std::min(last_bit_, last_bit_of(value));
  }
  // The product of two elements of the dtype.
  void add_product(const Element& a, const Element& b) {
    products_ = true;
    const double x = a.value.re;
    const double y = b.value.re;
    if (a.range != nullptr || b.range != nullptr || !(exact_factors_ || are_exact(x, y)))
      return add_inexact_product(a.enclosure(), b.enclosure());
    if (in_double_) {
      narrow_.factors += std::abs(x) + std::abs(y);
      add_double(x * y);
    } else {
      wide_.factors += std::abs(x) + std::abs(y);
      add_wide(Wide{x} * y);
    }
    last_bit_ = std::min(last_bit_, last_bit_of(x) + last_bit_of(y));
  }
  // A scan calls this after each term, and so does a product with Accuracy::stored_totals, since
  // the range of the totals so far bounds its error.
  void note_running_total();

  // Within u·m·Σ|x|, or the probabilistic bound where that is less. It is exact if all terms are
  // multiples of 2^e and Σ|x| ≤ 2^e / u.
  Enclosure total() const { return bounded(roundings() * size(), true, likely(false)); }
  // The same for a sum that is never exact, since its terms may follow a bias.
  Enclosure inexact_total() const { return bounded(roundings() * size(), false, likely(false)); }
  // The same for a sum that a kernel may scale on the way, and that no tensor core computes.
  Enclosure rescaled_total() const;
  // scale·Σab. A kernel may scale the factors first, or each by a root of the scale, and one of
  // them may then underflow.
  Enclosure scaled_total(const Enclosure& scale) const;
  // Within mean_error() and four more roundings of Σ|x| / count.
  Enclosure mean(Wide count) const;
  // What its additions cost a mean, whether it divides first, last or at each step.
  Wide mean_error(Wide count) const;
  // The total as a scan makes it. It adds runs of neighbouring terms, and in any order only within
  // tiles of 256. No run sums to more than the range R of the running totals.
  Enclosure running_total() const;
  // The same in a working precision of 16 bits, where errors feed on errors and a run may overflow.
  // Each of the k additions is off by at most u·(R + E), so E ≤ k·u·R / (1 - k·u).
  Enclosure narrow_running_total() const;

  Wide truth() const { return wide_.all + narrow_.all + rounded_away_; }
  bool keeps_terms() const { return keeps_terms_ && math_.accuracy().summation == nullptr; }
  // How often a term may be rounded on its way into the total, as the bound counts it.
  Wide roundings() const;
  // The same for a bias that the sum starts from.
  Wide additions() const;

 private:
  template <typename Real>
  struct Totals {
    Real all = 0;
    Real positive = 0;  // of the finite terms above 0
    Real negative = 0;  // of those below, negated
    Real factors = 0;   // Σ|a| + Σ|b| over the products
  };

  // The greatest e for which it is a multiple of 2^e.
  static int last_bit_of(double value) {
    constexpr int kBeyondAll = 1 << 14;
    const auto bits = std::bit_cast<uint64_t>(value);
    const int exponent = static_cast<int>(bits >> 52 & 0x7FF);
    if (value == 0) return kBeyondAll;
    return std::max(exponent, 1) - 1075 + std::countr_zero(bits | uint64_t{1} << 52);
  }

  // A double holds the product of two float32 values exactly. What each addition rounds away is
  // kept too (Knuth's two-sum), so this is more precise than long double, and faster.
  void add_double(double term) {
    if (!std::isfinite(term)) return add_wide(term);
    count(term, term != 0);
    const double sum = narrow_.all + term;
    const double taken = sum - narrow_.all;
    rounded_away_ += (narrow_.all - (sum - taken)) + (term - taken);
    narrow_.all = sum;
    narrow_.positive += (std::abs(term) + term) / 2;
    narrow_.negative += (std::abs(term) - term) / 2;
  }
  void add_wide(Wide term);
  void count(double term, bool nonzero) {
    ++count_;
    nonzero_ += nonzero;
    if (keeps_terms_) terms_.push_back(term);
  }
  // Whether a device that flushes, saturates or cuts its operands leaves these as they are.
  bool are_exact(double x, double y) const;
  void add_inexact_product(const Enclosure& a, const Enclosure& b);

  Wide positive() const { return wide_.positive + narrow_.positive; }
  Wide negative() const { return wide_.negative + narrow_.negative; }
  Wide size() const { return positive() + negative() + below_ + above_; }
  Wide chain(int64_t terms) const { return std::min<Wide>(terms, math_.accuracy().longest_chain); }
  bool may_use_tensor_cores() const;
  // NaN where the probabilistic bound does not apply.
  LikelyError likely(bool rescaled) const;
  Wide stored_totals_error() const;
  // The error is at most u times the sum of the magnitudes of all partial sums.
  Enclosure bounded(Wide partial_sums, bool may_be_exact = true,
                    const LikelyError& likely = {NAN, NAN, NAN}) const;

  const Arithmetic& math_;
  bool in_double_;
  bool exact_reads_;
  bool exact_factors_;
  bool keeps_terms_;
  std::vector<double> terms_;
  Totals<Wide> wide_;
  Totals<double> narrow_;  // of the terms that add_double() took
  double rounded_away_ = 0;
  Wide below_ = 0;  // how far the terms' own intervals reach below their true values, in all
  Wide above_ = 0;
  Wide least_ = 0;  // of the running totals
  Wide greatest_ = 0;
  int64_t count_ = 0;
  int64_t nonzero_ = 0;
  int last_bit_ = INT_MAX;  // the least e, or INT_MIN if a term is not exact
  bool products_ = false;
  bool or_nan_ = false;
  bool unbounded_ = false;
};

}  // namespace opsieve
