#include "ops/indexing/scattering.h"

#include "numerics/product.h"
#include "ops/gradient/backward.h"

namespace opsieve {
namespace {

using Moves = std::span<const Scatter::Move>;

// Calls `visit` with each place of the result, and the moves that end there.
void each_destination(Scatter& scatter, int64_t places, auto visit) {
  std::ranges::stable_sort(scatter.moves, {}, &Scatter::Move::to);
  auto first = scatter.moves.begin();
  for (int64_t place = 0; place < places; ++place) {
    const auto last = std::find_if(first, scatter.moves.end(),
                                   [&](const Scatter::Move& move) { return move.to != place; });
    visit(place, Moves(first, last));
    first = last;
  }
}

bool counts_self(const Scatter& scatter) {
  return scatter.include_self && !scatter.into_zeros && scatter.combine != Combine::Assign;
}

// PyTorch keeps the sum and the count of a mean in the dtype, and does not say so.
bool mean_overflows(std::span<const Element> elements, DType dtype) {
  Wide sum = 0;
  for (const Element& x : elements) sum += x.value.wide();
  const auto [least, greatest] = integer_limits(dtype);
  return sum < least || std::max<Wide>(sum, std::ssize(elements)) > greatest;
}

int64_t combined_integers(Combine combine, std::span<const Element> elements, DType dtype) {
  int64_t all = elements[0].value.integer;
  for (const Element& element : elements.subspan(1)) {
    const int64_t x = element.value.integer;
    all = wrap_to(combine == Combine::Max       ? std::max(all, x)
                  : combine == Combine::Min     ? std::min(all, x)
                  : combine == Combine::Product ? wrapping_product(all, x)
                                                : wrapping_sum(all, x),
                  dtype);
  }
  const int64_t count = combine == Combine::Mean ? std::ssize(elements) : 1;
  return all / count - (all % count < 0 ? 1 : 0);
}

// These are defined by `+=` and the like on the tensor, so each step may round to the dtype.
Enclosure combined_reals(Combine combine, std::span<const Element> elements,
                         const Arithmetic& math) {
  Sum sum(math);
  Product product;
  Enclosure extreme = math.read(elements[0]);
  for (const Element& x : elements) {
    sum.add(x);
    product.multiply(math.read(x));
    extreme = (combine == Combine::Max ? maximum : minimum)(extreme, math.read(x));
  }
  if (combine == Combine::Mean) return math.div(sum.total(), math.constant(std::ssize(elements)));
  return combine == Combine::Product ? product.total(math) : extreme;
}

// The derivative of what is combined at one place, by each of the elements. A tie has several 1s.
std::vector<Enclosure> slopes_of(Combine combine, std::vector<Enclosure> values,
                                 const Backward& call) {
  const size_t count = values.size();
  // Which of several is assigned is not defined.
  if (combine == Combine::Assign)
    return std::vector(count, count == 1 ? Enclosure{1} : Enclosure{1, 0, 1});
  if (combine == Combine::Sum) return std::vector(count, Enclosure{1});
  if (combine == Combine::Mean)
    return std::vector(count, call.steps.div({1}, call.steps.constant(count)));
  if (combine == Combine::Product) return products_of_others(call.math.in_dtype(), values);
  for (Enclosure& x : values) x = combine == Combine::Min ? -x : x;
  const std::vector<int64_t> tied = places_of_greatest(values);
  std::vector<Enclosure> slopes(count, tied.empty() ? unbounded(NAN) : Enclosure{});
  for (const int64_t place : tied) slopes[place] = {1};
  return slopes;
}

void differentiate_scatter(Scatter scatter, Backward& call) {
  const size_t source = scatter.source;
  const bool picks = scatter.combine == Combine::Max || scatter.combine == Combine::Min;
  for (const size_t input : {size_t{0}, source}) call.accumulate(input, Adding::InWorkingPrecision);
  each_destination(scatter, numel(call.forward.shape()), [&](int64_t place, Moves moves) {
    const Enclosure grad = call.grad(place);
    // A product's gradient is grad·result / x, even where x is the only factor.
    if (moves.empty() && scatter.combine != Combine::Product)
      return scatter.into_zeros ? void() : call.add(0, place, grad);
    const bool self = counts_self(scatter) || moves.empty();
    std::vector<Enclosure> values(moves.size());
    for (size_t i = 0; i < moves.size() && !call.input(source).empty(); ++i)
      values[i] = call.read(source, moves[i].from);
    if (self) values.push_back(call.read(0, place));
    const std::vector<Enclosure> slopes = slopes_of(scatter.combine, std::move(values), call);
    std::vector<int64_t> tied;
    for (size_t i = 0; i < moves.size(); ++i) {
      if (picks && slopes[i].lo == 1) {
        tied.push_back(moves[i].from);
      } else {
        call.add(
            source, moves[i].from,
            call.chain(grad, exact_product(slopes[i], call.math.scalar(scatter.alpha.wide()))));
      }
    }
    // A tie between two inputs leaves each any part.
    const bool both = self && !tied.empty() && slopes.back().lo == 1;
    const Enclosure part = call.chain(grad, both ? Enclosure{0.5, 0, 1} : Enclosure{1});
    if (!tied.empty()) call.share(source, tied, {&part, 1});
    if (self) call.add(0, place, both ? part : call.chain(grad, slopes.back()));
  });
}

}  // namespace

void answer_scatter(Scatter scatter, const Context& context, Answers& answers, int output) {
  const DType dtype = context.plan.common;
  const Arithmetic math = context.math.in_dtype();
  const InputView self = context.input(0);
  const Number* number = context.c.number(scatter.source);
  const InputView source = number != nullptr ? InputView{} : context.input(scatter.source);
  const int64_t places = scatter.into_zeros ? numel(context.shape()) : self.numel();
  std::vector<Element> elements;
  each_destination(scatter, places, [&](int64_t place, Moves moves) {
    if (moves.empty() && !scatter.into_zeros) return answers.copy(place, self.at(place), output);
    elements.clear();
    for (const Scatter::Move& move : moves)
      elements.push_back(number != nullptr ? Element{*number} : source.at(move.from));
    if (scatter.combine == Combine::Assign) {
      // Any of them may be the last to be written. Of many, only the one that was is listed.
      Accepted& accepted = answers.begin();
      accepted.add_cast(elements.back(), dtype);
      const std::optional<Number> got = answers.got(place, output);
      for (const Element& x : elements) {
        if (elements.size() <= 16 || !got || cast(x.value, dtype) == *got)
          accepted.add_cast(x, dtype);
      }
      return answers.end(place, output);
    }
    Total total(math, dtype);
    if (counts_self(scatter)) total.add(self.at(place));
    if (scatter.combine == Combine::Sum) {
      for (const Element& x : elements) total.add_scaled(x, scatter.alpha);
      return answers.total(place, total, &Sum::total, output);
    }
    if (counts_self(scatter)) elements.push_back(self.at(place));
    if (is_integral(dtype) && scatter.combine == Combine::Mean && mean_overflows(elements, dtype))
      return answers.any(place, output);
    if (is_integral(dtype))
      return answers.integer(place, combined_integers(scatter.combine, elements, dtype), output);
    answers.real(place, combined_reals(scatter.combine, elements, math), output);
  });
}

Operator scattering(Operator op, const std::function<Scatter(const Context&)>& scatter_of) {
  op.reference = by_formula([=](const Context& context, Answers& answers) {
    answer_scatter(scatter_of(context), context, answers);
  });
  op.gradient = [=](Backward& call) { differentiate_scatter(scatter_of(call.forward), call); };
  return op;
}

}  // namespace opsieve
