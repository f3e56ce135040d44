// How ATen spells each backward operator. The forward operator's gradient rule judges it.
#include <fmt/core.h>

#include "ops/contraction/attention_rows.h"
#include "ops/contraction/pools.h"
#include "ops/declarations.h"
#include "ops/geometry/index.h"
#include "ops/geometry/reshape.h"
#include "ops/gradient/backward_operator.h"
#include "ops/planning.h"
#include "ops/resampling/upsampling.h"

namespace opsieve {
namespace {

using Calls = std::vector<std::pair<std::string, BackwardCall>>;  // each with its forward operator

// torch.ops.aten.NAME(grad_output, ARGUMENTS)
std::string aten_call(const std::string& name, const std::string& arguments) {
  return "torch.ops.aten." + name + "({grad_output}, " + arguments + ")";
}

// One that takes the gradient and then these arguments, under the names of the forward operator.
BackwardCall plain_call(const std::string& name, const std::string& arguments,
                        const std::string& renames = "") {
  return {.name = name,
          .source = spelled(aten_call(name, arguments)),
          .aten = {{name, renaming(renames)}}};
}

BackwardCall from_result(BackwardCall call, Domain domain) {
  call.takes_result = always;
  call.domain = domain;
  return call;
}

// Stands in for an operand that ATen is given only the shape of, or only a place in `output_mask`.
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

// ATen's lists have an entry for each dimension.
std::string window_list(const Case& c, const char* name, int dims, int64_t fallback) {
  Shape entries;
  while (rank_of(entries) < dims)
    entries.push_back(window_arg(c, name, rank_of(entries), fallback));
  return to_text(entries);
}

BackwardCall convolution_call(const Operator& forward) {
  const int dims = static_cast<int>(forward.slots[1].axes.size()) - 2;
  const bool transposed = forward.param("output_padding") != nullptr;
  const auto source = [=](const Case& c) {
    const auto list = [&](const char* name) { return window_list(c, name, dims, 0); };
    return filled_in(
        aten_call("convolution_backward",
                  fmt::format(
                      "{{input}}, {{weight}}, {}, {}, {}, {}, {}, {}, {{groups}}, {{output_mask}}",
                      c.has(2) ? "{bias}.shape" : "None", list("stride"), list("padding"),
                      list("dilation"), transposed ? "True" : "False", list("output_padding"))),
        c);
  };
  const auto translate = [of_forward = forward.aten[0].translate](Case& c) {
    c.args.erase("bias_sizes");
    add_bias_if_wanted(c);
    return of_forward(c);
  };
  return {.source = source,
          .aten = {{"convolution_backward convolution_backward_overrideable", translate}},
          .gradients = {0, 1, 2},
          .refit =
              [](Case& c) {
                if (c.args.get<std::string>("padding") != nullptr) c.args.erase("padding");
                Shape shape = c.tensor(0)->shape;
                shape.insert(shape.begin(), std::max(c.tensor(1)->rank() - rank_of(shape), 0), 1);
                fit_to(*c.tensor(0), c.tensor(0)->dtype, shape);
                refit_followers(c);
              },
          .refusal =
              [](const Case& c) {
                return c.tensor(0)->rank() == c.tensor(1)->rank() &&
                               c.args.get<std::string>("padding") == nullptr
                           ? nullptr
                           : "it takes a batch, and padding in numbers";
              }};
}

// The indices of max pooling are the last input, after the gradient.
const char* refuse_stray_indices(const Case& c) {
  const int dims = static_cast<int>(slot_of(c, 0).axes.size()) - 2;
  const auto image =
      static_cast<double>(numel({c.tensor(0)->shape.end() - dims, c.tensor(0)->shape.end()}));
  const auto* random = std::get_if<Random>(&c.tensor(2)->contents.base);
  bool strays = random != nullptr && (random->low < 0 || random->high >= image);
  Contents::each_number(c.tensor(2)->contents,
                        [&](const Number& x) { strays |= x.integer < 0 || x.real() >= image; });
  return strays || !c.tensor(2)->storage.empty() ? "an index is out of range" : nullptr;
}

// Moves each index into its window.
void refit_pooled_indices(Case& c) {
  Tensor& indices = *c.tensor(2);
  const Operator& op = find_operator(c.op);
  const std::optional<ResultType> result = op.slots[1].follows(c, 1);
  if (!result || indices.numel() > 1 << 17 || c.tensor(0)->numel() > 1 << 20) return;
  Pools pools(c, result->shape, static_cast<int>(op.slots[0].axes.size()) - 2);
  Values values = indices.values();
  bool moved = false;
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const std::vector<int64_t>& places = pools.places(i);
    int64_t& index = values[i].integer;
    const int64_t start = places.empty() ? 0 : places[0] / pools.image() * pools.image();
    if (index >= 0 && index < pools.image() &&
        (places.empty() || std::ranges::binary_search(places, start + index)))
      continue;
    index = places.empty() ? 0 : places[random_word(index, i) % places.size()] - start;
    moved = true;
  }
  if (moved) indices.contents = {std::move(values)};
}

BackwardCall pool_call(const Operator& forward) {
  const int dims = static_cast<int>(forward.slots[0].axes.size()) - 2;
  const bool takes_max = forward.param("return_indices") != nullptr;
  const bool adaptive = forward.param("output_size") != nullptr;
  const std::string name = (adaptive && !takes_max ? "_" : "") + forward.name +
                           (takes_max && !adaptive ? "_with_indices_backward" : "_backward");
  const auto source = [=](const Case& c) {
    Names parts{"{input}"};
    if (!adaptive)
      parts.insert(parts.end(),
                   {window_list(c, "kernel_size", dims, 1),
                    arg_of(c, "stride") == Arg() ? "[]" : window_list(c, "stride", dims, 1),
                    window_list(c, "padding", dims, 0)});
    if (!adaptive)
      parts.push_back(takes_max ? window_list(c, "dilation", dims, 1) + ", {ceil_mode}"
                                : "{ceil_mode}, {count_include_pad}, {divisor_override}");
    if (takes_max) parts.emplace_back("{indices}");
    return filled_in(aten_call(name, join(parts, ", ")), c);
  };
  const auto translate = [=](Case& c) {
    const Tensor* grad = tensor_arg(c, "grad_output");
    if (adaptive && grad != nullptr && grad->rank() >= dims)
      c.args.set("output_size", Shape(grad->shape.end() - dims, grad->shape.end()));
    return true;
  };
  if (!takes_max) return {.source = source, .aten = {{name, translate}}};
  Slot indices = saved_slot(
      "indices", [](const Case& c) { return ResultType{DType::Int64, c.tensor(1)->shape}; });
  indices.dtypes = {DType::Int64};
  return {.source = source,
          .aten = {{name, translate}},
          .saved = {indices},
          .without = {"return_indices"},
          .refit = refit_pooled_indices,
          .refusal = refuse_stray_indices,
          .largest = 1 << 16};
}

Calls resampling_calls(const Operators& forward) {
  const auto pad_source = [](const Case& c) {
    const char* mode = arg_of(c, "mode") == Arg("reflect") ? "reflection" : "replication";
    return filled_in(
        aten_call(fmt::format("{}_pad{}d_backward", mode, list_of(c, "pad").size() / 2),
                  "{input}, {pad}"),
        c);
  };
  const auto grid_source = [](const Case& c) {
    const auto number = [&](const char* name) {
      const std::vector<Arg>& choices = find_operator(c.op).param(name)->choices;
      return std::ranges::find(choices, arg_of(c, name)) - choices.begin();
    };
    return filled_in(
        aten_call("grid_sampler_2d_backward",
                  fmt::format("{{input}}, {{grid}}, {}, {}, {{align_corners}}, {{output_mask}}",
                              number("mode"), number("padding_mode"))),
        c);
  };
  return {
      {"pad",
       {.source = pad_source,
        .aten =
            {{"reflection_pad1d_backward reflection_pad2d_backward reflection_pad3d_backward "
              "replication_pad1d_backward replication_pad2d_backward replication_pad3d_backward",
              declared(forward, "pad").aten[1].translate}},
        .without = {"value"},
        .refusal =
            [](const Case& c) {
              return arg_of(c, "mode") == Arg("reflect") || arg_of(c, "mode") == Arg("replicate")
                         ? nullptr
                         : "it reflects or replicates";
            }}},
      {"interpolate",
       {.source = upsampling_backward_source,
        .aten = {{upsampling_names("_backward"), from_upsampling}},
        .refusal =
            [](const Case& c) {
              return arg_of(c, "mode") != Arg("area") ? nullptr : "area is adaptive pooling";
            }}},
      {"grid_sample",
       {.source = grid_source,
        .aten = {{"grid_sampler_2d_backward", declared(forward, "grid_sample").aten[0].translate}},
        .gradients = {0, 1}}},
  };
}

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

// The fused kernels take heads of one size, whose elements are neighbours.
const char* refuse_attention(const Case& c) {
  for (const size_t i : {0, 1, 2, 4, 5}) {
    const Tensor& t = *c.tensor(i);
    if (t.rank() != 4 || t.shape[3] != c.tensor(0)->shape[3] ||
        (t.strides[3] != 1 && t.shape[3] > 1))
      return "it takes 4 dimensions, heads of one size, and a last stride of 1";
  }
  const Tensor* mask = c.tensor(3);
  if (mask != nullptr && (mask->dtype != c.tensor(0)->dtype || mask->rank() % 2 == 1))
    return "its mask is additive, with 2 or 4 dimensions";
  return c.tensor(0)->dtype == DType::Float64 || c.tensor(6)->dtype == DType::Float32
             ? nullptr
             : "logsumexp is float32";
}

void refit_attention(Case& c) {
  if (c.tensor(0)->rank() > 0 && c.tensor(2)->rank() > 0)
    *c.tensor(2) = with_length(*c.tensor(2), c.tensor(2)->rank() - 1, c.tensor(0)->shape.back());
  refit_followers(c);
}

// With another logsumexp the probabilities may be far above 1, and say nothing. Many rows share
// their greatest.
void use_true_logsumexp(Draw& /*draw*/, Case& c, size_t input) {
  const Plan plan = find_operator(c.op).plan(c);
  const Staged staged = stage(c);
  const Plan forward{.common = plan.common, .results = {{plan.common, c.tensor(4)->shape}}};
  const Values rows = Attention({c, forward, staged}).logsumexps();
  if (rows.empty()) return;
  c.tensor(input)->contents = std::ssize(rows) <= kMostListed
                                  ? Contents{rows}
                                  : Contents{std::ranges::max(rows, {}, &Number::re)};
}

// CUDA's kernels also take a random state and sequence offsets, and one pads the logsumexp.
bool from_attention_backward(Case& c) {
  renaming(
      "grad_out=grad_output grad_out_=grad_output attn_bias=attn_mask philox_seed= philox_offset= "
      "cum_seq_q= cum_seq_k= max_q= max_k= grad_input_mask=")(c);
  const Tensor* query = tensor_arg(c, "query");
  const Tensor* key = tensor_arg(c, "key");
  Tensor* logsumexp = tensor_arg(c, "logsumexp");
  if (query == nullptr || key == nullptr || logsumexp == nullptr || query->rank() != 4 ||
      key->rank() != 4)
    return false;
  fit_to(*logsumexp, logsumexp->dtype, {query->shape.begin(), query->shape.end() - 1});
  if (query->shape[1] != key->shape[1]) c.args.set("enable_gqa", Number::of_bool(true));
  return true;
}

BackwardCall attention_call() {
  const auto of_rows = [](const Case& c) {
    const Shape& shape = c.tensor(0)->shape;
    return ResultType{working_dtype(c.tensor(0)->dtype),
                      {shape.begin(), shape.end() - (shape.empty() ? 0 : 1)}};
  };
  Slot logsumexp = saved_slot("logsumexp", of_rows, Domain{1, 6});
  logsumexp.dtypes = {DType::Float32, DType::Float64};
  logsumexp.draw_hard = use_true_logsumexp;
  return {.source = spelled(aten_call("_scaled_dot_product_flash_attention_for_cpu_backward",
                                      "{query}, {key}, {value}, {out}, {logsumexp}, 0.0, "
                                      "{is_causal}, attn_mask={attn_mask}, scale={scale}")),
          .aten = {{"_scaled_dot_product_flash_attention_for_cpu_backward "
                    "_scaled_dot_product_flash_attention_backward "
                    "_scaled_dot_product_efficient_attention_backward "
                    "_scaled_dot_product_cudnn_attention_backward "
                    "_scaled_dot_product_fused_attention_overrideable_backward",
                    from_attention_backward}},
          .gradients = {0, 1, 2},
          .masked = false,
          .saved = {saved_slot("out",
                               [](const Case& c) {
                                 return ResultType{c.tensor(4)->dtype, c.tensor(4)->shape};
                               }),
                    logsumexp},
          .refit = refit_attention,
          .refusal = refuse_attention};
}

}  // namespace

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
