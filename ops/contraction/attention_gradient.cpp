// With P the probabilities and g the incoming gradient:
//   dV = Pᵀ·g,  dP = g·Vᵀ,  D = Σ P·dP,  dS = P·(dP - D),  dQ = scale·dS·K,  dK = scale·dSᵀ·Q.
#include "ops/contraction/attention_rows.h"

namespace opsieve {

constexpr int64_t kMostScores = 1 << 21;

Values Attention::logsumexps() const {
  Values all;
  const int64_t rows = query_.size() / depth_;
  for (int64_t row = 0; row < rows && rows * keys_ <= kMostScores; ++row) {
    bool may_be_nan = false;
    Wide sum = 0;
    for (const Enclosure& logit : logits_of(row, may_be_nan)) sum += std::exp(logit.truth);
    const auto log = static_cast<float>(std::log(sum));
    all.push_back(Number::of_float(std::isfinite(log) ? log : 0));
  }
  return all;
}

// A fused kernel takes them from the saved logsumexp, as exp(logit - logsumexp).
std::vector<Enclosure> Attention::recomputed_probabilities(const Backward& call,
                                                           int64_t row) const {
  bool may_be_nan = false;
  std::vector<Enclosure> logits = logits_of(row, may_be_nan);
  Wide size = 0;  // of the logsumexp, at most
  for (const Enclosure& logit : logits)
    size = logit.hi == -INFINITY ? size : std::max(size, logit.magnitude());
  size += std::log(Wide(keys_)) + 1;
  const DenseInput* saved = call.saved("logsumexp");
  if (saved == nullptr) logits = probabilities_of(std::move(logits), may_be_nan);
  for (Enclosure& p : logits) {
    if (saved != nullptr) p = math_.stored(math_.exp(math_.sub(p, math_.read((*saved)[row]))));
    // No forward pass saves a logsumexp that is so far below a logit.
    if (saved != nullptr && p.hi > 64) p = unbounded(p.truth);
    if (p.hi != 0 && p.is_finite())
      p = math_.widened(p, p.hi, 4 * size + 4 * math_.accuracy().function_ulps);
    p.or_nan |= may_be_nan;
  }
  return logits;
}

// A fused kernel takes D as Σ g·out, from the stored result. That has the error of rounding each
// probability and the result, on terms of the size P·|g|·|V|.
std::vector<Enclosure> Attention::score_gradients(
    const Backward& call, int64_t row, const std::vector<Enclosure>& probabilities) const {
  const DenseInput& grad = call.incoming();
  const DenseInput* out = call.saved("output");
  std::vector<Enclosure> gradients(keys_);
  Sum mean(math_);
  Wide size = 0;
  for (int64_t key = 0; key < keys_; ++key) {
    Sum sum(math_);
    for (int64_t column = 0; column < width_; ++column) {
      const Element value = value_[(first_key_of(row) + key) * width_ + column];
      sum.add_product(grad[row * width_ + column], value);
      size +=
          probabilities[key].hi * std::abs(grad[row * width_ + column].value.re * value.value.re);
    }
    gradients[key] = sum.total();
    if (out == nullptr) mean.add(math_.mul(probabilities[key], gradients[key]));
  }
  for (int64_t column = 0; out != nullptr && column < width_; ++column)
    mean.add_product(grad[row * width_ + column], (*out)[row * width_ + column]);
  const Enclosure centre =
      out != nullptr
          ? mean.total()
          : call.steps.widened(math_.widened(mean.total(), size, keys_ + width_), size, 1);
  for (int64_t key = 0; key < keys_; ++key) {
    const Enclosure& p = probabilities[key];
    const Wide terms = p.hi * (gradients[key].magnitude() + centre.magnitude());
    gradients[key] =
        math_.stored(math_.widened(math_.mul(p, math_.sub(gradients[key], centre)), terms, 2));
  }
  return gradients;
}

void Attention::differentiate(Backward& call) const {
  const int64_t rows = query_.size() / depth_;
  for (const size_t input : {0, 1, 2, 3})
    call.accumulate(input, Adding::InWorkingPrecision,
                    8 * (input == 0 ? keys_ : queries_ * group_size_));
  if (rows * keys_ > kMostScores) return call.sample_nothing();
  // The gradients of the heads that share a key may each be stored before they are added.
  const auto term = [&](const Enclosure& a, const Enclosure& b, bool shared) {
    const Enclosure product = math_.mul(math_.read_factor(a), math_.read_factor(b));
    return shared && group_size_ > 1 ? call.steps.widened(product, 1) : product;
  };
  Shape scores = call.forward.shape();
  scores.back() = keys_;
  const Shape mask = call.c.has(3) ? call.c.tensor(3)->shape : Shape{};
  Cursor in_mask(scores, broadcast_strides(mask, contiguous_strides(mask), rank_of(scores)));
  for (int64_t row = 0; row < rows; ++row) {
    const std::vector<Enclosure> probabilities = recomputed_probabilities(call, row);
    const std::vector<Enclosure> gradients = score_gradients(call, row, probabilities);
    for (int64_t key = 0; key < keys_; ++key, in_mask.next()) {
      const int64_t own = first_key_of(row) + key;
      const Enclosure scaled = math_.widened(math_.stored(math_.mul(gradients[key], scale_)), 4);
      call.add(3, in_mask.offset(), gradients[key]);
      for (int64_t i = 0; i < depth_; ++i) {
        if (call.wants(0, row * depth_ + i))
          call.add(0, row * depth_ + i, term(scaled, key_[own * depth_ + i].enclosure(), false));
        if (call.wants(1, own * depth_ + i))
          call.add(1, own * depth_ + i, term(scaled, query_[row * depth_ + i].enclosure(), true));
      }
      for (int64_t i = 0; i < width_; ++i) {
        if (call.wants(2, own * width_ + i))
          call.add(2, own * width_ + i,
                   term(probabilities[key], call.grad(row * width_ + i), true));
      }
    }
  }
}

}  // namespace opsieve
