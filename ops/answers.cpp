#include "ops/answers.h"

#include "ops/outputs.h"
#include "ops/sample.h"

namespace opsieve {
namespace {

class FormulaReference final : public Reference {
 public:
  FormulaReference(const Context& context, const Formula& formula)
      : context_(context), formula_(formula) {}

  Accepted accepted(int output, int64_t index) override {
    Answers answers(context_, output, index);
    formula_(context_, answers);
    return answers.kept();
  }

  void judge(const std::vector<Result>& results, Tally& tally) override {
    Answers answers(context_, results, tally);
    formula_(context_, answers);
    if (!answers.is_sampled()) return;
    for (const Result& result : results) tally.not_sampled += result.numel();
    tally.not_sampled -= tally.elements;
  }

  void enclose(std::vector<EnclosedTensor>& results) override {
    Answers answers(context_, results);
    formula_(context_, answers);
  }

 private:
  Context context_;
  const Formula& formula_;  // the operator's
};

// How many terms to judge of a call that has so many. Listed values may differ anywhere, so far
// more is spent on them than on random or constant ones, unless the whole result is screened.
double terms_to_judge(const Context& context, double terms, bool screened) {
  constexpr double kWhole = 0x1p28;
  if (context.accuracy.sampling.terms > 0) return context.accuracy.sampling.terms;
  int64_t listed = 0;
  for (const Tensor* tensor : context.c.input_tensors()) {
    if (tensor->contents.is_list()) listed = std::max(listed, tensor->numel());
  }
  const bool has_list = listed > kMostListed;
  if (context.accuracy.searching && !has_list) return 0x1p21;
  if (terms <= std::max(kWhole, static_cast<double>(kTermsOfAFormula * listed))) return terms;
  return screened ? 0x1p24 : has_list ? kWhole : 0x1p25;
}

// An element that was never written, or that read poison, is cheap to find wherever it is.
int64_t first_nan(const Result& got) {
  for (int64_t i = 0, count = got.numel(); i < count; ++i) {
    if (std::isnan(load_float(got.dtype, got.address(i)))) return i;
  }
  return 0;
}

// A bool must also be 0 or 1.
bool has_same_bits(const std::byte* got, const std::byte* source, DType dtype) {
  switch (size_of(dtype)) {
    case 1: return *got == *source && (dtype != DType::Bool || *got <= std::byte{1});
    case 2: return std::memcmp(got, source, 2) == 0;
    case 4: return std::memcmp(got, source, 4) == 0;
    case 8: return std::memcmp(got, source, 8) == 0;
    default: return std::memcmp(got, source, 16) == 0;
  }
}

}  // namespace

Answers::Answers(const Context& context, const std::vector<Result>& results, Tally& tally)
    : context_(context), results_(&results), tally_(&tally) {}

Answers::Answers(const Context& context, int output, int64_t index)
    : context_(context), wanted_({output, index}) {}

Answers::Answers(const Context& context, std::vector<EnclosedTensor>& enclosed)
    : context_(context), enclosed_(&enclosed) {}

DType Answers::dtype_of(int output) const {
  if (results_ != nullptr) return (*results_)[output].dtype;
  const ResultTypes& planned = context_.plan.results;
  if (output < std::ssize(planned)) return planned[output].dtype;
  if (enclosed_ != nullptr) return (*enclosed_)[output].dtype;
  const size_t input = updated_inputs(context_.c, context_.plan)[output - planned.size()];
  return context_.c.tensor(input)->dtype;
}

// An updated input is a view, and other results are contiguous.
const std::byte* Answers::address_of(int64_t index, int output) const {
  const Result& got = (*results_)[output];
  const bool view = output >= std::ssize(context_.plan.results);
  return got.address(view ? offset_of(index, got.shape, got.strides) : index);
}

std::optional<Number> Answers::got(int64_t index, int output) const {
  if (results_ == nullptr) return std::nullopt;
  return load(dtype_of(output), address_of(index, output));
}

Accepted& Answers::begin() {
  accepted_.clear();
  return accepted_;
}

void Answers::end(int64_t index, int output) {
  if (skips(index, output)) return;
  const DType dtype = dtype_of(output);
  accepted_.relax(context_.accuracy, dtype);
  if (results_ != nullptr) {
    tally_->judge(output, index, load(dtype, address_of(index, output)), accepted_, dtype);
  } else if (enclosed_ != nullptr) {
    (*enclosed_)[output].elements[index] = accepted_.enclosure(dtype);
  } else {
    kept_ = accepted_;
  }
}

bool Answers::accept_quickly(int64_t index, const Enclosure& bound, int output) {
  const DType dtype = context_.plan.common;
  return accepts_quickly(output) &&
         tally_->accept_inside(load_float(dtype, address_of(index, output)), bound, dtype,
                               context_.accuracy);
}

void Answers::real(int64_t index, const Enclosure& bound, int output) {
  if (accept_quickly(index, bound, output) || skips(index, output)) return;
  begin().add_enclosure(bound, real_dtype(context_.plan.common), dtype_of(output));
  end(index, output);
}

void Answers::total(int64_t index, const Total& total, const Total::Bound& bound, int output) {
  if (is_integral(total.dtype())) return copy(index, {Number::of_int(total.integer())}, output);
  if (!is_complex(total.dtype())) return real(index, bound(total.real()), output);
  begin().add_complex(total.complex(bound), context_.plan.common, dtype_of(output));
  end(index, output);
}

void Answers::copy(int64_t index, const Element& element, int output) {
  if (skips(index, output)) return;
  const DType dtype = dtype_of(output);
  if (results_ != nullptr && element.range == nullptr && !is_complex(dtype)) {
    const Number got = load(dtype, address_of(index, output));
    // A float may lie outside an integer dtype, and then any result passes.
    const bool is_defined = !got.is_integral() || element.value.is_integral();
    if (got == (is_defined ? cast(element.value, dtype) : element.value) &&
        (dtype != DType::Bool || got.integer <= 1)) {
      ++tally_->elements;
      return;
    }
  }
  begin().add_cast(element, dtype);
  end(index, output);
}

void Answers::copy(int64_t index, const InputView& input, int64_t offset, int output) {
  const DType dtype = input.dtype;
  if (results_ != nullptr && input.ranges == nullptr && dtype_of(output) == dtype &&
      has_same_bits(address_of(index, output), input.address(offset), dtype)) {
    ++tally_->elements;
    return;
  }
  copy(index, input.at_offset(offset), output);
}

void Answers::any(int64_t index, int output) {
  begin().any = true;
  end(index, output);
}

std::vector<int64_t> Answers::sample(const Shape& shape, int64_t terms, bool screened) {
  const Sampling& sampling = context_.accuracy.sampling;
  const auto each = static_cast<double>(std::max<int64_t>(terms, 1));
  const auto affordable =
      static_cast<int64_t>(terms_to_judge(context_, each * volume(shape), screened) / each);
  const int64_t count = wanted_ ? INT64_MAX : std::max(affordable, sampling.fewest);
  sampled_ |= count < numel(shape);
  return sample_places(shape, count, sampling.seed);
}

std::vector<int64_t> Answers::rows(const Shape& shape, int64_t terms) {
  return sample(shape, terms, false);
}

std::vector<int64_t> Answers::elements(int64_t terms, const Suspect& suspect) {
  if (wanted_) return {wanted_->second};
  std::vector<int64_t> places =
      sample(context_.shape(), std::max<int64_t>(terms, 32), suspect != nullptr);
  if (!sampled_ || !accepts_quickly()) return places;
  const Result& got = (*results_)[0];
  for (const int64_t index : {first_nan(got), suspect != nullptr ? suspect(got) : 0}) {
    const auto place = std::ranges::lower_bound(places, index);
    if (*place != index) places.insert(place, index);
  }
  return places;
}

void Answers::note_rounding(int64_t index, Wide truth) {
  if (accepts_quickly() && context_.tests_bias() && std::ssize(tally_->rounded) < kMostForBias)
    tally_->rounded.push_back({index, truth, load_float(dtype_of(0), address_of(index, 0))});
}

std::function<std::unique_ptr<Reference>(const Context&)> by_formula(Formula formula) {
  return [formula = std::move(formula)](const Context& context) {
    return std::make_unique<FormulaReference>(context, formula);
  };
}

DenseInput dense_input(const Context& context, size_t input) {
  return context.c.tensor(input) != nullptr ? DenseInput(context.input(input)) : DenseInput();
}

BroadcastReader::BroadcastReader(const Context& context, size_t input, const Shape& shape)
    : view_(context.c.tensor(input) != nullptr ? context.input(input) : InputView{}),
      scalar_(context.c.number(input) != nullptr ? *context.c.number(input) : Number{}),
      cursor_(shape, view_.broadcast_to(shape).strides) {}

}  // namespace opsieve
