#include "ops/contraction/attention_rows.h"

#include "numerics/exponentials.h"
#include "ops/sample.h"

namespace opsieve {

Attention::Attention(const Context& context)
    : math_(context.math),
      query_(dense_input(context, 0)),
      key_(dense_input(context, 1)),
      value_(dense_input(context, 2)),
      queries_(context.shape().end()[-2]),
      keys_(context.c.tensor(1)->shape.end()[-2]),
      depth_(context.c.tensor(0)->shape.back()),
      width_(context.shape().back()),
      group_size_(numel(batch_of(*context.c.tensor(0))) / numel(batch_of(*context.c.tensor(1)))),
      causal_(context.c.args.flag("is_causal", false)),
      scale_(
          math_.scalar(context.c.args.real("scale", 1 / std::sqrt(static_cast<double>(depth_))))) {
  if (!context.c.has(3)) return;
  Shape scores = context.shape();
  scores.back() = keys_;
  mask_ = context.input(3).broadcast_to(scores);
}

void Attention::answer(const Shape& shape, Answers& answers) const {
  constexpr int64_t kSampledColumns = 16;
  if (const std::optional<int64_t> index = answers.wanted())
    return answer_row(*index / width_, {*index % width_}, answers);
  const auto terms = [&](int64_t columns) { return keys_ * (depth_ + 64 + 16 * columns); };
  const Shape of_rows(shape.begin(), shape.end() - 1);
  std::vector<int64_t> rows = answers.rows(of_rows, terms(width_));
  // More rows say more than more columns do.
  const int64_t columns = answers.is_sampled() ? std::min(width_, kSampledColumns) : width_;
  if (columns < width_) rows = answers.rows(of_rows, terms(columns));
  for (const int64_t row : rows) answer_row(row, sample_places({width_}, columns, row), answers);
}

// A kernel may add up the exponentials as it stores them for the product. What it saves for a row
// that is all masked is its own choice.
void Attention::answer_logsumexps(const Context& context, Answers& answers) const {
  for (const int64_t row : answers.rows({query_.size() / depth_}, keys_ * (depth_ + 64))) {
    bool may_be_nan = false;
    const Exponentials exponentials(math_, logits_of(row, may_be_nan));
    if (may_be_nan || !(exponentials.greatest().magnitude() <= math_.working().max)) {
      answers.any(row);
      continue;
    }
    const DType dtype = working_dtype(context.plan.common);
    answers.begin().add_enclosure(math_.stepwise().widened(exponentials.log_sum(), 1, 1), dtype,
                                  dtype);
    answers.end(row);
  }
}

void Attention::answer_row(int64_t row, const std::vector<int64_t>& columns,
                           Answers& answers) const {
  const int64_t first_key = first_key_of(row);
  bool may_be_nan = false;
  const std::vector<Enclosure> probabilities =
      probabilities_of(logits_of(row, may_be_nan), may_be_nan);
  for (const int64_t column : columns) {
    Sum sum(math_, keys_);
    bool skips_nan = false;
    for (int64_t key = 0; key < keys_; ++key) {
      const Element value = value_[(first_key + key) * width_ + column];
      if (probabilities[key].hi != 0)
        sum.add(math_.mul(probabilities[key], math_.read_factor(value.enclosure())));
      skips_nan |= probabilities[key].hi == 0 && !value.value.is_finite();
    }
    Enclosure y = sum.total();
    y.or_nan |= may_be_nan || skips_nan;
    // With ranges it may be open whether a value that is not finite is skipped.
    if (math_.has_ranges() && !y.is_finite()) y = unbounded(y.truth);
    answers.real(row * width_ + column, y);
    // The elements of a row share their probabilities' errors, so one stands for it.
    if (column == 0 && shows_bias(probabilities, y)) answers.note_rounding(row * width_, y.truth);
  }
}

// Whether rounding to 16 bits, of the probabilities and of `y`, should favour neither side. A
// rounded scale does, and so do probabilities that are all alike, and a long truncating sum.
bool Attention::shows_bias(const std::vector<Enclosure>& probabilities, const Enclosure& y) const {
  constexpr int64_t kMostKeys = 1024;
  if (!is_narrow(math_.dtype()) || !scale_.is_point() || keys_ > kMostKeys) return false;
  Wide least = 1;
  Wide greatest = 0;
  for (const Enclosure& p : probabilities) {
    if (p.hi != 0) least = std::min(least, p.truth);
    greatest = std::max(greatest, p.truth);
  }
  return greatest > 1.5 * least && y.hi - y.lo <= 8 * ulp(y.truth, math_.dtype());
}

Enclosure Attention::score(int64_t row, int64_t key) const {
  Sum sum(math_);
  for (int64_t i = 0; i < depth_; ++i)
    sum.add_product(query_[row * depth_ + i], key_[key * depth_ + i]);
  return sum.scaled_total(scale_);
}

// What is added to a score: -inf where it is masked.
Element Attention::mask_at(int64_t row, int64_t key) const {
  const Element mask = mask_ ? mask_->at(row * keys_ + key)
                             : Element{Number::of_bool(!causal_ || key <= row % queries_)};
  if (!mask.value.is_integral()) return mask;
  return {Number::of_float(mask.value.integer != 0 ? 0 : -INFINITY)};
}

// A kernel may skip a masked key, or compute with it and get NaN from an infinite score or value.
std::vector<Enclosure> Attention::logits_of(int64_t row, bool& may_be_nan) const {
  const int64_t first_key = first_key_of(row);
  std::vector<Enclosure> logits(keys_);
  for (int64_t key = 0; key < keys_; ++key) {
    const Element mask = mask_at(row, key);
    const bool masked = mask.value.re == -INFINITY;
    const Enclosure own = score(row, first_key + key);
    may_be_nan |= masked && !(own.hi <= math_.working().max);
    logits[key] = masked ? Enclosure{-INFINITY} : math_.add(own, math_.read(mask));
  }
  return logits;
}

// A row that is all masked gives 0 or NaN, depending on PyTorch's version.
std::vector<Enclosure> Attention::probabilities_of(std::vector<Enclosure> logits,
                                                   bool& may_be_nan) const {
  const Exponentials exponentials(math_, logits);
  const bool all_masked = exponentials.greatest().hi == -INFINITY;
  may_be_nan |= all_masked;
  for (int64_t key = 0; key < keys_; ++key) {
    const bool skipped =
        all_masked || (logits[key].hi == -INFINITY && std::isfinite(exponentials.greatest().truth));
    logits[key] = skipped ? Enclosure{} : exponentials.stored_probability(key);
  }
  return logits;
}

}  // namespace opsieve
