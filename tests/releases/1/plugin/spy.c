/* Appends each call that it gets to the file $CALLS, as a line of JSON, and computes nothing. */
#include <opsieve/plugin.h>
#include <stdio.h>
#include <stdlib.h>

static FILE* calls;

static void put_list(const char* key, const int64_t* list, size_t length) {
  fprintf(calls, ", \"%s\": [", key);
  for (size_t i = 0; i < length; ++i) fprintf(calls, "%s%lld", i ? ", " : "", (long long)list[i]);
  fputs("]", calls);
}

static void put_bytes(const DLTensor* t, int blocked) {
  const int width = t->dtype.bits / 8;
  fputs(", \"bytes\": \"", calls);
  for (int64_t i = 0; i < (blocked ? 16 : opsieve_numel(t)); ++i) {
    int64_t place = blocked ? i : 0, rest = i;
    for (int d = t->ndim - 1; d >= 0 && !blocked; rest /= t->shape[d--])
      place += rest % t->shape[d] * t->strides[d];
    for (int b = width - 1; b >= 0; --b) fprintf(calls, "%02x", ((uint8_t*)t->data)[place * width + b]);
    fputs(" ", calls);
  }
  fputs("\"", calls);
}

static void put_value(const OpsieveValue* v, int with_contents) {
  const DLTensor* t = &v->tensor;
  fprintf(calls, "{\"kind\": %d", v->kind);
  if (v->kind == OPSIEVE_BOOL || v->kind == OPSIEVE_INT) fprintf(calls, ", \"integer\": %lld", (long long)v->integer);
  if (v->kind >= OPSIEVE_BOOL && v->kind <= OPSIEVE_COMPLEX) fprintf(calls, ", \"real\": \"%.17g\"", v->real);
  if (v->kind == OPSIEVE_COMPLEX) fprintf(calls, ", \"imag\": \"%.17g\"", v->imag);
  if (v->kind == OPSIEVE_TEXT) fprintf(calls, ", \"text\": \"%s\"", v->text);
  if (v->kind == OPSIEVE_LIST) put_list("list", v->list, v->length);
  if (v->kind == OPSIEVE_TENSOR) {
    fprintf(calls, ", \"dtype\": [%d, %d], \"format\": %d, \"device\": [%d, %d]", t->dtype.code,
            t->dtype.bits, v->format, t->device.device_type, t->device.device_id);
    put_list("shape", t->shape, t->ndim);
    if (v->format < 0) put_list("strides", t->strides, t->ndim);
    if (with_contents) put_bytes(t, v->format >= 0);
  }
  fputs("}", calls);
}

static int spy(OpsieveCall* call) {
  calls = fopen(getenv("CALLS"), "a");
  fprintf(calls, "{\"op\": \"%s\", \"inputs\": [", call->op);
  for (size_t i = 0; i < call->input_count; ++i) fputs(i ? ", " : "", calls), put_value(&call->inputs[i], 1);
  fputs("], \"outputs\": [", calls);
  for (size_t i = 0; i < call->output_count; ++i) fputs(i ? ", " : "", calls), put_value(&call->outputs[i], 0);
  fputs("], \"args\": {", calls);
  for (size_t i = 0; i < call->arg_count; ++i) {
    fprintf(calls, "%s\"%s\": ", i ? ", " : "", call->args[i].name);
    put_value(opsieve_arg(call, call->args[i].name), 1);
  }
  fputs("}}\n", calls);
  fclose(calls);
  return opsieve_answer(call, OPSIEVE_UNSUPPORTED, "it only watches");
}

static const OpsieveKernel kernels[] = {
    {"cat", spy, "formats = [3, 4, 29]"}, {"stack", spy, NULL},
    {"mul", spy, "calls = ['function', 'inplace', 'out']"}, {"topk", spy, "calls = 'out'"},
    {"add", spy, NULL}, {"clamp", spy, NULL}, {"layer_norm", spy, NULL},
    {"gelu", spy, NULL},
};

const OpsievePlugin* opsieve_plugin(void) {
  static const OpsievePlugin plugin = {OPSIEVE_PLUGIN_VERSION, "a spy", kernels, sizeof kernels / sizeof *kernels,
                                       malloc, free, {kDLCUDAManaged, 3}};
  return &plugin;
}
