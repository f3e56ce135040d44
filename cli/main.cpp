#include <malloc.h>

#include <new>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/signals.h"

namespace opsieve {
namespace {

int dispatch(int argc, const char* const* argv) {
  const std::variant<Options, int> parsed = parse_options(argc, argv);
  const auto* options = std::get_if<Options>(&parsed);
  if (options == nullptr) return std::get<int>(parsed);
  if (options->command == "show") return show_case(*options);
  if (options->command == "judge") return judge_given(*options);
  if (options->command == "ops") return list_operators(*options);
  if (options->command == "devices") return list_devices(*options);
  if (options->command == "audit") return audit(*options);
  if (options->command == "record") return record(*options);
  if (options->command == "minimize") return minimize(*options);
  if (options->command == "merge") return merge(*options);
  return run_cases(*options);
}

int fail(ExitStatus status, const char* message) {
  complain(message);
  return status;
}

}  // namespace
}  // namespace opsieve

int main(int argc, char** argv) {
  using namespace opsieve;
  // By default glibc raises these thresholds after a large case, and then never gives back up to 64
  // MiB.
  for (const int setting : {M_MMAP_THRESHOLD, M_TRIM_THRESHOLD}) mallopt(setting, 4 << 20);
  try {
    end_with_parent();
    return dispatch(argc, argv);
  } catch (const InputError& error) {
    return fail(kBadInput, error.what());
  } catch (const std::bad_alloc&) {
    return fail(kNotChecked, "out of memory; lower --max-elements, --memory-limit or --jobs");
  } catch (const std::exception& error) {
    return fail(kNotChecked, error.what());
  }
}
