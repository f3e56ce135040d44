#include "search/environment.h"

#include <fmt/core.h>

#include <charconv>

namespace opsieve {

std::string from_environment(const char* variable, const std::string& fallback) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0' ? value : fallback;
}

Setup setup_from_environment() {
  const std::string python = from_environment("OPSIEVE_PYTHON", DeviceSpec{}.python);
  const std::string against = from_environment("OPSIEVE_AGAINST");
  Setup setup{{from_environment("OPSIEVE_DEVICE", DeviceSpec{}.name), python}};
  setup.device.impl = from_environment("OPSIEVE_IMPL");
  if (!against.empty()) setup.against = {against, python};
  setup.profile = profile_for(setup.device, from_environment("OPSIEVE_PROFILE"));
  return setup;
}

TriageOptions triage_from_environment() {
  const std::string known = from_environment("OPSIEVE_KNOWN");
  return {.known = known.empty() ? std::vector<KnownIssue>{} : load_known({known})};
}

uint64_t number_from_environment(const char* variable, uint64_t fallback) {
  const std::string text = from_environment(variable, std::to_string(fallback));
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || *end != '\0') {
    throw InputError(
        fmt::format("{}: expected a whole number, not '{}'", variable, printable(text, 40)));
  }
  return number;
}

}  // namespace opsieve
