// The backward operators of the norms.
#include "ops/geometry/reshape.h"
#include "ops/gradient/calls/calls.h"
#include "ops/planning.h"

namespace opsieve {
namespace {

// The mean and the inverse deviation have the dtype of the weights.
std::vector<Slot> statistics_slots(size_t operands, Shape (*shape)(const Case&),
                                   bool has_mean = true) {
  const auto type = [=](const Case& c) {
    size_t last = operands - 1;
    while (!c.has(last)) --last;
    return ResultType{has_mean ? c.tensor(last)->dtype : working_dtype(c.tensor(0)->dtype),
                      shape(c)};
  };
  Slot scale = saved_slot("rstd", type, Domain{0.1, 8});
  if (!has_mean) scale.dtypes = {DType::Float32, DType::Float64};
  return has_mean ? std::vector{saved_slot("mean", type), scale} : std::vector{scale};
}

Shape one_for_each_row(const Case& c) {
  Shape shape = c.tensor(0)->shape;
  std::fill_n(shape.rbegin(), std::min(list_of(c, "normalized_shape").size(), shape.size()), 1);
  return shape;
}

int64_t length_of_dim(const Case& c, int dim) {
  return dim < c.tensor(0)->rank() ? c.tensor(0)->shape[dim] : 1;
}

// The kernels read these through plain pointers.
const char* refuse_strided_statistics(const Case& c) {
  for (size_t i = 1; i < c.inputs.size(); ++i) {
    if (c.has(i) && slot_of(c, i).name != "grad_output" && !c.tensor(i)->contiguous())
      return "its weights and statistics are contiguous";
  }
  return nullptr;
}

bool from_batch_norm_backward(Case& c) {
  renaming("grad_out=grad_output save_mean=mean save_invstd=rstd train=training")(c);
  add_bias_if_wanted(c);
  if (c.args.flag("training", false) || tensor_arg(c, "running_mean") == nullptr) return true;
  // Outside training nothing is saved.
  const Tensor running = *tensor_arg(c, "running_mean");
  erase_args(c, {"mean", "rstd"});
  for (const char* name : {"mean", "rstd"}) add_placeholder(c, name, running.dtype, running.shape);
  return true;
}

}  // namespace

Calls norm_calls() {
  const auto from_group_norm = [](Case& c) {
    renaming("grad_out=grad_output group=num_groups n= c= hxw=")(c);
    add_bias_if_wanted(c);
    return true;
  };
  const auto from_cudnn = [](Case& c) {
    renaming("save_var=rstd epsilon=eps reservespace=")(c);
    c.args.set("training", Number::of_bool(true));
    c.args.set("output_mask", Shape{1, 1, 1});
    return from_batch_norm_backward(c);
  };
  const auto refuse_group_norm = [](const Case& c) {
    const Tensor& input = *c.tensor(0);
    const Tensor& grad = *c.tensor(3);
    const bool channels_last =
        input.rank() == 4 && input.strides == grad.strides &&
        input.strides == Shape{input.numel() / std::max<int64_t>(input.shape[0], 1), 1,
                               input.shape[3] * input.shape[1], input.shape[1]};
    return channels_last || (input.contiguous() && grad.contiguous())
               ? refuse_strided_statistics(c)
               : "its input and gradient are both contiguous or both channels_last";
  };
  return {
      {"layer_norm",
       {.source = spelled(aten_call(
            "native_layer_norm_backward",
            "{input}, {normalized_shape}, {mean}, {rstd}, {weight}, {bias}, {output_mask}")),
        .aten = {{"native_layer_norm_backward", renaming("grad_out=grad_output")}},
        .gradients = {0, 1, 2},
        .saved = statistics_slots(3, one_for_each_row),
        .without = {"eps"},
        .refusal = refuse_strided_statistics}},
      {"rms_norm",
       {.source =
            spelled(aten_call("_fused_rms_norm_backward",
                              "{input}, {normalized_shape}, {rstd}, {weight}, {output_mask}")),
        .aten = {{"_fused_rms_norm_backward", renaming("grad_out=grad_output")}},
        .gradients = {0, 1},
        .saved = statistics_slots(2, one_for_each_row, false),
        .without = {"eps"},
        .refusal = refuse_strided_statistics}},
      {"group_norm",
       {.source = spelled(aten_call("native_group_norm_backward",
                                    "{input}, {mean}, {rstd}, {weight}, *{input}.shape[:2], "
                                    "{input}[0, 0].numel(), {num_groups}, {output_mask}")),
        .aten = {{"native_group_norm_backward", from_group_norm}},
        .gradients = {0, 1, 2},
        .saved = statistics_slots(3,
                                  [](const Case& c) {
                                    return Shape{length_of_dim(c, 0),
                                                 std::clamp<int64_t>(integer_of(c, "num_groups"), 0,
                                                                     length_of_dim(c, 1))};
                                  }),
        .without = {"eps"},
        .refusal = refuse_group_norm}},
      {"batch_norm",
       {.source = spelled(aten_call("native_batch_norm_backward",
                                    "{input}, {weight}, {running_mean}, {running_var}, {mean}, "
                                    "{rstd}, {training}, {eps}, {output_mask}")),
        .aten = {{"native_batch_norm_backward", from_batch_norm_backward},
                 {"cudnn_batch_norm_backward miopen_batch_norm_backward", from_cudnn}},
        .gradients = {0, 3, 4},
        .saved = statistics_slots(5, [](const Case& c) { return Shape{length_of_dim(c, 1)}; }),
        .without = {"momentum"},
        .refusal = refuse_strided_statistics}},
  };
}

}  // namespace opsieve
