// exp and relu.
#include "devices/sim/operands.h"

namespace opsieve::sim {

Tensors run_unary(const Launch& launch) {
  const DeviceTensor& input = launch.tensor(0);
  const bool is_exp = launch.call.op == "exp";
  const DType dtype = is_exp && is_integral(input.dtype) ? DType::Float32 : input.dtype;
  const auto kernel = [&]<typename T>(T) {
    const DeviceTensor out = launch.output(0, dtype, input.shape, input.format);
    require(category(out.dtype) >= category(dtype),
            "result type can't be cast to the desired output type");
    std::vector<T> values = fetch<T>(input);
    for (T& x : values) {
      const bool keeps = launch.has(Fault::ReluNan) ? x > 0 : !(x < 0);
      x = is_exp ? static_cast<T>(std::exp(x)) : keeps ? x : 0;
    }
    put(values, out);
    return Tensors{out};
  };
  return is_integral(dtype) ? kernel(int64_t{}) : in_working_precision(dtype, kernel);
}

}  // namespace opsieve::sim
