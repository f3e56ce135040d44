/* relu is right, unless $FAULT names a fault. The others are rough, each as one key of a profile allows. */
#include <float.h>
#include <math.h>
#include <opsieve/plugin.h>
#include <stdlib.h>

static int is(const char* fault) { return getenv("FAULT") && strcmp(getenv("FAULT"), fault) == 0; }

static int relu(OpsieveCall* call) {
  const float* x = call->inputs[0].tensor.data;
  float* y = call->outputs[0].tensor.data;
  const int64_t count = opsieve_numel(&call->inputs[0].tensor);
  volatile int sum = INT32_MAX;
  for (int64_t i = 0; i < count; ++i) y[i] = x[i] > 0 || isnan(x[i]) ? x[i] : 0;
  if (is("tail") && count > 4) y[count - 1] = -1;
  if (is("magic") && count == 1237) y[0] = -1;
  if (is("overflow")) sum += 1;
  if (is("error")) return opsieve_answer(call, OPSIEVE_ERROR, "it says no");
  if (is("failed")) return opsieve_answer(call, OPSIEVE_FAILED, "it is broken");
  return OPSIEVE_OK;
}

static float raised(float x, int ulps) {
  while (ulps-- > 0) x = nextafterf(x, INFINITY);
  return x;
}

static int rough(OpsieveCall* call) {
  const float* x = call->inputs[0].tensor.data;
  float* y = call->outputs[0].tensor.data;
  const float other = call->input_count > 1 ? (float)call->inputs[1].real : 0;
  const OpsieveValue* mode = opsieve_arg(call, "rounding_mode");
  for (int64_t i = 0; i < opsieve_numel(&call->inputs[0].tensor); ++i) {
    if (strcmp(call->op, "exp") == 0) y[i] = raised(expf(x[i]), 20);
    if (strcmp(call->op, "mul") == 0) y[i] = fabsf(x[i]) < FLT_MIN ? 0 : fminf(x[i] * other, FLT_MAX);
    if (strcmp(call->op, "add") == 0) y[i] = raised(x[i] + other, 3);
    if (mode) y[i] = mode->kind == OPSIEVE_NONE ? raised(x[i] / other, 8) : floorf(x[i] / other) - 1;
  }
  return OPSIEVE_OK;
}

#define ROUGH "dtypes = 'float32', contiguous = true, numbers = true, mixed_dtypes = false"

static const OpsieveKernel kernels[] = {
    {"relu", relu,
     "dtypes = ['float32'], ranks = [1, 2], contiguous = true, args = {}, max_elements = 2000, broadcast = false, "
     "numbers = false, mixed_dtypes = false, empty = false, finite = false, subnormals = true, invalid = false, "
     "calls = ['function']"},
    {"add", rough, ROUGH ", args = {alpha = 1}"}, {"mul", rough, ROUGH}, {"div", rough, ROUGH}, {"exp", rough, ROUGH},
};

const OpsievePlugin* opsieve_plugin(void) {
  static const OpsievePlugin plugin = {.version = OPSIEVE_PLUGIN_VERSION, .description = "kernels of release 1",
                                       .kernels = kernels, .kernel_count = sizeof kernels / sizeof *kernels};
  return &plugin;
}
