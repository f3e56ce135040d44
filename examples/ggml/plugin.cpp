// A plug-in over ggml's CPU back end. docs/plugins.md says how to build it.
#include "graph.h"

const OpsievePlugin* opsieve_plugin() {
  using namespace ggml_plugin;
  static const std::vector<OpsieveKernel> kernels = [] {
    std::vector<OpsieveKernel> all;
    for (const auto part : {elementwise_kernels(), movement_kernels(), row_kernels(),
                            product_kernels(), image_kernels()})
      all.insert(all.end(), part.begin(), part.end());
    return all;
  }();
  static const OpsievePlugin plugin{OPSIEVE_PLUGIN_VERSION, "ggml's CPU back end", kernels.data(),
                                    kernels.size()};
  return &plugin;
}
