#include "properties/generate/draw_gradients.h"

#include "core/io/case_file.h"
#include "ops/gradient/gradient_case.h"
#include "properties/generate/draw_layout.h"
#include "properties/generate/draw_values.h"

namespace opsieve {
namespace {

Tensor draw_incoming(Draw& draw, const Case& c, const ResultType& result, const Hints& hints) {
  // A reference does not say what a kernel must make of an extreme gradient.
  if (find_operator(c.op).own)
    return draw_tensor(draw, result.dtype, result.shape, {.moderate = true});
  Tensor incoming = draw_tensor(draw, result.dtype, result.shape, {.moderate = hints.moderate});
  if (incoming.numel() == 0 || !draw.percent(3)) return incoming;
  // As after an overflow under loss scaling.
  const Number special = Number::of_float(draw.pick<double>({INFINITY, -INFINITY, NAN}));
  const int64_t place = draw.between(0, incoming.numel() - 1);
  auto* listed = std::get_if<Values>(&incoming.contents.base);
  (listed != nullptr ? (*listed)[place] : incoming.contents.set[place]) = special;
  return incoming;
}

// Half of the time all, and else a part that is not empty.
std::vector<size_t> draw_some(Draw& draw, std::vector<size_t> all) {
  if (all.empty() || draw.percent(50)) return all;
  const size_t kept = draw.pick(all);
  std::erase_if(all, [&](size_t each) { return each != kept && draw.percent(60); });
  return all;
}

}  // namespace

void draw_gradients(Draw& draw, Case& c, const Hints& hints) {
  const ResultTypes results = find_operator(c.op).plan(c).results;
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (is_differentiable(c, i)) inputs.push_back(i);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (category(results[i].dtype) == Category::Float && !is_float8(results[i].dtype))
      outputs.push_back(i);
  }
  if (inputs.empty() || outputs.empty()) return;
  c.requires_grad = draw_some(draw, inputs);
  c.grad_outputs.assign(results.size(), None{});
  for (const size_t i : draw_some(draw, outputs))
    c.grad_outputs[i] = draw_incoming(draw, c, results[i], hints);
}

void redraw_incoming(Draw& draw, Case& c, const Hints& hints) {
  for (Input& given : c.grad_outputs) {
    auto* incoming = std::get_if<Tensor>(&given);
    if (incoming != nullptr && !in_storage_order(c, *incoming))
      incoming->contents =
          draw_incoming(draw, c, {incoming->dtype, incoming->shape}, hints).contents;
  }
}

void draw_incoming_layouts(Draw& draw, Case& c) {
  for (Input& given : c.grad_outputs) {
    auto* incoming = std::get_if<Tensor>(&given);
    if (incoming == nullptr || incoming->numel() == 0 || draw.percent(50)) continue;
    if (draw.percent(20)) {  // the gradient of a sum
      incoming->contents = {incoming->at(0)};
      std::ranges::fill(incoming->strides, 0);
    } else {
      *incoming = (draw.percent(20) ? draw_repetition : draw_layout)(draw, *incoming);
    }
  }
}

}  // namespace opsieve
