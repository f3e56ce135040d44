// What models are made of, written out in the several ways that people write it.
#include <numbers>

#include "properties/programs/structures.h"

namespace opsieve {
namespace {

Ref along(ProgramBuilder& b, const char* op, Ref x, int dim) {
  return b(op, {x}, {with("dim", dim), kKeepdim});
}

Ref transposed(ProgramBuilder& b, Ref x) { return swap_dims(b, x, b.rank(x) - 2, b.rank(x) - 1); }

Ref squared(ProgramBuilder& b, Ref x) {
  return b.draw.percent(50) ? b("pow", {x, 2}) : b("mul", {x, x});
}

Ref scaled(ProgramBuilder& b, Ref x) {
  return b.draw.percent(50) ? b("div", {x, b.draw.pick({2.0, 4.0, 8.0})})
                            : b("mul", {x, b.draw.pick({0.5, 0.25, 0.125})});
}

Ref softmax_written_out(ProgramBuilder& b, Ref x, int dim) {
  if (b.draw.percent(20)) return b("exp", {b("sub", {x, along(b, "logsumexp", x, dim)})});
  if (b.draw.percent(80)) x = b("sub", {x, along(b, "amax", x, dim)});
  const Ref weights = b("exp", {x});
  const Ref total = along(b, "sum", weights, dim);
  return b.draw.percent(70) ? b("div", {weights, total})
                            : b("mul", {weights, b("reciprocal", {total})});
}

void softmax_idiom(ProgramBuilder& b) {
  Ref x = b.recent_float(1);
  if (b.draw.percent(50))
    x = b(b.draw.pick({"mul", "div"}),
          {x, b.draw.percent(60) ? b.scalar(b.dtype(x)) : b.beside(x)});
  const int dim = b.draw.percent(60) ? -1 : b.dim(x);
  x = b.draw.percent(50) ? b("softmax", {x}, {with("dim", dim)}) : softmax_written_out(b, x, dim);
  if (b.draw.percent(30)) b("log", {x});
}

void attention_idiom(ProgramBuilder& b) {
  Ref q = b.draw.percent(70) ? b.fresh_float(4) : b.recent_float(3);
  std::array<Ref, 2> kv{b.like(b.type(q)), b.like(b.type(q))};
  if (b.rank(q) == 4 && b.draw.percent(30)) {  // the heads come after the sequence
    for (Ref* x : {&q, &kv[0], &kv[1]}) *x = swap_dims(b, *x, 1, 2);
  }
  const bool scales_first = b.draw.percent(20);
  const char* product = b.rank(q) == 3 && b.draw.percent(50) ? "bmm" : "matmul";
  Ref scores = b(product, {scales_first ? scaled(b, q) : q, transposed(b, kv[0])});
  if (!scales_first && b.draw.percent(85)) scores = scaled(b, scores);
  if (b.draw.percent(25)) {
    scores = b("add", {scores, b.beside(scores)});
  } else if (b.draw.percent(20)) {
    const Ref hidden = b.mask(draw_broadcast(b.draw, b.shape(scores)));
    scores = b("masked_fill", {scores, hidden, b.draw.pick<double>({-INFINITY, -1e4})});
  }
  const int dim = b.draw.percent(75) ? -1 : b.dim(scores);
  const Ref weights = b.draw.percent(85) ? b("softmax", {scores}, {with("dim", dim)})
                                         : softmax_written_out(b, scores, dim);
  b(product, {weights, kv[1]});
}

void norm_idiom(ProgramBuilder& b) {
  const Ref input = b.recent_float(1);
  Ref x = is_half(b.dtype(input)) ? b("to", {input}, {with("dtype", DType::Float32)}) : input;
  const int dim = b.draw.percent(70) ? -1 : b.dim(x);
  const Ref whole = x;
  const bool centres = b.draw.percent(60);
  if (centres) x = b("sub", {x, along(b, "mean", x, dim)});
  const Ref variance =
      centres && b.draw.percent(50)
          ? b("var", {whole},
              {with("dim", dim), kKeepdim, with("correction", b.draw.between(0, 1))})
          : along(b, "mean", squared(b, x), dim);
  const Ref padded = b("add", {variance, b.draw.pick({1e-5, 0.125})});
  x = b.draw.percent(50) ? b("mul", {x, b("rsqrt", {padded})}) : b("div", {x, b("sqrt", {padded})});
  if (b.draw.percent(50)) b("mul", {x, b.like({b.dtype(x), {b.length(x, -1)}})});
}

void layer_idiom(ProgramBuilder& b) {
  const Ref x = b.recent_float(2);
  const int64_t width = b.draw.percent(50) ? b.length(x, -1) : b.length();
  const auto product = [&] {
    if (b.draw.percent(30)) return b("linear", {x, b.like({b.dtype(x), {width, b.length(x, -1)}})});
    const Ref w = b.like({b.dtype(x), {b.length(x, -1), width}});
    return b(b.rank(x) == 2 && b.draw.percent(50) ? "mm" : "matmul", {x, w});
  };
  Ref y = b.draw.percent(12) ? step_among(b, {"conv1d", "conv2d"}, x) : product();
  if (b.draw.percent(25)) y = b.draw.percent(50) ? scaled(b, y) : transposed(b, y);
  const Ref other = b.draw.percent(25) ? product() : b.beside(y);
  std::vector<StepInput> both{y, other};
  b.draw.shuffle(both);
  y = b(b.draw.pick({"add", "add", "sub", "mul"}), both);
  if (b.draw.percent(50)) step_among(b, {"relu", "gelu", "silu", "tanh", "sigmoid", "clamp"}, y);
}

void activation_idiom(ProgramBuilder& b) {
  const Ref x = b.recent_float(0);
  switch (b.draw.between(0, 3)) {
    case 0: b("mul", {x, b("sigmoid", {x})}); break;
    case 1:
      b("div", {b.draw.percent(50) ? StepInput(x) : 1, b("add", {b("exp", {b("neg", {x})}), 1})});
      break;
    case 2:
      b("where", {b("gt", {x, 0}), x, b.draw.percent(50) ? StepInput(scaled(b, x)) : 0.0});
      break;
    default: {
      const Ref gate = b("add", {b("erf", {b("div", {x, std::numbers::sqrt2})}), 1});
      b("mul", {b("mul", {x, 0.5}), gate});
    }
  }
}

void optimizer_idiom(ProgramBuilder& b) {
  const Ref grad = b.recent_float(0);
  const Ref weight = b.input(b.type(grad));
  Ref step = b.input(b.type(grad));
  b.draw.percent(50) ? b("lerp_", {step, grad, 0.25}) : b("add_", {b("mul_", {step, 0.75}), grad});
  if (b.draw.percent(50)) {
    const Ref second = b.input(b.type(grad), kPositive);
    b("addcmul_", {b("mul_", {second, 0.875}), grad, grad, 0.125});
    step = b("div", {step, b("add", {b("sqrt", {second}), 0.125})});
  }
  b("add_", {weight, step}, {{"alpha", Number::of_float(-0.5)}});
}

}  // namespace

void add_idiom(ProgramBuilder& b) {
  if (b.draw.percent(55)) b.steps_to_near_miss = static_cast<int>(b.draw.between(1, 5));
  b.draw.weighted<void (*)(ProgramBuilder&)>({{4, softmax_idiom},
                                              {4, attention_idiom},
                                              {3, norm_idiom},
                                              {5, layer_idiom},
                                              {2, activation_idiom},
                                              {1, optimizer_idiom}})(b);
}

}  // namespace opsieve
