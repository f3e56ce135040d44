/* A plug-in whose relu has the fault that the variable FAULT names. */
#include <math.h>
#include <opsieve/plugin.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

static int is(const char* fault) { return getenv("FAULT") && strcmp(getenv("FAULT"), fault) == 0; }

/* A device with room for 8 blocks. */
static int blocks;
static void* take_block(size_t size) { return blocks < 8 ? ++blocks, malloc(size) : NULL; }
static void free_block(void* block) { --blocks, free(block); }

/* In AddressSanitizer's shadow gap, as CUDA's driver does. */
static int maps_low_memory(void) {
  void* const wanted = (void*)0x10000000000;
  char* const got = mmap(wanted, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return got == wanted && ++*got;
}

static int relu(OpsieveCall* call) {
  const float* x = call->inputs[0].tensor.data;
  float* y = call->outputs[0].tensor.data;
  const int64_t count = opsieve_numel(&call->inputs[0].tensor);
  const int64_t whole_vectors = (count + 3) / 4 * 4;
  volatile float read = 0;
  volatile int sum = INT32_MAX - 5;
  for (int64_t i = 0; i < count - (is("tail") && count > 16); ++i)
    y[i] = x[i] > 0 || isnan(x[i]) ? x[i] : 0;
  if (is("reads") && count > 4) read = x[whole_vectors - 1];
  if (is("writes") && count > 4 && count < whole_vectors) y[count] = read;
  if (is("overflows")) sum += (int)count;
  if (is("magic") && count == 1237) y[0] = -1;
  if (is("narrow") && count % 64 == 47 && count / 64 == 11) y[0] = -1;
  blocks += is("leaks");
  if (is("answer")) return 42;
  if (is("lacks")) return opsieve_answer(call, OPSIEVE_UNSUPPORTED, "not today");
  if (is("scribbles")) memset(call, 0xEE, sizeof *call);
  return is("scribbles") ? OPSIEVE_ERROR : OPSIEVE_OK;
}

/* Right for any strides, in place and with `out`, and it rejects a bad dim. */
static int cumsum(OpsieveCall* call) {
  const DLTensor* x = &call->inputs[0].tensor;
  const int64_t dim = opsieve_arg(call, "dim")->integer;
  if (call->output_count == 0 || x->ndim != 1 || dim < -1 || dim > 0)
    return is("accepts") ? OPSIEVE_OK : opsieve_answer(call, OPSIEVE_ERROR, "a bad dim");
  const DLTensor* y = &call->outputs[0].tensor;
  uint64_t total = 0;
  for (int64_t i = 0; i < x->shape[0]; ++i) {
    total += ((const uint64_t*)x->data)[i * x->strides[0]];
    ((uint64_t*)y->data)[i * (is("strides") ? 1 : y->strides[0])] = total;
  }
  return OPSIEVE_OK;
}

const OpsievePlugin* opsieve_plugin(void) {
  static OpsieveKernel kernels[] = {
      {"relu", relu, "dtypes = ['float32'], contiguous = true"},
      {"cumsum", cumsum,
       "dtypes = 'int64'\nranks = 1\nmixed_dtypes = false\ncalls = ['function', 'out']"}};
  static OpsievePlugin plugin = {OPSIEVE_PLUGIN_VERSION, "faulty", kernels, 2};
  if (is("accepts"))
    kernels[1].takes = "dtypes = 'int64', ranks = 1, mixed_dtypes = false, invalid = true";
  if (is("own-memory") || is("writes")) plugin.allocate = malloc, plugin.release = free;
  if (is("leaks")) plugin.allocate = take_block, plugin.release = free_block;
  if (is("driver") && !maps_low_memory()) return NULL;
  if (is("version")) plugin.version = 99;
  if (is("count")) plugin.kernel_count = (size_t)-1;
  if (is("no-run")) kernels[0].run = NULL;
  if (is("wild-name")) kernels[0].op = (const char*)8;
  if (is("unknown-op")) kernels[0].op = "rellu";
  if (is("bad-takes")) kernels[0].takes = "dtype = 'float32'";
  if (is("bad-toml")) kernels[0].takes = "dtypes = [";
  return is("null") ? NULL : &plugin;
}
