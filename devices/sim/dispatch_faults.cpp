// Narrow planted faults of the dispatcher: for one rare combination or size it picks a special
// kernel, which misreads an operand or an argument.
#include "devices/sim/kernels.h"

namespace opsieve::sim {
namespace {

void read_as_scalar(DeviceTensor* tensor) {
  if (tensor != nullptr) tensor->strides.assign(tensor->rank(), 0);
}

bool repeats(const DeviceTensor& tensor) {
  return span_of(tensor.shape, tensor.strides) < tensor.numel();
}

void misdispatch_mul(Launch& launch, DeviceTensor& a, DeviceTensor* b) {
  if (launch.has(Fault::MulNzInt8) && a.dtype == DType::Int8 && a.format == kFormatFractalNz &&
      launch.call.form == Form::InPlace && a.blocks) {
    a.blocks.emplace(a.format, a.shape, DType::Float16);
  }
  if (launch.has(Fault::MulExpandedResize) && a.dtype == DType::Int64 && repeats(a) &&
      !launch.call.out.empty() && launch.call.out[0].numel() < a.numel()) {
    read_as_scalar(b);
  }
  if (launch.has(Fault::MulSize) && a.numel() == 5000) read_as_scalar(b);
}

void misdispatch_div(Launch& launch, const DeviceTensor& a, DeviceTensor* b, Args& args) {
  const auto* mode = args.get<std::string>("rounding_mode");
  if (launch.has(Fault::DivHostFractal) && a.format == kFormatFractalZ && b != nullptr && b->host &&
      mode != nullptr && *mode == "trunc") {
    args.set("rounding_mode", "floor");
  }
  if (launch.has(Fault::DivSize) && a.shape.back() == 1531) read_as_scalar(b);
}

void misdispatch_std_mean(const Launch& launch, const DeviceTensor& a, Args& args) {
  if ((launch.has(Fault::StdNamedBlocked) && a.dtype == DType::Complex128 && !a.names.empty() &&
       a.format == kFormatNc1hwc0) ||
      (launch.has(Fault::StdSize) && a.shape.back() == 768)) {
    args.erase("unbiased");
    args.set("correction", Number::of_int(0));
  }
}

void misdispatch_topk(const Launch& launch, const DeviceTensor& a, Args& args) {
  if ((launch.has(Fault::TopkFractalOut) && a.dtype == DType::UInt8 &&
       a.format == kFormatFractalZ && !launch.call.out.empty() &&
       !launch.call.out[1].contiguous()) ||
      (launch.has(Fault::TopkSize) && args.integer("k", 0) == 1000)) {
    args.set("largest", Number::of_bool(!args.flag("largest", true)));
  }
}

}  // namespace

void plant_dispatch_faults(Launch& launch, Args& args) {
  auto* first = std::get_if<DeviceTensor>(&launch.inputs.front());
  auto* last = std::get_if<DeviceTensor>(&launch.inputs.back());
  if (first == nullptr || first->rank() == 0) return;
  if (launch.call.op == "mul") misdispatch_mul(launch, *first, last);
  if (launch.call.op == "div") misdispatch_div(launch, *first, last, args);
  if (launch.call.op == "std_mean") misdispatch_std_mean(launch, *first, args);
  if (launch.call.op == "topk") misdispatch_topk(launch, *first, args);
}

}  // namespace opsieve::sim
