// softmax(query·keyᵀ·scale + mask)·value, one row of the query at a time.
#pragma once

#include "ops/gradient/backward.h"

namespace opsieve {

inline Shape batch_of(const Tensor& tensor) {
  return {tensor.shape.begin(), tensor.shape.end() - 2};
}

// Why the fused kernels do not take a call, or null. They take heads of one size, whose elements
// are neighbours.
const char* refuse_unfused(const Case& c);
void match_head_sizes(Case& c);

class Attention {
 public:
  explicit Attention(const Context& context);

  void answer(const Shape& shape, Answers& answers) const;
  void answer_logsumexps(const Context& context, Answers& answers) const;
  // In attention_gradient.cpp.
  void differentiate(Backward& call) const;
  // What a forward pass saves for each row. Empty for a call that is too long to differentiate.
  Values logsumexps() const;

 private:
  void answer_row(int64_t row, const std::vector<int64_t>& columns, Answers& answers) const;
  bool shows_bias(const std::vector<Enclosure>& probabilities, const Enclosure& y) const;
  Enclosure score(int64_t row, int64_t key) const;
  Element mask_at(int64_t row, int64_t key) const;
  int64_t first_key_of(int64_t row) const { return row / queries_ / group_size_ * keys_; }
  std::vector<Enclosure> logits_of(int64_t row, bool& may_be_nan) const;
  std::vector<Enclosure> probabilities_of(std::vector<Enclosure> logits, bool& may_be_nan) const;

  // The probability of one key for one row, and the gradient of their score.
  struct Pair {
    Enclosure probability;
    Enclosure gradient;
  };
  Enclosure recomputed(const Backward& call, int64_t row, const Enclosure& logit) const;
  Enclosure with_rounded_logit(const Enclosure& probability, Wide size) const;
  Enclosure dot_with_value(const DenseInput& grad, int64_t row, int64_t key) const;
  Enclosure saved_centre(const Backward& call, int64_t row) const;
  Enclosure score_gradient(const Enclosure& probability, const Enclosure& by_probability,
                           const Enclosure& centre) const;
  Enclosure term(const Backward& call, const Enclosure& a, const Enclosure& b, bool shared) const;
  Enclosure scaled(const Enclosure& gradient) const;
  Pair saved_pair(const Backward& call, int64_t row, int64_t key) const;
  void differentiate_query(Backward& call, int64_t row, const std::vector<int64_t>& columns) const;
  void differentiate_key(Backward& call, int64_t key, const std::vector<int64_t>& columns) const;
  bool differentiate_sample(Backward& call) const;
  std::vector<Enclosure> recomputed_probabilities(const Backward& call, int64_t row) const;
  std::vector<Enclosure> score_gradients(const Backward& call, int64_t row,
                                         const std::vector<Enclosure>& probabilities) const;

  const Arithmetic& math_;
  DenseInput query_;
  DenseInput key_;
  DenseInput value_;
  int64_t queries_;
  int64_t keys_;
  int64_t depth_;       // of a query or a key
  int64_t width_;       // of a value
  int64_t group_size_;  // the query's heads for each head of the key
  bool causal_;
  Enclosure scale_;
  std::optional<InputView> mask_;
};

}  // namespace opsieve
