// The backward operators of the activations, softmax and the losses.
#include "ops/gradient/calls/calls.h"
#include "ops/planning.h"

namespace opsieve {
namespace {

// ATen numbers the reductions.
std::function<std::string(const Case&)> with_reduction(
    const std::function<std::string(const Case&)>& pattern) {
  return [=](const Case& c) {
    const Arg& reduction = arg_of(c, "reduction");
    std::string text = pattern(c);
    return filled_in(text.replace(text.find('#'), 1,
                                  reduction == Arg("none")   ? "0"
                                  : reduction == Arg("mean") ? "1"
                                                             : "2"),
                     c);
  };
}

BackwardCall softmax_call(const std::string& name, Domain domain) {
  const auto translate = [](Case& c) {
    const Tensor* output = tensor_arg(c, "output");
    const auto* dtype = c.args.get<std::string>("input_dtype");
    return output != nullptr && (dtype == nullptr || parse_dtype(*dtype) == output->dtype) &&
           renaming("output=input input_dtype=")(c);
  };
  return from_result({.source = spelled(aten_call(name, "{input}, {dim}, {input}.dtype")),
                      .aten = {{name, translate}},
                      .without = {"dtype"}},
                     domain);
}

}  // namespace

Calls activation_calls() {
  BackwardCall elu =
      plain_call("elu_backward", "{alpha}, {scale}, {input_scale}, {is_result}, {input}",
                 "self_or_result=input");
  elu.params = {flag_param("is_result", false)};
  elu.takes_result = [](const Case& c) { return c.args.flag("is_result", false); };
  BackwardCall threshold = plain_call("threshold_backward", "{input}, {threshold}");
  threshold.without = {"value"};
  BackwardCall hardtanh =
      plain_call("hardtanh_backward", "{input}, {min}, {max}", "min_val=min max_val=max");
  hardtanh.refit = [](Case& c) {
    for (const size_t i : {1, 2})
      c.inputs[i] = c.number(i) != nullptr ? *c.number(i) : Number::of_int(i == 1 ? -1 : 6);
    if (c.number(1)->wide() > c.number(2)->wide()) std::swap(c.inputs[1], c.inputs[2]);
    refit_followers(c);
  };
  hardtanh.refusal = [](const Case& c) {
    const auto fits = [&](size_t i) {
      return c.number(i) != nullptr && converts(*c.number(i), c.tensor(0)->dtype);
    };
    return fits(1) && fits(2) && c.number(1)->wide() <= c.number(2)->wide()
               ? nullptr
               : "it takes two limits in order";
  };
  return {
      {"sigmoid",
       from_result(plain_call("sigmoid_backward", "{input}", "output=input"), {0, 0.98})},
      {"tanh", from_result(plain_call("tanh_backward", "{input}", "output=input"), {-0.98, 0.98})},
      {"gelu", plain_call("gelu_backward", "{input}, approximate={approximate}")},
      {"silu", plain_call("silu_backward", "{input}")},
      {"elu", elu},
      {"softplus", plain_call("softplus_backward", "{input}, {beta}, {threshold}")},
      {"logit", plain_call("logit_backward", "{input}, {eps}")},
      {"threshold", threshold},
      {"leaky_relu",
       plain_call("leaky_relu_backward", "{input}, {negative_slope}, False", "self_is_result=")},
      {"hardsigmoid", plain_call("hardsigmoid_backward", "{input}")},
      {"hardswish", plain_call("hardswish_backward", "{input}")},
      {"clamp", hardtanh},
      {"glu", plain_call("glu_backward", "{input}, {dim}")},
  };
}

Calls softmax_and_loss_calls() {
  const auto nll_pattern = [](const Case& c) {
    return aten_call(c.tensor(0)->rank() == 4 ? "nll_loss2d_backward" : "nll_loss_backward",
                     "{input}, {target}, {weight}, #, {ignore_index}, {total_weight}");
  };
  const BackwardCall nll{
      .source = with_reduction(nll_pattern),
      .aten = {{"nll_loss_backward nll_loss2d_backward", name_reduction}},
      .saved = {saved_slot(
          "total_weight", [](const Case& c) { return ResultType{c.tensor(0)->dtype, {}}; },
          kPositive)},
      .refusal = [](const Case& c) {
        const int rank = c.tensor(0)->rank();
        return (rank <= 2 || rank == 4) && c.tensor(1)->dtype == DType::Int64
                   ? nullptr
                   : "it takes ranks 1, 2 and 4, and int64 targets";
      }};
  const BackwardCall mse{.source = with_reduction([](const Case&) {
                           return aten_call("mse_loss_backward", "{input}, {target}, #");
                         }),
                         .aten = {{"mse_loss_backward", name_reduction}}};
  return {{"softmax", softmax_call("_softmax_backward_data", {0, 1})},
          {"log_softmax", softmax_call("_log_softmax_backward_data", {-8, 0})},
          {"nll_loss", nll},
          {"mse_loss", mse}};
}

}  // namespace opsieve
