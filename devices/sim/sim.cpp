#include "devices/sim/sim.h"

#include <unistd.h>

#include <algorithm>
#include <unordered_map>

#include "devices/serve.h"
#include "devices/sim/kernels.h"

namespace opsieve::sim {
namespace {

const std::unordered_map<std::string_view, Tensors (*)(const Launch&)> kKernels{
    {"mul", run_elementwise},
    {"div", run_elementwise},
    {"exp", run_unary},
    {"relu", run_unary},
    {"where", run_where},
    {"cat", run_cat},
    {"sum", run_sum},
    {"std_mean", run_std_mean},
    {"topk", run_topk},
    {"softmax", run_softmax},
    {"mm", run_mm},
    {"index_select", run_index_select},
    {"ifmr", run_ifmr},
    {"to", run_copy},
    {"copy_", run_copy},
    {"clone", run_copy},
    {"_int_mm", run_mm},
    {"_scaled_mm", run_scaled_mm},
    {"quantize_per_tensor", run_quantize},
    {"quantize_per_channel", run_quantize},
    {"dequantize_per_tensor", run_dequantize},
    {"dequantize_per_channel", run_dequantize}};

Tensors dispatch(const Launch& launch) {
  if (launch.chip.broken)
    throw Refusal(Outcome::Status::Failed, "an illegal memory access was encountered");
  const auto kernel = kKernels.find(launch.call.op);
  require_support(kernel != kKernels.end(), "sim has no kernel for this operator");
  return kernel->second(launch);
}

// Returns whether the worker can go on.
bool answer(Chip& chip, Request& request, ReplyWriter& reply) {
  Call& call = request.call;
  Transfer transfer(call, request.memory);
  Launch launch{chip, call};
  for (const Operand& operand : call.inputs) {
    if (const auto* tensor = std::get_if<Placed>(&operand))
      launch.inputs.emplace_back(transfer.upload(*tensor));
    if (const auto* number = std::get_if<Number>(&operand)) launch.inputs.emplace_back(*number);
  }
  if (call.form == Form::InPlace) launch.destinations.push_back(launch.tensor(0));
  for (const Placed& out : call.out) launch.destinations.push_back(transfer.upload(out));

  plant_dispatch_faults(launch, call.args);

  try {
    require_support(call.grad_outputs.empty() || has_backward(call.op),
                    "sim has no backward kernel for this operator");
    Tensors results = dispatch(launch);
    if (!call.grad_outputs.empty())
      results =
          run_backward(launch, results[0], transfer.upload(std::get<Placed>(call.grad_outputs[0])));
    reply.begin(Outcome::Status::Returned, "", results.size());
    for (const DeviceTensor& result : results) {
      const bool aliases = std::ranges::any_of(launch.inputs, [&](const Argument& input) {
        const auto* tensor = std::get_if<DeviceTensor>(&input);
        return tensor != nullptr && tensor->storage == result.storage;
      });
      result.copy_to(
          reply.add_result(result.dtype, result.shape, call.form != Form::Function, aliases));
    }
  } catch (const Refusal& refusal) {
    reply.begin(refusal.status, refusal.what(), 0);
    if (retires(refusal.status)) return false;
  }
  transfer.download();
  return true;
}

void be_worker(const std::string& description, const Faults& faults) {
  send_ready(description);
  Chip chip{.faults = faults, .clock = static_cast<uint64_t>(getpid()) << 32};
  serve([&](Request& request, ReplyWriter& reply) {
    ++chip.clock;
    return answer(chip, request, reply);
  });
}

}  // namespace

DeviceTensor Launch::output(size_t index, DType dtype, const Shape& shape, int format) const {
  if (destinations.empty()) return DeviceTensor::allocate(dtype, shape, format);
  const DeviceTensor& given = destinations[index];
  if (given.shape == shape) return given;
  require(call.form != Form::InPlace, "the output doesn't match the broadcast shape");
  const bool retyped = call.op == "mul" && has(Fault::MulOutDtype);
  return DeviceTensor::allocate(retyped ? dtype : given.dtype, shape, given.format);
}

Backend backend(std::string_view faults) {
  const std::string planted = join(split(faults, ','), ", ");
  const std::string description =
      "a model of an accelerator" + (planted.empty() ? "" : ", with planted faults: " + planted);
  const Faults on(faults);
  return {.supervisor = [=] { supervise([&] { be_worker(description, on); }); },
          .has = [](std::string_view op) { return kKernels.contains(op); },
          .has_gradients = has_backward,
          .timeout = 5,
          .message_if_silent = "its process could not be made"};
}

}  // namespace opsieve::sim
