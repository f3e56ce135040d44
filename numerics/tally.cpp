#include "numerics/tally.h"

#include <algorithm>

#include "core/contents.h"
#include "core/text.h"

namespace opsieve {
namespace {

const char* manner_of(const Number& got, const Number& truth) {
  if (std::isnan(got.re) || std::isnan(got.im)) return kNanForANumber;
  if (std::isnan(truth.re)) return "a number for nan";
  if (!got.is_finite() && truth.is_finite()) return "inf for a finite number";
  if (got.is_finite() && !truth.is_finite()) return "a finite number for inf";
  if (got.kind == Category::Float && got.re == truth.re) return "the wrong sign of zero";
  return "a wrong number";
}

}  // namespace

bool Tally::accept_inside(double got, const Enclosure& bound, DType dtype,
                          const Accuracy& accuracy) {
  if (std::isnan(got)) {
    if (!std::isnan(bound.truth) || !std::isnan(bound.lo)) return false;
    ++elements;
    return true;
  }
  const DType working = working_dtype(dtype);
  const double lo = round_to(round_to(bound.lo, working), dtype);
  const double hi = round_to(round_to(bound.hi, working), dtype);
  const double truth = round_to(bound.truth, dtype);
  if (!(lo <= got && got <= hi && lo <= truth && truth <= hi)) return false;
  if (bound.integer_valued && got != std::trunc(got)) return false;

  const double min_normal = float_limits(dtype).min_normal;
  const bool finite = std::isfinite(lo) && std::isfinite(hi);
  const bool near_zero = lo < min_normal && hi > -min_normal;
  if (accuracy.flush_subnormals && near_zero && (lo > 0 || hi < 0)) return false;
  if (accuracy.saturate && (bound.or_nan || !finite)) return false;
  if (near_zero) {
    const bool may_be_vacuous = std::abs(truth) >= min_normal && lo <= 2 * truth && 2 * truth <= hi;
    const bool sign_matters = got == 0 && !bound.either_zero && !bound.integer_valued;
    const bool one_sign =
        std::signbit(got) == std::signbit(lo) && std::signbit(got) == std::signbit(hi);
    if (may_be_vacuous || (lo == -INFINITY && hi == INFINITY) || (sign_matters && !one_sign))
      return false;
  }

  ++elements;
  if (!std::isfinite(truth) || !std::isfinite(got)) return true;
  const Wide error = std::abs(got - bound.truth);
  const Wide step = ulp(bound.truth, dtype);
  if (error > worst_ulps * step) worst_ulps = static_cast<double>(error / step);
  if (error == 0 || (got == truth && std::signbit(got) == std::signbit(truth))) return true;
  const Wide allowed = got > bound.truth ? hi - bound.truth : bound.truth - lo;
  worst_fraction = std::max(worst_fraction, static_cast<double>(error / allowed));
  return true;
}

bool Tally::accept_inside(const Number& got, const ComplexBound& bound, DType dtype) {
  const Wide size = modulus(bound.centre);
  const Wide off = modulus(wide(got) - bound.centre);
  const FloatLimits& limits = float_limits(dtype);
  const bool may_be_vacuous = size <= bound.radius && 2 * size >= limits.min_normal;
  if (!(off <= bound.radius && size + bound.radius <= limits.max) || may_be_vacuous) return false;
  ++elements;
  if (off == 0) return true;
  worst_ulps = std::max(worst_ulps, static_cast<double>(off / ulp(size, dtype)));
  if (got != Number::of_complex(round_to(bound.centre.real(), dtype),
                                round_to(bound.centre.imag(), dtype)))
    worst_fraction = std::max(worst_fraction, static_cast<double>(off / bound.radius));
  return true;
}

void Tally::judge(int output, int64_t index, const Number& got, const Accepted& accepted,
                  DType dtype) {
  const bool right = accepted.contains(got);
  if (right && accepted.vacuous(dtype)) {
    ++vacuous;
  } else {
    const double fraction = accepted.fraction_of_bound(got);
    worst_ulps = std::max(worst_ulps, accepted.ulps_off(got, dtype));
    worst_fraction =
        std::max(worst_fraction, right ? std::min(fraction, 1.0) : std::max(fraction, 1.001));
  }
  if (right) {
    ++elements;
  } else {
    reject(output, index, got, accepted, manner_of(got, accepted.truth),
           accepted.error_size(got, dtype));
  }
}

void Tally::add(const Tally& part, int output) {
  elements += part.elements;
  vacuous += part.vacuous;
  not_sampled += part.not_sampled;
  wrong += part.wrong;
  worst_ulps = std::max(worst_ulps, part.worst_ulps);
  worst_fraction = std::max(worst_fraction, part.worst_fraction);
  error = {std::max(error.relative, part.error.relative),
           std::max(error.scaled, part.error.scaled)};
  if (part.first) fingerprint += random_word(part.fingerprint, output);
  if (first || !part.first) return;
  first = part.first;
  first->output = output;
  wrong_at = part.wrong_at;
}

void Tally::reject(int output, int64_t index, const Number& got, const Accepted& accepted,
                   const char* manner, ErrorSize size) {
  ++elements;
  ++wrong;
  error = {std::max(error.relative, size.relative), std::max(error.scaled, size.scaled)};
  if (!first) {
    first = WrongElement{output, index, got, accepted, manner};
    // The sign of a NaN would only puzzle a reader.
    if (std::isnan(got.re)) first->got.re = NAN;
    if (std::isnan(got.im)) first->got.im = NAN;
  }
  if (first->index == index) wrong_outputs.insert(output);
  if (first->output == output && wrong_at.size() < kMaxListed) wrong_at.push_back(index);
  fingerprint += random_word(stable_hash(manner) + output, index);
}

}  // namespace opsieve
