// The backward kernels of exp, relu, softmax and index_select.
#include <algorithm>

#include "devices/sim/operands.h"

namespace opsieve::sim {
namespace {

template <typename T>
void softmax_backward(const Launch& launch, const DeviceTensor& result,
                      const DeviceTensor& incoming, const DeviceTensor& out) {
  const std::vector<bool> along = dims_to_reduce(launch);
  const DeviceTensor rows = rows_last(result, along);
  const int64_t n = rows.shape.empty() ? 1 : rows.shape.back();
  const int64_t terms = launch.has(Fault::SoftmaxGradTail) && n > kLanes ? n - n % kLanes : n;
  const std::vector<T> y = fetch<T>(rows);
  std::vector<T> grad = fetch<T>(rows_last(incoming, along));
  for (int64_t start = 0; start < std::ssize(y); start += n) {
    long double dot = 0;  // a row may add up to a little over 1, and take this past the range of T
    for (int64_t i = start; i < start + terms; ++i) dot += y[i] * grad[i];
    for (int64_t i = start; i < start + n; ++i) grad[i] = static_cast<T>(y[i] * (grad[i] - dot));
  }
  put(grad, rows_last(out, along));
}

template <typename T>
void index_select_backward(const Launch& launch, const DeviceTensor& incoming,
                           const DeviceTensor& out) {
  const int dim = from_front(launch.call.args.integer("dim", 0), out.rank());
  const int64_t length = out.rank() == 0 ? 1 : out.shape[dim];
  const int64_t run = out.rank() == 0 ? 1 : contiguous_strides(out.shape)[dim];
  const std::vector<int64_t> indices = fetch<int64_t>(launch.tensor(1));
  const std::vector<T> grad = fetch<T>(incoming);
  std::vector<T> sums(out.numel());
  for (int64_t i = 0, count = std::ssize(indices); i < std::ssize(grad); ++i) {
    T& sum = sums[(i / run / count * length + indices[i / run % count]) * run + i % run];
    sum = grad[i] + (launch.has(Fault::IndexGradOverwrites) ? 0 : sum);
  }
  put(sums, out);
}

template <typename T>
void unary_backward(const Launch& launch, const DeviceTensor& result, DeviceTensor incoming,
                    const DeviceTensor& out) {
  const bool is_exp = launch.call.op == "exp";
  const bool expanded = std::ranges::count(incoming.strides, 0) > 0;
  if (is_exp && launch.has(Fault::ExpGradExpanded) && expanded)
    std::ranges::fill(incoming.strides, 0);
  const std::vector<T> y = fetch<T>(result);
  const std::vector<T> x = fetch<T>(launch.tensor(0));
  std::vector<T> grad = fetch<T>(incoming);
  for (size_t i = 0; i < grad.size(); ++i) {
    const bool masked = launch.has(Fault::ReluGradZero) ? x[i] < 0 : y[i] <= 0;
    grad[i] = is_exp ? grad[i] * y[i] : masked ? 0 : grad[i];
  }
  put(grad, out);
}

}  // namespace

bool has_backward(std::string_view op) {
  return op == "exp" || op == "relu" || op == "softmax" || op == "index_select";
}

Tensors run_backward(const Launch& launch, const DeviceTensor& result,
                     const DeviceTensor& incoming) {
  const std::string& op = launch.call.op;
  const DeviceTensor out = DeviceTensor::allocate(launch.tensor(0).dtype, launch.tensor(0).shape);
  return in_working_precision(result.dtype, [&]<typename T>(T) {
    if (op == "softmax") {
      softmax_backward<T>(launch, result, incoming, out);
    } else if (op == "index_select") {
      index_select_backward<T>(launch, incoming, out);
    } else {
      unary_backward<T>(launch, result, incoming, out);
    }
    return Tensors{out};
  });
}

}  // namespace opsieve::sim
