// With P the probabilities and g the incoming gradient:
//   dV = Pᵀ·g,  dP = g·Vᵀ,  D = Σ P·dP,  dS = P·(dP - D),  dQ = scale·dS·K,  dK = scale·dSᵀ·Q.
#include "ops/contraction/attention_rows.h"
#include "ops/sample.h"

namespace opsieve {

constexpr int64_t kMostScores = 1 << 21;
// What a masked pair adds if the incoming gradient is not finite: a kernel may skip the pair.
constexpr Enclosure kZeroOrNan{.or_nan = true};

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

// A fused kernel takes a probability from the saved logsumexp, as exp(logit - logsumexp).
Enclosure Attention::recomputed(const Backward& call, int64_t row, const Enclosure& logit) const {
  const Enclosure logsumexp = math_.read((*call.saved("logsumexp"))[row]);
  const Enclosure p = math_.stored(math_.exp(math_.sub(logit, logsumexp)));
  // No forward pass saves a logsumexp that is so far below a logit.
  return p.hi > 64 ? unbounded(p.truth) : p;
}

// `size` bounds the logit and the logsumexp, each of which may be scaled and rounded.
Enclosure Attention::with_rounded_logit(const Enclosure& probability, Wide size) const {
  if (probability.hi == 0 || !probability.is_finite()) return probability;
  return math_.widened(probability, probability.hi, 4 * size + 4 * math_.accuracy().function_ulps);
}

// dP
Enclosure Attention::dot_with_value(const DenseInput& grad, int64_t row, int64_t key) const {
  Sum sum(math_);
  for (int64_t column = 0; column < width_; ++column)
    sum.add_product(grad[row * width_ + column],
                    value_[(first_key_of(row) + key) * width_ + column]);
  return sum.total();
}

// D
Enclosure Attention::saved_centre(const Backward& call, int64_t row) const {
  const DenseInput& out = *call.saved("output");
  Sum sum(math_);
  for (int64_t i = row * width_; i < (row + 1) * width_; ++i)
    sum.add_product(call.incoming()[i], out[i]);
  return sum.total();
}

// dS
Enclosure Attention::score_gradient(const Enclosure& probability, const Enclosure& by_probability,
                                    const Enclosure& centre) const {
  if (probability.hi == 0 && !(by_probability.is_finite() && centre.is_finite())) return kZeroOrNan;
  const Wide terms = probability.hi * (by_probability.magnitude() + centre.magnitude());
  return math_.stored(
      math_.widened(math_.mul(probability, math_.sub(by_probability, centre)), terms, 2));
}

Enclosure Attention::scaled(const Enclosure& gradient) const {
  return math_.widened(math_.stored(math_.mul(gradient, scale_)), 4);
}

// The gradients of the heads that share a key may each be stored before they are added.
Enclosure Attention::term(const Backward& call, const Enclosure& a, const Enclosure& b,
                          bool shared) const {
  if (a.magnitude() == 0 && !b.is_finite()) return kZeroOrNan;
  const Enclosure product = math_.mul(math_.read_factor(a), math_.read_factor(b));
  return shared && group_size_ > 1 ? call.steps.widened(product, 1) : product;
}

std::vector<Enclosure> Attention::recomputed_probabilities(const Backward& call,
                                                           int64_t row) const {
  bool may_be_nan = false;
  std::vector<Enclosure> logits = logits_of(row, may_be_nan);
  Wide size = 0;  // of the logsumexp, at most
  for (const Enclosure& logit : logits)
    size = logit.hi == -INFINITY ? size : std::max(size, logit.magnitude());
  size += std::log(Wide(keys_)) + 1;
  const bool is_saved = call.saved("logsumexp") != nullptr;
  if (!is_saved) logits = probabilities_of(std::move(logits), may_be_nan);
  for (Enclosure& p : logits) {
    p = with_rounded_logit(is_saved ? recomputed(call, row, p) : p, size);
    p.or_nan |= may_be_nan;
  }
  return logits;
}

// A fused kernel takes D as Σ g·out, from the stored result. That has the error of rounding each
// probability and the result, on terms of the size P·|g|·|V|.
std::vector<Enclosure> Attention::score_gradients(
    const Backward& call, int64_t row, const std::vector<Enclosure>& probabilities) const {
  const DenseInput& grad = call.incoming();
  const bool is_saved = call.saved("output") != nullptr;
  std::vector<Enclosure> gradients(keys_);
  Sum mean(math_);
  Wide size = 0;
  for (int64_t key = 0; key < keys_; ++key) {
    gradients[key] = dot_with_value(grad, row, key);
    if (is_saved) continue;
    mean.add(math_.mul(probabilities[key], gradients[key]));
    for (int64_t column = 0; column < width_; ++column) {
      const Element value = value_[(first_key_of(row) + key) * width_ + column];
      size +=
          probabilities[key].hi * std::abs(grad[row * width_ + column].value.re * value.value.re);
    }
  }
  const Enclosure centre =
      is_saved ? saved_centre(call, row)
               : call.steps.widened(math_.widened(mean.total(), size, keys_ + width_), size, 1);
  for (int64_t key = 0; key < keys_; ++key)
    gradients[key] = score_gradient(probabilities[key], gradients[key], centre);
  return gradients;
}

// From what was saved, it needs no other key of the row.
Attention::Pair Attention::saved_pair(const Backward& call, int64_t row, int64_t key) const {
  const Element mask = mask_at(row, key);
  if (mask.value.re == -INFINITY) return {};
  const Enclosure logit = math_.add(score(row, first_key_of(row) + key), math_.read(mask));
  const Wide logsumexp = std::abs((*call.saved("logsumexp"))[row].value.re);
  const Enclosure p =
      with_rounded_logit(recomputed(call, row, logit),
                         std::max(logit.magnitude(), logsumexp) + std::log(Wide(keys_)) + 1);
  return {p, score_gradient(p, dot_with_value(call.incoming(), row, key), saved_centre(call, row))};
}

void Attention::differentiate_query(Backward& call, int64_t row,
                                    const std::vector<int64_t>& columns) const {
  std::vector<Sum> sums(columns.size(), Sum(math_));
  for (int64_t key = 0; key < keys_; ++key) {
    const Enclosure gradient = scaled(saved_pair(call, row, key).gradient);
    for (size_t i = 0; i < columns.size(); ++i) {
      const Element factor = key_[(first_key_of(row) + key) * depth_ + columns[i]];
      sums[i].add(term(call, gradient, factor.enclosure(), false));
    }
  }
  for (size_t i = 0; i < columns.size(); ++i)
    call.set(0, row * depth_ + columns[i], sums[i].total());
}

// And the value that goes with it. `key` is counted through all heads.
void Attention::differentiate_key(Backward& call, int64_t key,
                                  const std::vector<int64_t>& columns) const {
  std::vector<Sum> of_key(columns.size(), Sum(math_));
  std::vector<Sum> of_value(columns.size(), Sum(math_));
  const int64_t rows = group_size_ * queries_;
  for (int64_t row = key / keys_ * rows; row < (key / keys_ + 1) * rows; ++row) {
    const Pair pair = saved_pair(call, row, key % keys_);
    const Enclosure gradient = scaled(pair.gradient);
    for (size_t i = 0; i < columns.size(); ++i) {
      const int64_t place = row * depth_ + columns[i];
      of_key[i].add(term(call, gradient, query_[place].enclosure(), true));
      of_value[i].add(term(call, pair.probability, call.grad(place), true));
    }
  }
  for (size_t i = 0; i < columns.size(); ++i) {
    call.set(1, key * depth_ + columns[i], of_key[i].total());
    call.set(2, key * depth_ + columns[i], of_value[i].total());
  }
}

// Some queries and some keys of ATen's backward operator, whose heads are of one size. Returns
// false if the call is small enough to be judged whole.
bool Attention::differentiate_sample(Backward& call) const {
  constexpr int64_t kColumns = 8;
  const int64_t rows = query_.size() / depth_;
  const int64_t terms_of_pair = 6 * depth_ + kTermsOfAFormula * (1 + kColumns / 4);
  if (const std::optional<int64_t> index = call.answers.wanted()) {
    if (rows * keys_ <= kMostScores) return false;
    call.sample_nothing();
    call.answers.wanted_output() == 0
        ? differentiate_query(call, *index / depth_, {*index % depth_})
        : differentiate_key(call, *index / depth_, {*index % depth_});
    return true;
  }
  const std::vector<int64_t> queries =
      call.answers.rows({rows}, call.unless_searching(keys_ * terms_of_pair));
  if (!call.answers.is_sampled()) return false;
  call.sample_nothing();
  for (const int64_t row : queries)
    differentiate_query(call, row, sample_places({depth_}, kColumns, row));
  for (const int64_t key :
       call.answers.rows({key_.size() / depth_}, group_size_ * queries_ * terms_of_pair))
    differentiate_key(call, key, sample_places({depth_}, kColumns, key));
  return true;
}

void Attention::differentiate(Backward& call) const {
  if (call.saved("logsumexp") != nullptr && differentiate_sample(call)) return;
  const int64_t rows = query_.size() / depth_;
  for (const size_t input : {0, 1, 2, 3})
    call.accumulate(input, Adding::InWorkingPrecision,
                    8 * (input == 0 ? keys_ : queries_ * group_size_));
  if (rows * keys_ > kMostScores) return call.sample_nothing();
  Shape scores = call.forward.shape();
  scores.back() = keys_;
  const Shape mask = call.c.has(3) ? call.c.tensor(3)->shape : Shape{};
  Cursor in_mask(scores, broadcast_strides(mask, contiguous_strides(mask), rank_of(scores)));
  for (int64_t row = 0; row < rows; ++row) {
    const std::vector<Enclosure> probabilities = recomputed_probabilities(call, row);
    const std::vector<Enclosure> gradients = score_gradients(call, row, probabilities);
    for (int64_t key = 0; key < keys_; ++key, in_mask.next()) {
      const int64_t own = first_key_of(row) + key;
      const Enclosure gradient = scaled(gradients[key]);
      call.add(3, in_mask.offset(), gradients[key]);
      for (int64_t i = 0; i < depth_; ++i) {
        if (call.wants(0, row * depth_ + i))
          call.add(0, row * depth_ + i,
                   term(call, gradient, key_[own * depth_ + i].enclosure(), false));
        if (call.wants(1, own * depth_ + i))
          call.add(1, own * depth_ + i,
                   term(call, gradient, query_[row * depth_ + i].enclosure(), true));
      }
      for (int64_t i = 0; i < width_; ++i) {
        if (call.wants(2, own * width_ + i))
          call.add(2, own * width_ + i,
                   term(call, probabilities[key], call.grad(row * width_ + i), true));
      }
    }
  }
}

}  // namespace opsieve
