#include "devices/plugin.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include "core/io/toml.h"
#include "devices/coverage.h"
#include "devices/plugin_call.h"
#include "devices/sanitizers.h"
#include "devices/serve.h"

namespace opsieve {
namespace {

void check_plugin(const OpsievePlugin* plugin) {
  if (plugin == nullptr) throw DeviceError("its opsieve_plugin() returned NULL");
  if (plugin->version < 1 || plugin->version > OPSIEVE_PLUGIN_VERSION) {
    throw DeviceError(fmt::format(
        "it says that it is of version {} of the plug-in interface, and this opsieve has version "
        "{}; set its version to OPSIEVE_PLUGIN_VERSION, and build it with this opsieve's header",
        plugin->version, OPSIEVE_PLUGIN_VERSION));
  }
  if (plugin->kernels == nullptr || static_cast<ptrdiff_t>(plugin->kernel_count) <= 0)
    throw DeviceError("it must list at least one kernel");
  if ((plugin->allocate == nullptr) != (plugin->release == nullptr))
    throw DeviceError("it must give both allocate and release, or neither");
  for (size_t i = 0; i < plugin->kernel_count; ++i) {
    if (plugin->kernels[i].op == nullptr || plugin->kernels[i].run == nullptr)
      throw DeviceError(fmt::format("kernel {} has NULL for op or run", i));
  }
}

const OpsievePlugin& load_plugin(const Path& file) {
  void* library = dlopen(file.c_str(), RTLD_NOW);
  if (library == nullptr) {
    const std::string cause = dlerror();
    const bool lacks_runtime = cause.find("san_") != std::string::npos;
    throw DeviceError(cause + (lacks_runtime ? "; with clang's sanitizers, link it with "
                                               "-shared-libsan, as opsieve_add_fuzzer does"
                                             : ""));
  }
  const auto entry = reinterpret_cast<decltype(&opsieve_plugin)>(dlsym(library, "opsieve_plugin"));
  if (entry == nullptr) throw DeviceError("it defines no opsieve_plugin(); see opsieve/plugin.h");
  const OpsievePlugin* plugin = entry();
  check_plugin(plugin);
  watch_plugin(library);
  return *plugin;
}

void be_plugin_worker(const Path& file, const WorkerLog& log) {
  log.capture();
  const OpsievePlugin& plugin = load_plugin(file);
  send_ready(plugin.description != nullptr ? plugin.description : "a plug-in", manifest_of(plugin));
  serve([&](Request& request,
            ReplyWriter& reply) { return answer_by_plugin(plugin, request, reply); },
        [&] { log.forward(); });
}

}  // namespace

std::string manifest_of(const OpsievePlugin& plugin) {
  Json manifest = Json::array();
  for (size_t i = 0; i < plugin.kernel_count; ++i) {
    const OpsieveKernel& kernel = plugin.kernels[i];
    const Json takes = reading(printable(kernel.op, 60) + ": takes", [&] {
      std::string text = kernel.takes != nullptr ? kernel.takes : "";
      text.erase(text.find_last_not_of(", \n") + 1);
      return parse_toml(text.find('\n') != std::string::npos ? "[t]\n" + text
                                                             : "t = {" + text + "}")["t"];
    });
    manifest.push_back({{"function", kernel_label(plugin, i)},
                        {"op", kernel.op},
                        {"takes", takes},
                        {"native", true}});
  }
  return manifest.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Backend plugin_backend(const Path& file) {
  if (std::error_code error; !std::filesystem::is_regular_file(file, error))
    throw InputError(fmt::format("--device: {}: no such file", printable(file.string())));
  const Path whole = std::filesystem::absolute(file);
  preload_sanitizers(whole);
  const auto body = [=] {
    const WorkerLog log;
    supervise([&] { be_plugin_worker(whole, log); }, [&] { return log.exit_report(); });
  };
  return {.supervisor = body,
          .timeout = 10,
          .elements_per_timeout = 1 << 18,
          .first_call_factor = 3,
          .message_if_silent = "its process could not be made"};
}

}  // namespace opsieve
