// Convolutions, pools and interpolation. ggml's images are float32; weights may be float16.
#include <string_view>

#include "graph.h"

namespace ggml_plugin {
namespace {

// As a batch of images: a signal has a height of 1.
template <int axes>
View as_images(View view) {
  if (view.rank() == axes + 1) view = view.unsqueezed(0);
  return axes == 1 ? view.unsqueezed(2) : view;
}

// An argument of a window, in ggml's order.
struct Pair {
  int across;
  int down;
};

template <int axes>
Pair pair_of(const Graph& g, const char* name, int for_signal) {
  if (axes == 1) return {g.along(name, 0), for_signal};
  return {g.along(name, 1), g.along(name, 0)};
}

template <int axes>
Pair padding_of(const Graph& g, const View& weight, Pair dilation) {
  const OpsieveValue& padding = g.arg("padding");
  if (padding.kind != OPSIEVE_TEXT) return pair_of<axes>(g, "padding", 0);
  if (std::string_view(padding.text) == "valid") return {0, 0};
  const auto half = [&](int dim, int step) {
    const int64_t both_sides = (weight.length(dim) - 1) * step;
    need(both_sides % 2 == 0, "ggml pads both sides alike");
    return static_cast<int>(both_sides / 2);
  };
  return {half(-1, dilation.across), half(-2, dilation.down)};
}

Tensor with_bias(Graph& g, Tensor y, int64_t first_channel) {
  if (!g.has_input(2)) return y;
  const View bias = g.input(2).sliced(0, first_channel, y->ne[2]).unsqueezed(1).unsqueezed(1);
  return ggml_add(g.ctx, y, g.cast(g.strided(bias), GGML_TYPE_F32));
}

template <int axes>
void convolve(Graph& g) {
  const View x = as_images<axes>(g.input(0));
  const View weight = as_images<axes>(g.input(1));
  const View out = as_images<axes>(g.output());
  const Pair s = pair_of<axes>(g, "stride", 1);
  const Pair d = pair_of<axes>(g, "dilation", 1);
  const Pair p = padding_of<axes>(g, weight, d);
  const auto by = [&](auto op, const View& filters, Tensor images) {
    return op(g.ctx, g.dense(filters), g.cast(images, GGML_TYPE_F32), s.across, s.down, p.across,
              p.down, d.across, d.down);
  };
  const int64_t groups = g.arg("groups").integer;
  const int64_t inputs = x.length(1) / groups;
  const int64_t outputs = out.length(1) / groups;
  if (groups > 1 && inputs == 1 && outputs == 1) {
    g.store(with_bias(g, by(ggml_conv_2d_dw_direct, weight, g.dense(x)), 0), out);
  } else {
    need(groups <= 16, "more groups than the graph holds");
    for (int64_t i = 0; i < groups; ++i) {
      Tensor y = by(ggml_conv_2d_direct, weight.sliced(0, i * outputs, outputs),
                    g.strided(x.sliced(1, i * inputs, inputs)));
      g.store(with_bias(g, y, i * outputs), out.sliced(1, i * outputs, outputs));
    }
  }
  g.run();
}

void conv_transpose2d(Graph& g) {
  const Pair s = pair_of<2>(g, "stride", 1);
  need(s.across == s.down, "ggml has one stride for both axes");
  Tensor x = g.cast(g.rows(as_images<2>(g.input(0))), GGML_TYPE_F32);
  Tensor y = ggml_conv_transpose_2d_p0(g.ctx, g.dense(g.input(1)), x, s.across);
  g.store(with_bias(g, y, 0), g.output());
  g.run();
}

template <int axes, ggml_op_pool op>
void pool(Graph& g) {
  const OpsieveValue& stride = g.arg("stride");
  const bool has_stride = stride.kind == OPSIEVE_INT || stride.length > 0;
  const Pair k = pair_of<axes>(g, "kernel_size", 1);
  const Pair s = has_stride ? pair_of<axes>(g, "stride", 1) : k;
  const Pair p = pair_of<axes>(g, "padding", 0);
  Tensor x = g.dense(g.input(0));
  if (axes == 1) {
    g.store(ggml_pool_1d(g.ctx, x, op, k.across, s.across, p.across), g.output());
  } else {
    g.store(ggml_pool_2d(g.ctx, x, op, k.across, k.down, s.across, s.down,
                         static_cast<float>(p.across), static_cast<float>(p.down)),
            g.output());
  }
  g.run();
}

template <ggml_scale_mode mode>
void interpolate(Graph& g) {
  Tensor x = g.strided(g.input(0));
  const int64_t* to = g.strided(g.output())->ne;
  const bool aligned = g.arg("align_corners").integer != 0;
  // ggml takes the scale from the two sizes. PyTorch takes the factor, if it is given one.
  const OpsieveValue& factor = g.arg("scale_factor");
  for (int d = 0; d < g.input(0).rank() - 2 && factor.kind != OPSIEVE_NONE && !aligned; ++d) {
    need(static_cast<double>(x->ne[d]) * factor.real == static_cast<double>(to[d]),
         "a scale that is not the ratio of the sizes");
  }
  const uint32_t flags = aligned ? GGML_SCALE_FLAG_ALIGN_CORNERS : 0;
  g.store(ggml_interpolate(g.ctx, x, to[0], to[1], to[2], to[3], mode | flags), g.output());
  g.run();
}

#define MAX_POOL "args = {dilation = 1, ceil_mode = false, return_indices = false}"

constexpr OpsieveKernel kKernels[] = {
    {"conv1d", kernel<convolve<1>>, TWO_FLOATS "ranks = [2, 3]"},
    {"conv2d", kernel<convolve<2>>, TWO_FLOATS "ranks = [3, 4]"},
    {"conv_transpose2d", kernel<conv_transpose2d>,
     TWO_FLOATS "args = {padding = 0, output_padding = 0, groups = 1, dilation = 1}"},
    {"max_pool1d", kernel<pool<1, GGML_OP_POOL_MAX>>, TWO_FLOATS MAX_POOL},
    {"max_pool2d", kernel<pool<2, GGML_OP_POOL_MAX>>, TWO_FLOATS MAX_POOL},
    // ggml counts the padding in two dimensions, and not in one.
    {"avg_pool1d", kernel<pool<1, GGML_OP_POOL_AVG>>,
     TWO_FLOATS "args = {ceil_mode = false, count_include_pad = false}"},
    {"avg_pool2d", kernel<pool<2, GGML_OP_POOL_AVG>>,
     TWO_FLOATS "args = {ceil_mode = false, count_include_pad = true, divisor_override = 'None'}"},
    {"interpolate", kernel<interpolate<GGML_SCALE_MODE_NEAREST>>,
     FLOAT32 "ranks = [3, 4], args = {mode = 'nearest'}"},
    {"interpolate", kernel<interpolate<GGML_SCALE_MODE_BILINEAR>>,
     FLOAT32 "ranks = [4], args = {mode = 'bilinear'}"},
    {"interpolate", kernel<interpolate<GGML_SCALE_MODE_BICUBIC>>,
     FLOAT32 "ranks = [4], args = {mode = 'bicubic'}"},
};

}  // namespace

std::span<const OpsieveKernel> image_kernels() { return kKernels; }

}  // namespace ggml_plugin
