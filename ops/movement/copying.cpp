#include "ops/movement/copying.h"

namespace opsieve {

void answer_copies(const Copies& copies, const Context& context, Answers& answers) {
  size_t last = Copy::kConstant;
  InputView view;
  bool contiguous = false;
  copies(context, [&](const Copy& copy) {
    if (copy.input == Copy::kConstant) return answers.copy(copy.to, {copy.constant}, copy.output);
    if (copy.input != last) {
      view = context.input(last = copy.input);
      contiguous = is_contiguous(view.shape, view.strides);
    }
    answers.copy(copy.to, view,
                 contiguous ? copy.from : offset_of(copy.from, view.shape, view.strides),
                 copy.output);
  });
}

Operator copying(Operator op, const Copies& copies, Adding adding) {
  op.reference = by_formula(
      [=](const Context& context, Answers& answers) { answer_copies(copies, context, answers); });
  op.gradient = [=](Backward& call) {
    for (size_t input = 0; input < call.c.inputs.size(); ++input) call.accumulate(input, adding);
    copies(call.forward, [&](const Copy& copy) {
      if (copy.input != Copy::kConstant && call.wants(copy.input, copy.from))
        call.add(copy.input, copy.from, call.grad(copy.to, copy.output));
    });
  };
  return op;
}

}  // namespace opsieve
