// A CUDA plug-in. Its tensors lie in managed memory, so opsieve sees writes outside them too.
#include <cuda_runtime.h>
#include <opsieve/plugin.h>

namespace {

__global__ void multiply(const float* a, const float* b, float* product, int64_t count) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) product[i] = a[i] * b[i];
}

float* floats(const OpsieveValue& value) { return static_cast<float*>(value.tensor.data); }

int mul(OpsieveCall* call) {
  constexpr int kThreads = 256;
  const int64_t count = opsieve_numel(&call->outputs[0].tensor);
  if (count == 0) return OPSIEVE_OK;
  multiply<<<(count + kThreads - 1) / kThreads, kThreads>>>(
      floats(call->inputs[0]), floats(call->inputs[1]), floats(call->outputs[0]), count);
  cudaError_t error = cudaGetLastError();
  if (error == cudaSuccess) error = cudaDeviceSynchronize();
  return error == cudaSuccess ? OPSIEVE_OK
                              : opsieve_answer(call, OPSIEVE_FAILED, cudaGetErrorString(error));
}

// Without a GPU there is no memory, and each call is counted as unsupported.
void* allocate(size_t bytes) {
  void* memory = nullptr;
  return cudaMallocManaged(&memory, bytes) == cudaSuccess ? memory : nullptr;
}

void release(void* memory) { cudaFree(memory); }

const OpsieveKernel kKernels[] = {
    {"mul", mul, "dtypes = ['float32'], contiguous = true, broadcast = false"},
};

}  // namespace

const OpsievePlugin* opsieve_plugin() {
  static const OpsievePlugin plugin{OPSIEVE_PLUGIN_VERSION, "CUDA", kKernels, 1, allocate, release,
                                    {kDLCUDAManaged, 0}};
  return &plugin;
}
