// Operators that copy elements, and at most cast them.
#include <algorithm>
#include <array>
#include <string_view>

#include "graph.h"

namespace ggml_plugin {
namespace {

void copy(Graph& g) {
  g.store(g.strided(g.input(0)), g.output());
  g.run();
}

void copy_into(Graph& g) {
  Tensor shape = g.strided(g.output());
  Tensor source = g.strided(g.input(1));
  if (!ggml_are_same_shape(source, shape)) source = ggml_repeat(g.ctx, g.rows(g.input(1)), shape);
  g.store(source, g.output());
  g.run();
}

void cat(Graph& g) {
  need(g.input_count() <= 64, "more tensors than the graph holds");
  const View out = g.output();
  const int dim = out.rank() - 1 - out.wrapped(g.arg("dim").integer);
  Tensor whole = g.strided(g.input(0));
  for (size_t i = 1; i < g.input_count(); ++i)
    whole = ggml_concat(g.ctx, whole, g.strided(g.input(i)), dim);
  g.store(whole, out);
  g.run();
}

void repeat(Graph& g) {
  g.store(ggml_repeat(g.ctx, g.rows(g.input(0)), g.strided(g.output())), g.output());
  g.run();
}

void pad(Graph& g) {
  const OpsieveValue& amounts = g.arg("pad");
  std::array<int, 8> p{};  // before and after, from the innermost dimension, in both libraries
  std::copy_n(amounts.list, amounts.length, p.begin());
  need(std::ranges::min(p) >= 0, "negative padding");
  const std::string_view mode = g.arg("mode").text;
  Tensor padded = nullptr;
  if (mode == "reflect") {
    need(*std::max_element(p.begin() + 2, p.end()) == 0, "ggml reflects only rows");
    padded = ggml_pad_reflect_1d(g.ctx, g.dense(g.input(0)), p[0], p[1]);
  } else {
    need(mode != "replicate", "ggml does not replicate an edge");
    padded = (mode == "circular" ? ggml_pad_ext_circular : ggml_pad_ext)(
        g.ctx, g.strided(g.input(0)), p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7]);
  }
  g.store(padded, g.output());
  g.run();
}

// ggml_get_rows gives float32, which holds the other floats exactly.
Tensor rows_at(Graph& g, const View& table, const View& index) {
  Tensor list = g.indices(index);
  return ggml_get_rows(g.ctx, g.rows(table), ggml_reshape_1d(g.ctx, list, ggml_nelements(list)));
}

void embedding(Graph& g) {
  g.store(rows_at(g, g.input(1), g.input(0)), g.output());
  g.run();
}

void index_select(Graph& g) {
  const auto as_table = [&](const View& view) {
    if (view.rank() == 1) return view.unsqueezed(1);
    return view.wrapped(g.arg("dim").integer) == 0 ? view : view.moved_last(0);
  };
  g.store(rows_at(g, as_table(g.input(0)), g.input(1)), as_table(g.output()));
  g.run();
}

#define CASTS "empty = false, dtypes = ['float32', 'float16', 'bfloat16'], " RANKS

constexpr OpsieveKernel kKernels[] = {
    {"clone", kernel<copy>, FLOATS RANKS},
    {"to", kernel<copy>, CASTS ", args = {dtype = 'float32'}"},
    {"to", kernel<copy>, CASTS ", args = {dtype = 'float16'}"},
    {"to", kernel<copy>, CASTS ", args = {dtype = 'bfloat16'}"},
    {"copy_", kernel<copy_into>, CASTS ", calls = ['inplace'], numbers = false"},
    {"cat", kernel<cat>, FLOATS RANKS},
    {"repeat", kernel<repeat>, FLOATS RANKS},
    {"pad", kernel<pad>, FLOAT32 RANKS ", args = {mode = 'constant', value = 0}"},
    {"pad", kernel<pad>, FLOAT32 RANKS ", args = {mode = 'circular'}"},
    {"pad", kernel<pad>, FLOAT32 "ranks = [2, 3], args = {mode = 'reflect'}"},
    {"embedding", kernel<embedding>, FLOATS "ranks = [1, 2, 3]"},
    {"index_select", kernel<index_select>, FLOATS "ranks = [1, 2]"},
};

}  // namespace

std::span<const OpsieveKernel> movement_kernels() { return kKernels; }

}  // namespace ggml_plugin
