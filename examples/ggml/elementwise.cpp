// Operators that work on each element alone.
#include <cmath>
#include <string_view>

#include "graph.h"

namespace ggml_plugin {
namespace {

template <Tensor (*op)(ggml_context*, Tensor)>
void unary(Graph& g) {
  g.store(op(g.ctx, g.rows(g.input(0))), g.output());
  g.run();
}

// ggml broadcasts only the second operand, which may have any strides.
template <Tensor (*op)(ggml_context*, Tensor, Tensor)>
void binary(Graph& g) {
  Tensor shape = g.strided(g.output());
  Tensor a = g.rows(g.input(0));
  if (!ggml_are_same_shape(a, shape)) a = ggml_repeat(g.ctx, a, shape);
  g.store(op(g.ctx, a, g.strided(g.input(1))), g.output());
  g.run();
}

void gelu(Graph& g) {
  const bool by_tanh = std::string_view(g.arg("approximate").text) == "tanh";
  by_tanh ? unary<ggml_gelu>(g) : unary<ggml_gelu_erf>(g);
}

void leaky_relu(Graph& g) {
  Tensor x = g.strided(g.input(0));
  const bool has_even_rows = ggml_is_contiguous_1(x);
  if (!has_even_rows) x = ggml_cont(g.ctx, x);
  const auto slope = static_cast<float>(g.arg("negative_slope").real);
  g.store(ggml_leaky_relu(g.ctx, x, slope, false), g.output());
  g.run();
}

void clamp(Graph& g) {
  const auto limit = [&](size_t index, float absent) {
    return g.has_input(index) ? static_cast<float>(g.operand(index).real) : absent;
  };
  Tensor x = g.rows(g.input(0));
  g.store(ggml_clamp(g.ctx, x, limit(1, -INFINITY), limit(2, INFINITY)), g.output());
  g.run();
}

#define IN_PLACE FLOATS RANKS ", calls = ['function', 'inplace']"
#define BINARY IN_PLACE ", numbers = false"

constexpr OpsieveKernel kKernels[] = {
    {"add", kernel<binary<ggml_add>>, BINARY ", args = {alpha = 1}"},
    {"sub", kernel<binary<ggml_sub>>, BINARY ", args = {alpha = 1}"},
    {"mul", kernel<binary<ggml_mul>>, BINARY},
    {"div", kernel<binary<ggml_div>>, BINARY ", args = {rounding_mode = 'None'}"},
    {"neg", kernel<unary<ggml_neg>>, IN_PLACE},
    {"abs", kernel<unary<ggml_abs>>, IN_PLACE},
    {"floor", kernel<unary<ggml_floor>>, IN_PLACE},
    {"sqrt", kernel<unary<ggml_sqrt>>, IN_PLACE},
    {"exp", kernel<unary<ggml_exp>>, IN_PLACE},
    {"expm1", kernel<unary<ggml_expm1>>, IN_PLACE},
    {"log", kernel<unary<ggml_log>>, IN_PLACE},
    {"sin", kernel<unary<ggml_sin>>, IN_PLACE},
    {"tanh", kernel<unary<ggml_tanh>>, IN_PLACE},
    {"relu", kernel<unary<ggml_relu>>, IN_PLACE},
    {"sigmoid", kernel<unary<ggml_sigmoid>>, IN_PLACE},
    {"hardswish", kernel<unary<ggml_hardswish>>, IN_PLACE},
    {"elu", kernel<unary<ggml_elu>>, IN_PLACE ", args = {alpha = 1, scale = 1, input_scale = 1}"},
    {"softplus", kernel<unary<ggml_softplus>>, FLOATS RANKS ", args = {beta = 1, threshold = 20}"},
    {"silu", kernel<unary<ggml_silu>>, FLOATS RANKS},
    {"gelu", kernel<gelu>, FLOATS RANKS},
    {"leaky_relu", kernel<leaky_relu>, IN_PLACE},
    {"clamp", kernel<clamp>, IN_PLACE ", numbers = true"},
};

}  // namespace

std::span<const OpsieveKernel> elementwise_kernels() { return kKernels; }

}  // namespace ggml_plugin
