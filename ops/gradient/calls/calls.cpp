#include "ops/gradient/calls/calls.h"

#include "ops/declarations.h"
#include "ops/planning.h"

namespace opsieve {

std::string aten_call(const std::string& name, const std::string& arguments) {
  return "torch.ops.aten." + name + "({grad_output}, " + arguments + ")";
}

BackwardCall plain_call(const std::string& name, const std::string& arguments,
                        const std::string& renames) {
  return {.name = name,
          .source = spelled(aten_call(name, arguments)),
          .aten = {{name, renaming(renames)}}};
}

BackwardCall from_result(BackwardCall call, Domain domain) {
  call.takes_result = always;
  call.domain = domain;
  return call;
}

void add_shaped_operand(Case& c, const std::string& name, const Shape& shape) {
  const Tensor* like =
      tensor_arg(c, "weight") != nullptr ? tensor_arg(c, "weight") : tensor_arg(c, "grad_output");
  if (like != nullptr && is_countable(shape)) add_placeholder(c, name, like->dtype, shape);
}

void add_bias_if_wanted(Case& c) {
  const auto* mask = c.args.get<Shape>("output_mask");
  const Tensor* grad = tensor_arg(c, "grad_output");
  if (mask != nullptr && mask->back() != 0 && grad != nullptr && grad->rank() > 1)
    add_shaped_operand(c, "bias", {grad->shape[1]});
}

Operators backward_operators(const Operators& forward) {
  Calls calls;
  for (const Calls& part : {activation_calls(), softmax_and_loss_calls(), norm_calls(),
                            resampling_calls(forward), indexing_calls()})
    calls.insert(calls.end(), part.begin(), part.end());
  calls.emplace_back("scaled_dot_product_attention", attention_call());
  for (const Operator& op : forward) {
    if (op.name.starts_with("conv")) calls.emplace_back(op.name, convolution_call(op));
    if (op.name.ends_with("_pool2d") || op.name.ends_with("_pool3d"))
      calls.emplace_back(op.name, pool_call(op));
  }
  Operators all;
  for (const auto& [name, call] : calls) {
    Operator& op = all.emplace_back(backward_of(declared(forward, name), call));
    // clamp's limits may be tensors, and hardtanh's may not.
    if (name == "clamp") op.slots[1].only_number = op.slots[2].only_number = true;
  }
  return all;
}

}  // namespace opsieve
