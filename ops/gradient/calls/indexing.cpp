// The backward operators of embeddings and views.
#include <fmt/core.h>

#include "ops/geometry/index.h"
#include "ops/gradient/calls/calls.h"
#include "ops/planning.h"

namespace opsieve {
namespace {

// ATen has -1 for no padding_idx, and is told only how many rows the table has.
bool from_table_backward(Case& c) {
  renaming("indices=input grad=grad_output sparse= offset2bag= bag_size= maximum_indices=")(c);
  const Tensor* grad = tensor_arg(c, "grad_output");
  if (grad == nullptr || grad->rank() == 0) return false;
  add_shaped_operand(c, "weight", {c.args.integer("num_weights", 0), grad->shape.back()});
  if (c.args.integer("padding_idx", -1) < 0) c.args.erase("padding_idx");
  c.args.erase("num_weights");
  return true;
}

// The rest of what the forward pass saves differs with the device, so the call makes it anew.
std::string bag_backward_source(const Case& c) {
  const int mode = arg_of(c, "mode") == Arg("sum") ? 0 : arg_of(c, "mode") == Arg("mean") ? 1 : 2;
  return filled_in(
      aten_call("_embedding_bag_backward",
                fmt::format("{{input}}, {{offsets}}, *torch.ops.aten._embedding_bag({{weight}}, "
                            "{{input}}, {{offsets}}, False, {0}, False, {{per_sample_weights}}, "
                            "{{include_last_offset}}, {1})[1:], "
                            "len({{weight}}), False, {0}, False, {{per_sample_weights}}, {1}",
                            mode, padding_row(c))),
      c);
}

}  // namespace

Calls indexing_calls() {
  const auto embedding_source = [](const Case& c) {
    return filled_in(aten_call("embedding_dense_backward",
                               fmt::format("{{input}}, len({{weight}}), {}, {{scale_grad_by_freq}}",
                                           padding_row(c))),
                     c);
  };
  const auto from_bag = [](Case& c) {
    const Tensor* offsets = tensor_arg(c, "offsets");
    const Tensor* grad = tensor_arg(c, "grad");
    if (offsets == nullptr || grad == nullptr || grad->rank() != 2 ||
        c.args.integer("mode", 0) == 2 || c.args.flag("scale_grad_by_freq", false))
      return false;
    c.args.set("include_last_offset", Number::of_bool(offsets->numel() > grad->shape[0]));
    c.args.erase("scale_grad_by_freq");
    name_choice(c, "mode", {"sum", "mean"});
    return from_table_backward(c);
  };
  const auto of_view = [](const std::string& name, const std::string& arguments) {
    const auto translate = [](Case& c) {
      if (const auto* sizes = c.args.get<Shape>("input_sizes"))
        add_shaped_operand(c, "input", Shape(*sizes));
      return renaming("input_sizes=")(c);
    };
    return BackwardCall{
        .source = spelled(aten_call(name, "{input}.shape, " + arguments)),
        .aten = {{name, translate}},
        .refit =
            [](Case& c) {
              c.inputs[1] = None{};
              refit_followers(c);
            },
        .refusal = [](const Case& c) { return c.has(1) ? "it writes nothing" : nullptr; }};
  };
  BackwardCall slice = of_view("slice_backward", "{dim}, {start}, {end}, {step}");
  slice.source = [](const Case& c) {
    return filled_in(
        aten_call("slice_backward",
                  fmt::format("{{input}}.shape, {{dim}}, {}, {}, {{step}}",
                              c.args.integer("start", 0), c.args.integer("end", INT64_MAX))),
        c);
  };
  return {
      {"embedding",
       {.source = embedding_source,
        .aten = {{"embedding_dense_backward", from_table_backward}},
        .gradients = {1}}},
      {"embedding_bag",
       {.source = bag_backward_source,
        .aten = {{"_embedding_bag_backward", from_bag}},
        .gradients = {1},
        .refusal =
            [](const Case& c) {
              return c.tensor(0)->dtype == DType::Int64 && c.tensor(0)->contiguous() &&
                             c.tensor(2)->contiguous()
                         ? nullptr
                         : "its indices are contiguous int64";
            }}},
      {"slice", slice},
      {"select", of_view("select_backward", "{dim}, {index}")},
      {"diagonal", of_view("diagonal_backward", "{offset}, {dim1}, {dim2}")},
  };
}

}  // namespace opsieve
