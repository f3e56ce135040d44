#pragma once

#include <cstdint>
#include <functional>
#include <span>

namespace opsieve {

// How much of a large result is judged, and which part.
struct Sampling {
  double terms = 0;  // 0 leaves it to the call
  uint64_t seed = 0;
  int64_t fewest = 4;  // elements or rows, however many terms each takes
};

// A way to add up terms, in place of the right one.
using Summation = std::function<long double(std::span<const double>)>;

// How accurate one call must be: a profile, as it applies to one operator and dtype.
struct Accuracy {
  double ulps = 0;
  double scalar_division_ulps = 0;
  double function_ulps = 0;           // exp, log, sin, pow and the like
  bool flush_subnormals = false;      // operands and results may become zero
  bool approximate_division = false;  // floor and trunc may start from an approximate quotient
  bool saturate = false;              // infinity may become the greatest value, and NaN zero
  bool scan_in_dtype = false;         // cumsum may keep its totals in 16 bits
  bool exp_by_exp2 = false;           // exp(x) may be exp2(x·log2 e), with that product rounded
  bool tf32 = false;                  // a product's operands may be cut to 11 significant bits
  bool allow_bias = false;            // rounding may lean one way, inside its bound
  double longest_chain = 0x1p20;      // the most additions that one term of a sum goes through
  bool overflow_to_nan = false;       // float8_e4m3fn may overflow to NaN, and not saturate
  bool short_accumulator = false;     // sums of 8-bit floats' products may keep only 14 bits
  // Not from the profile, but from the option `precision`: with tf32, the operands may be cut to
  // bfloat16; and how often a product's running total may be stored in its 16-bit dtype.
  bool bf16_factors = false;
  double stored_totals = 0;
  // Nor this: the values were not chosen one by one, so probabilistic bounds apply.
  bool random_data = false;
  // Nor this: the case is one of many that were generated, so a smaller sample of it will do.
  bool searching = false;
  // Nor this: the framework is not PyTorch, so what that documents for kinks and ties does not
  // bind.
  bool any_subgradient = false;
  // Nor this: a fused kernel may subtract a rounded logsumexp from the logits of a softmax.
  bool by_logsumexp = false;
  Sampling sampling;
  // For diagnosis/, which asks what a wrong kernel would give: one that rounds each step to the
  // dtype, or that adds in this way.
  bool narrow_steps = false;
  const Summation* summation = nullptr;

  // From one value that a cut operand may have to the next, relative to the power of two below.
  double factor_spacing() const { return bf16_factors ? 0x1p-7 : 0x1p-10; }
};

}  // namespace opsieve
