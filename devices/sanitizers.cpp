#include "devices/sanitizers.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <utility>

#include "core/text.h"

namespace opsieve {
namespace {

// What LD_PRELOAD was before the program started over.
constexpr const char* kEarlierPreload = "OPSIEVE_EARLIER_PRELOAD";

std::string read_stream(FILE* stream) {
  std::string text;
  for (int c = 0; stream != nullptr && (c = std::fgetc(stream)) != EOF;)
    text += static_cast<char>(c);
  return text;
}

// ldd prints "libasan.so.8 => /lib/libasan.so.8 (0x...)", and AddressSanitizer's comes first.
Names sanitizer_runtimes(const Path& library) {
  const std::string command = "ldd " + shell_quote(library.string()) + " 2>/dev/null";
  const std::unique_ptr<FILE, int (*)(FILE*)> ldd(popen(command.c_str(), "r"), pclose);
  Names runtimes;
  Names cxx_runtime;
  for (const std::string& line : split(read_stream(ldd.get()), '\n')) {
    const Names words = split(line, ' ');
    if (words.size() != 4 || !words[2].starts_with('/')) continue;
    for (const char* name : {"libasan.", "libubsan.", "libclang_rt.asan", "libclang_rt.ubsan"}) {
      if (words[0].find(name) != std::string::npos) runtimes.push_back(words[2]);
    }
    if (words[0].find("libstdc++.") != std::string::npos) cxx_runtime = {words[2]};
  }
  // AddressSanitizer looks for __cxa_throw only as it starts, and a wheel's program exports none.
  if (!runtimes.empty()) runtimes.insert(runtimes.end(), cxx_runtime.begin(), cxx_runtime.end());
  return runtimes;
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void put_first(const char* name, const std::string& value) {
  setenv(name, (variable(name).empty() ? value : value + ":" + variable(name)).c_str(), 1);
}

// "AddressSanitizer: heap-buffer-overflow in relu", without the numbers that differ each time.
std::string name_of_error(const Names& report) {
  const std::string& first = report[0];
  const size_t undefined = first.find("runtime error: ");
  std::string error;
  if (undefined != std::string::npos) {
    error = "UndefinedBehaviorSanitizer:";
    for (const std::string& word : split(split(first.substr(undefined + 15), ':').at(0), ' '))
      error += word.find_first_of("0123456789") == std::string::npos ? " " + word : "";
  } else {
    const Names words = split(first.substr(first.find("ERROR: ") + 7), ' ');
    error = words[0] + (words.size() > 1 ? " " + words[1] : "");
  }
  const auto frame =
      std::ranges::find_if(report, [](auto& line) { return line.starts_with("#0 in "); });
  return frame == report.end() ? error : error + " " + frame->substr(3, frame->rfind(' ') - 3);
}

// Up to its summary, without addresses of code or the frames of this program.
Names trim_report(const std::string& text) {
  constexpr size_t kMaxLines = 30;
  Names report;
  bool ours = false;
  for (const std::string& line : split(text, '\n')) {
    if (line.starts_with("SUMMARY") || report.size() == kMaxLines) break;
    Names words = split(line, ' ');
    const bool is_frame = line.starts_with('#') && words.size() > 2;
    ours = is_frame && (ours || line.find("opsieve::") != std::string::npos ||
                        line.find("/opsieve+0x") != std::string::npos);
    if (is_frame) words.erase(words.begin() + 1);
    if (!ours) report.push_back(printable(join(words, " "), 300));
  }
  return report;
}

}  // namespace

void preload_sanitizers(const Path& library) {
  static bool preloaded = false;
  if (std::getenv(kEarlierPreload) != nullptr) {
    // The programs that this one starts must not inherit the runtime.
    setenv("LD_PRELOAD", variable(kEarlierPreload).c_str(), 1);
    unsetenv(kEarlierPreload);
    preloaded = true;
  }
  if (preloaded || has_address_sanitizer()) return;
  const Names runtimes = sanitizer_runtimes(library);
  if (runtimes.empty()) return;
  setenv(kEarlierPreload, variable("LD_PRELOAD").c_str(), 1);
  put_first("LD_PRELOAD", join(runtimes, ":"));
  // CUDA's driver maps memory where AddressSanitizer would otherwise keep its shadow gap.
  put_first("ASAN_OPTIONS",
            "detect_leaks=0:handle_segv=2:handle_sigfpe=2:allocator_may_return_null=1:"
            "quarantine_size_mb=16:malloc_context_size=5:color=never:exitcode=99:"
            "protect_shadow_gap=0");
  put_first("UBSAN_OPTIONS", "halt_on_error=1:print_stacktrace=1:color=never");

  const std::unique_ptr<FILE, int (*)(FILE*)> own(fopen("/proc/self/cmdline", "re"), fclose);
  std::string command = read_stream(own.get());
  std::vector<char*> words;
  for (size_t at = 0; at < command.size(); at = command.find('\0', at) + 1)
    words.push_back(&command[at]);
  words.push_back(nullptr);
  std::fflush(nullptr);
  execv(std::filesystem::read_symlink("/proc/self/exe").c_str(), words.data());
  throw DeviceError("cannot start again with the plug-in's sanitizer");
}

bool has_address_sanitizer() {
  static const bool has = dlsym(RTLD_DEFAULT, "__asan_init") != nullptr;
  return has;
}

WorkerLog::WorkerLog() : log_(memfd_create("log", 0)), terminal_(dup(STDERR_FILENO)) {
  fcntl(log_.get(), F_SETFL, O_APPEND);
}

void WorkerLog::capture() const { dup2(log_.get(), STDERR_FILENO); }

// The last mebibyte of it.
std::string WorkerLog::take() const {
  const off_t size = lseek(log_.get(), 0, SEEK_END);
  if (size <= 0) return {};
  std::string text(std::min<off_t>(size, 1 << 20), '\0');
  const bool read = pread(log_.get(), text.data(), text.size(), size - std::ssize(text)) >= 0;
  return ftruncate(log_.get(), 0) == 0 && read ? text : "";
}

void WorkerLog::forward() const {
  if (const std::string text = take(); !text.empty()) dprintf(terminal_.get(), "%s", text.c_str());
}

std::string WorkerLog::exit_report() const {
  const std::string text = take();
  size_t start = std::min(text.find("==ERROR: "), text.find(": runtime error: "));
  if (start == std::string::npos) {
    dprintf(terminal_.get(), "%s", text.c_str());
    return {};
  }
  start = text[start] == '=' ? start + 2 : text.rfind('\n', start) + 1;
  const Names report = trim_report(text.substr(start));
  return name_of_error(report) + "\n" + join(report, "\n");
}

}  // namespace opsieve
