// A plug-in over oneDNN 2. Format 3 is its nChw16c, so oneDNN reads what opsieve has packed.
#include <opsieve/plugin.h>

#include <array>
#include <oneapi/dnnl/dnnl.hpp>

namespace {

using dnnl::memory;

dnnl::stream& stream() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  static dnnl::stream only(engine);
  return only;
}

memory wrap(const OpsieveValue& value) {
  const DLTensor& t = value.tensor;
  const memory::dims shape(t.shape, t.shape + t.ndim);
  const auto tag = value.format == 3 ? memory::format_tag::nChw16c : memory::format_tag::nchw;
  const memory::desc layout(shape, memory::data_type::f32, tag);
  return {layout, stream().get_engine(), t.data};
}

int finish(memory result, const OpsieveCall* call) {
  memory output = wrap(call->outputs[0]);
  dnnl::reorder(result, output).execute(stream(), result, output);
  stream().wait();
  return OPSIEVE_OK;
}

int run_clone(OpsieveCall* call) { return finish(wrap(call->inputs[0]), call); }

int run_mul(OpsieveCall* call) {
  const memory a = wrap(call->inputs[0]);
  const memory b = wrap(call->inputs[1]);
  const memory::desc any(a.get_desc().dims(), memory::data_type::f32, memory::format_tag::any);
  const dnnl::binary::primitive_desc plan(
      {dnnl::algorithm::binary_mul, a.get_desc(), b.get_desc(), any}, stream().get_engine(), true);
  if (!plan) return opsieve_answer(call, OPSIEVE_UNSUPPORTED, "oneDNN has no kernel for these");
  const memory product(plan.dst_desc(), stream().get_engine());
  dnnl::binary(plan).execute(stream(),
                             {{DNNL_ARG_SRC_0, a}, {DNNL_ARG_SRC_1, b}, {DNNL_ARG_DST, product}});
  return finish(product, call);
}

constexpr const char* kTakes =
    "dtypes = ['float32'], ranks = [4], formats = [3], contiguous = true, broadcast = false, "
    "empty = false";
constexpr std::array<OpsieveKernel, 2> kKernels{
    {{"clone", run_clone, kTakes}, {"mul", run_mul, kTakes}}};

}  // namespace

const OpsievePlugin* opsieve_plugin() {
  static const OpsievePlugin plugin{OPSIEVE_PLUGIN_VERSION, "oneDNN", kKernels.data(),
                                    kKernels.size()};
  return &plugin;
}
