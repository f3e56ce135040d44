#include "audit/excerpt.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "audit/effort.h"
#include "ops/geometry/loop_nest.h"
#include "ops/sample.h"

namespace opsieve {
namespace {

using Part = Excerpt::Part;
using Indices = std::vector<int64_t>;

Indices places_with(const Shape& shape, double count, const auto& suspects, uint64_t seed) {
  Indices places = count > 0 ? sample_places(shape, std::llround(count), seed) : Indices{};
  places.insert(places.end(), suspects.begin(), suspects.end());
  std::ranges::sort(places);
  places.erase(std::unique(places.begin(), places.end()), places.end());
  return places;
}

// A 0-dim tensor stays one, since that changes how dtypes are promoted.
std::optional<Part> at_places(const Shape& own, const Shape& whole, const Indices& places) {
  if (own.empty()) return std::nullopt;
  Part part{{std::ssize(places)}, places};
  if (own == whole) return part;
  const Shape strides = broadcast_strides(own, contiguous_strides(own), rank_of(whole));
  for (int64_t& index : part.indices) index = offset_of(index, whole, strides);
  return part;
}

// Each element of result k comes from the same place of the operands, or of the k-th of each list.
std::optional<Excerpt> by_element(const Case& c, const ResultTypes& results,
                                  const std::vector<Shape>& suspects, const Sampling& sampling) {
  constexpr double kFewest = 64;  // of a tensor in a list
  double all = 0;
  for (const ResultType& result : results) all += volume(result.shape);
  const double share = sampling.terms / kTermsOfAnElement / all;
  if (share >= 1) return std::nullopt;
  Excerpt excerpt = whole_of(c, results.size());
  for (size_t k = 0; k < results.size(); ++k) {
    const Shape& shape = results[k].shape;
    const double count = share > 0 ? std::max(share * volume(shape), kFewest) : 0;
    const Indices places = places_with(shape, count, suspects[k], sampling.seed + k);
    excerpt.results[k] = at_places(shape, shape, places);
    for (size_t first = 0; first < c.inputs.size(); first += c.list_length(first)) {
      const size_t input = first + (c.list_length(first) > 1 ? k : 0);
      if (c.tensor(input) == nullptr) continue;
      if (!broadcasts_to(c.tensor(input)->shape, shape)) return std::nullopt;
      excerpt.inputs[input] = at_places(c.tensor(input)->shape, shape, places);
    }
  }
  return excerpt;
}

// The places that are kept along each loop, or nothing for all.
using Kept = std::vector<std::optional<Indices>>;

// `axes` has the loop of each dimension, or -1.
std::optional<Part> along_loops(const Shape& shape, const std::vector<int>& axes,
                                const Kept& kept) {
  Part part{.indices = {0}};
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    Indices places(shape[dim]);
    std::iota(places.begin(), places.end(), 0);
    if (axes[dim] >= 0 && kept[axes[dim]] && shape[dim] > 1) places = *kept[axes[dim]];
    part.shape.push_back(std::ssize(places));
    Indices longer;
    longer.reserve(part.indices.size() * places.size());
    for (const int64_t index : part.indices) {
      for (const int64_t place : places) longer.push_back(index * shape[dim] + place);
    }
    part.indices = std::move(longer);
  }
  return part;
}

std::vector<int> loops_of(const LoopNest& loops, std::string_view axes, int rank) {
  std::vector<int> found;
  for (int dim = 0; dim < rank; ++dim) found.push_back(loops.axis_of(axes, rank, dim));
  return found;
}

std::vector<int> loops_of_result(const Case& c, const LoopNest& loops, int rank) {
  const std::string& axes = find_operator(c.op).geometry.result_axes;
  if (!axes.empty()) return loops_of(loops, axes, rank);
  const std::vector<bool> free = free_axes(c);
  std::vector<int> found;
  for (int axis = 0; axis < loops.batch_rank(); ++axis) {
    if (free[axis] || rank == loops.batch_rank()) found.push_back(axis);
  }
  return found;
}

// Some rows of a softmax, or some rows and columns of a product. The short loops choose first, and
// leave the rest to the longer ones.
Kept choose_places(const Case& c, const LoopNest& loops, const std::vector<Shape>& suspects,
                   const Sampling& sampling) {
  const Operator& op = find_operator(c.op);
  std::vector<bool> free = free_axes(c);
  // The loop of an index along `dim` is not one of the result's.
  if (op.geometry.result_axes.empty())
    std::fill(free.begin() + loops.batch_rank(), free.end(), false);
  const Family family = op.family;
  double wanted = sampling.terms / (family == Family::Contraction ? 1
                                    : family == Family::Reduction ? 2
                                                                  : kTermsOfAnElement);
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(free); ++axis) {
    if (free[axis]) axes.push_back(axis);
    if (!free[axis]) wanted /= static_cast<double>(loops.lengths[axis]);
  }
  if (family != Family::Contraction) wanted = std::min(wanted, sampling.terms / kTermsOfAnElement);
  std::ranges::stable_sort(axes, {}, [&](int axis) { return loops.lengths[axis]; });
  Kept kept(free.size());
  auto left = static_cast<double>(axes.size());
  for (const int axis : axes) {
    const int64_t length = loops.lengths[axis];
    const double count = std::pow(wanted, 1 / left--);
    Indices& places = kept[axis].emplace();
    for (const Shape& source : suspects) places.push_back(source[axis]);
    places = places_with({length}, count, places, sampling.seed + axis);
    wanted /= static_cast<double>(places.size());
  }
  return kept;
}

