#include "devices/python.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <system_error>

#include "core/io/files.h"
#include "core/io/json.h"
#include "core/text.h"
#include "devices/guard_pages.h"

namespace opsieve {
namespace {

// What worker/bootstrap.py reads from the request memory.
std::string bootstrap_input(const std::string& data) {
  Json dtypes;
  for (const DType dtype : all_dtypes())
    dtypes.push_back(Json::array({name(dtype), size_of(dtype)}));
  Json sources;
  for (const auto& [file, text] : embedded_python()) sources[std::string(file)] = text;
  return fmt::format(R"({{"sources": {}, "dtypes": {}, "data": {}}})", sources.dump(),
                     dtypes.dump(), data);
}

// Becomes the interpreter, running a module's `main`. Returns only if it cannot.
void exec_module(Names words, const Names& module_and_arguments) {
  words.insert(words.end(), {"-c", std::string(embedded_python().at("worker/bootstrap.py"))});
  words.insert(words.end(), module_and_arguments.begin(), module_and_arguments.end());
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  execvp(argv[0], argv.data());
}

}  // namespace

Backend python_backend(const DeviceSpec& spec) {
  const std::string python = spec.python;
  const std::string framework = spec.framework();
  const std::string device = spec.hardware();
  if (!spec.torch_device() && device != "cpu")
    throw InputError(fmt::format("--device: {0} is known only as {0}:cpu", framework));
  const std::string impl = spec.impl;
  if (std::error_code error; !impl.empty() && !std::filesystem::is_regular_file(impl, error))
    throw InputError(fmt::format("--impl: {}: no such file", printable(impl)));
  const std::string advice =
      "pass --python the interpreter that has the framework (Python 3.9 or later)";
  const std::string backend = spec.compile_backend();
  const auto cache =
      !backend.empty() || framework == "mlx" ? std::make_shared<TemporaryFolder>() : nullptr;
  const auto run_interpreter = [=, guards = spec.guard_pages,
                                folder = cache ? cache->path.string() : ""] {
    if (guards) preload_guard_pages();
    exec_module({python}, {"opsieve.adapters.registry", framework, device, impl, backend, folder});
    send_message(kSocketFd, fmt::format("error cannot run {}: {}; {}", python,
                                        std::generic_category().message(errno), advice));
    // Leaving with "start" unread would reset the socket, and lose the message.
    receive_message(kSocketFd, -1);
  };
  // Accelerators compile a kernel for each new signature.
  return {
      .supervisor = run_interpreter,
      .preload = bootstrap_input("null"),
      .timeout = device == "cpu" && backend.empty() ? 10.0 : 120.0,
      // An interpreter, such as Triton's, takes milliseconds for each row.
      .elements_per_timeout = impl.empty() ? 0x1p22 : 0x1p10,
      .repeats = !backend.empty()     ? 8
                 : framework == "jax" ? 16
                                      : 1,
      .first_call_factor = 3,
      .slow_to_restart = device != "cpu" || (framework != "torch" && framework != "ort"),
      .cache = cache,
      .message_if_silent = fmt::format("{} ended without a word; {}", printable(python), advice)};
}

PythonOutput run_python(const std::string& python, const std::string& module,
                        const std::string& data, const Deadline& deadline) try {
  constexpr double kGraceSeconds = 1.5;  // of the 2 that a run has for its reports
  constexpr double kMaxSeconds = 60;
  SharedMemory request;
  SharedMemory reply;
  const std::string input = bootstrap_input(data);
  std::memcpy(request.map(input.size() + 1).data(), input.c_str(), input.size() + 1);
  bool ended = false;
  {
    // -S skips the site's start-up code, which may be slow, or import a framework.
    const Supervisor process([&] { exec_module({python, "-S"}, {module}); }, request, reply);
    const Stopwatch waited;
    const auto has_time = [&] {
      return waited.seconds() < (deadline.overdue(kGraceSeconds) ? kGraceSeconds : kMaxSeconds);
    };
    while (!ended && has_time()) ended = receive_message(process.socket(), 10) == "";
  }
  const std::span<const std::byte> bytes = reply.map();
  const char* const text = reinterpret_cast<const char*>(bytes.data());
  return {split({text, strnlen(text, bytes.size())}, '\n'),
          python + (ended ? " ended without an answer" : " did not answer in time")};
} catch (const DeviceError& error) {
  return {.ending = error.what()};
}

}  // namespace opsieve
