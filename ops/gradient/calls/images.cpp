// The backward operators of convolution, pooling, padding and resampling.
#include <fmt/core.h>

#include "ops/contraction/pools.h"
#include "ops/declarations.h"
#include "ops/geometry/reshape.h"
#include "ops/gradient/calls/calls.h"
#include "ops/planning.h"
#include "ops/resampling/upsampling.h"

namespace opsieve {
namespace {

// ATen's lists have an entry for each dimension.
std::string window_list(const Case& c, const char* name, int dims, int64_t fallback) {
  Shape entries;
  while (rank_of(entries) < dims)
    entries.push_back(window_arg(c, name, rank_of(entries), fallback));
  return to_text(entries);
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

}  // namespace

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

}  // namespace opsieve
