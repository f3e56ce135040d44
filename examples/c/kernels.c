/* The smallest plug-in: one kernel, for one dtype and layout. */
#include <math.h>
#include <opsieve/plugin.h>

static int relu(OpsieveCall* call) {
  const float* x = call->inputs[0].tensor.data;
  float* y = call->outputs[0].tensor.data;
  const int64_t count = opsieve_numel(&call->inputs[0].tensor);
  for (int64_t i = 0; i < count; ++i) y[i] = x[i] > 0 || isnan(x[i]) ? x[i] : 0;
  return OPSIEVE_OK;
}

static const OpsieveKernel kernels[] = {
    {"relu", relu, "dtypes = ['float32'], contiguous = true"},
};

const OpsievePlugin* opsieve_plugin(void) {
  static const OpsievePlugin plugin = {
      .version = OPSIEVE_PLUGIN_VERSION, .kernels = kernels, .kernel_count = 1};
  return &plugin;
}