std::optional<Excerpt> by_loop(const Case& c, const ResultTypes& results,
                               const std::vector<Shape>& suspects, const Sampling& sampling) {
  const LoopNest loops(c);
  if (numel(loops.lengths) == 0) return std::nullopt;
  std::vector<Shape> sources;
  for (size_t k = 0; k < results.size(); ++k) {
    for (const int64_t index : suspects[k])
      sources.push_back(source_of(c, 0, results[k].shape, index));
  }
  Kept kept = choose_places(c, loops, sources, sampling);
  double share = 1;
  for (size_t axis = 0; axis < kept.size(); ++axis) {
    if (kept[axis])
      share *= static_cast<double>(kept[axis]->size()) / static_cast<double>(loops.lengths[axis]);
  }
  if (share > 0.5) return std::nullopt;

  Excerpt excerpt = whole_of(c, 0);
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const Tensor* tensor = c.tensor(i);
    if (tensor == nullptr) continue;
    const std::vector<int> axes = loops_of(loops, slot_of(c, i).axes, tensor->rank());
    if (std::ranges::any_of(axes, [&](int axis) { return axis >= 0 && kept[axis]; }))
      excerpt.inputs[i] = along_loops(tensor->shape, axes, kept);
  }
  for (const ResultType& result : results) {
    const std::vector<int> axes = loops_of_result(c, loops, rank_of(result.shape));
    if (axes.size() != result.shape.size()) return std::nullopt;
    excerpt.results.push_back(along_loops(result.shape, axes, kept));
  }
  return excerpt;
}

// Whether the smaller call has the results that were taken from the large one.
bool is_consistent(Case c, const Excerpt& excerpt, const ResultTypes& results) {
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (Tensor* tensor = c.tensor(i)) {
      const Shape shape = excerpt.inputs[i] ? excerpt.inputs[i]->shape : tensor->shape;
      *tensor = make_tensor(tensor->dtype, shape, tensor->contents);
    }
  }
  const ResultTypes planned = find_operator(c.op).plan(c).results;
  for (size_t k = 0; k < results.size() && planned.size() == results.size(); ++k) {
    const Shape& shape = excerpt.results[k] ? excerpt.results[k]->shape : results[k].shape;
    if (planned[k].shape != shape || planned[k].dtype != results[k].dtype) return false;
  }
  return planned.size() == results.size();
}

}  // namespace

Excerpt whole_of(const Case& c, size_t results) {
  return {Excerpt::Parts(c.inputs.size()), Excerpt::Parts(results)};
}

std::optional<Excerpt> choose_excerpt(const Case& c, const ResultTypes& results,
                                      const std::vector<Shape>& suspects,
                                      const Sampling& sampling) {
  const Operator& op = find_operator(c.op);
  std::optional<Excerpt> excerpt;
  if (op.family == Family::Elementwise || op.family == Family::Lists) {
    excerpt = by_element(c, results, suspects, sampling);
  } else if (op.geometry.slices_agree) {
    excerpt = by_loop(c, results, suspects, sampling);
  }
  return excerpt && is_consistent(c, *excerpt, results) ? excerpt : std::nullopt;
}

Tensor gather(const View& view, const std::optional<Part>& part) {
  const Shape& shape = part ? part->shape : view.shape;
  const int64_t size = size_of(view.dtype);
  Packed values(view.dtype, numel(shape));
  if (!part) view.copy_to(values.bytes.data());
  const bool in_order = is_contiguous(view.shape, view.strides);
  for (size_t i = 0; part && i < part->indices.size(); ++i) {
    const int64_t index = part->indices[i];
    const int64_t offset = in_order ? index : offset_of(index, view.shape, view.strides);
    std::copy_n(view.address(offset), size, &values.bytes[i * size]);
  }
  return {{.dtype = view.dtype, .shape = shape, .strides = contiguous_strides(shape)},
          "",
          {std::move(values)}};
}

}  // namespace opsieve
