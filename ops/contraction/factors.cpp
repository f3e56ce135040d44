#include "ops/contraction/factors.h"

#include "ops/indexing/scattering.h"

namespace opsieve {

Factors::Factors(const Case& c, size_t first, bool transposed)
    : first_(first), transposed_(transposed) {
  std::array shapes{c.tensor(first)->shape, c.tensor(first + 1)->shape};
  if (shapes[0].empty() || shapes[1].empty()) return;
  is_vector_ = {shapes[0].size() == 1, shapes[1].size() == 1};
  if (is_vector_[0]) shapes[0].insert(shapes[0].begin(), 1);
  if (is_vector_[1]) shapes[1].insert(transposed ? shapes[1].begin() : shapes[1].end(), 1);
  m = shapes[0].end()[-2];
  k = shapes[0].back();
  n = shapes[1].end()[transposed ? -2 : -1];
  fits = shapes[1].end()[transposed ? -1 : -2] == k;
  for (Shape& shape : shapes) shape.resize(shape.size() - 2);
  batch_.assign(std::max(shapes[0].size(), shapes[1].size()), 1);
  for (const Shape& shape : shapes) {
    for (int back = 1; back <= rank_of(shape); ++back) {
      if (shape.end()[-back] != 1) batch_.end()[-back] = shape.end()[-back];
    }
  }
  for (const size_t side : {0, 1}) {
    fits = fits && broadcasts_to(shapes[side], batch_);
    strides_[side] =
        broadcast_strides(shapes[side], contiguous_strides(shapes[side]), rank_of(batch_));
  }
}

Shape Factors::result_shape() const {
  Shape shape = batch_;
  if (!is_vector_[0]) shape.push_back(m);
  if (!is_vector_[1]) shape.push_back(n);
  return shape;
}

Sum Factors::sum(const Arithmetic& math, const DenseInput& a, const DenseInput& b,
                 int64_t index) const {
  const int64_t row = (matrix_of(0, index / n / m) * m + index / n % m) * k;
  const int64_t matrix = matrix_of(1, index / n / m);
  Sum total(math, k);
  for (int64_t i = 0; i < k; ++i) total.add_product(a[row + i], b[in_second(matrix, i, index % n)]);
  return total;
}

void Factors::differentiate(Backward& call, const std::optional<Enclosure>& alpha) const {
  for (const size_t side : {0, 1}) {
    if (call.wants(first_ + side)) differentiate_side(call, side, alpha);
  }
}

// grad·bᵀ, or aᵀ·grad. The products for a factor that is broadcast are one long sum, or are each
// stored and then added.
void Factors::differentiate_side(Backward& call, size_t side,
                                 const std::optional<Enclosure>& alpha) const {
  const Arithmetic& math = call.math;
  const DenseInput& other = call.input(first_ + 1 - side);
  std::map<int64_t, std::vector<int64_t>> uses;  // of each of its matrices
  for (int64_t batch = 0; batch < numel(batch_); ++batch)
    uses[matrix_of(side, batch)].push_back(batch);
  const int64_t depth = side == 0 ? n : m;
  for (const int64_t index :
       call.elements(first_ + side, depth * (uses.empty() ? 1 : std::ssize(uses[0])) + 16)) {
    const std::vector<int64_t>& batches = uses[index / k / (side == 0 ? m : n)];
    const bool inner_last = side == 0 || transposed_;
    const int64_t inner = inner_last ? index % k : index / n % k;
    const int64_t outer = inner_last ? index / k % (side == 0 ? m : n) : index % n;
    Sum sum(math);
    Wide parts = 0;
    for (const int64_t batch : batches) {
      const int64_t matrix = matrix_of(1 - side, batch);
      const Wide before = sum.truth();
      for (int64_t i = 0; i < depth; ++i) {
        sum.add_product(
            call.incoming()[side == 0 ? (batch * m + outer) * n + i : (batch * m + i) * n + outer],
            other[side == 0 ? in_second(matrix, inner, i) : (matrix * m + i) * k + inner]);
      }
      parts += std::abs(sum.truth() - before);
    }
    Enclosure y = alpha
                      ? hull(sum.scaled_total(*alpha), call.chain(math.stored(sum.total()), *alpha))
                      : sum.total();
    if (batches.size() > 1 && is_narrow(math.dtype()))
      y = call.steps.widened(call.steps.widened(y, parts, 1), 0, batches.size());
    call.set(first_ + side, index, y);
  }
}

void differentiate_addend(Backward& call, size_t input, const Enclosure& factor) {
  if (!call.wants(input)) return;
  call.accumulate(input, Adding::InWorkingPrecision);
  Cursor place = broadcast_cursor(*call.c.tensor(input), call.forward.shape());
  for (int64_t i = 0; i < call.incoming().size(); ++i, place.next()) {
    if (call.wants(input, place.offset()))
      call.add(input, place.offset(), call.chain(call.grad(i), factor));
  }
}

}  // namespace opsieve
