#include "core/io/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <iconv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "core/text.h"

namespace opsieve {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

std::string from_utf16(std::string bytes) {
  std::string text(bytes.size() * 2, '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  const size_t result = iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (result == static_cast<size_t>(-1)) throw InputError("the file is broken UTF-16");
  text.resize(text.size() - out_left);
  return text;
}

bool write_and_close(int fd, std::string_view text, const Path& link_as = {}) {
  ssize_t written = fd < 0 ? -1 : 0;
  while (written >= 0 && !text.empty()) {
    written = write(fd, text.data(), text.size());
    if (written > 0) text.remove_prefix(written);
  }
  const std::string self = fmt::format("/proc/self/fd/{}", fd);
  const bool done =
      written >= 0 && (link_as.empty() || linkat(AT_FDCWD, self.c_str(), AT_FDCWD, link_as.c_str(),
                                                 AT_SYMLINK_FOLLOW) == 0);
  return fd >= 0 && close(fd) == 0 && done;
}

// Where the file system has O_TMPFILE, the temporary file gets a name only once it is complete.
bool write_draft(const Path& draft, std::string_view text) {
  constexpr int kFlags = O_WRONLY | O_CLOEXEC;
  return write_and_close(open(draft.parent_path().c_str(), kFlags | O_TMPFILE, 0666), text,
                         draft) ||
         write_and_close(open(draft.c_str(), kFlags | O_CREAT | O_TRUNC, 0666), text);
}

}  // namespace

std::string read_text(const Path& path, int64_t max_bytes) {
  const auto check_size = [&](uintmax_t size) {
    if (size <= static_cast<uintmax_t>(max_bytes)) return;
    throw InputError(fmt::format("the file is over the limit of {}", counted(max_bytes, "byte")));
  };
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) throw InputError("this is a folder, not a file");
  if (const uintmax_t size = std::filesystem::file_size(path, error); !error) check_size(size);
  std::ifstream file(path, std::ios::binary);
  if (!file) throw InputError("cannot read it: " + last_error());

  std::string text;
  std::array<char, 1 << 14> block{};
  while (file.read(block.data(), block.size()) || file.gcount() > 0) {
    text.append(block.data(), file.gcount());
    check_size(text.size());  // a pipe has no size to ask for
  }
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) return from_utf16(text);
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

TemporaryFolder::TemporaryFolder() {
  std::error_code error;
  std::string pattern = std::filesystem::temp_directory_path(error) / "opsieve-XXXXXX";
  if (error || mkdtemp(pattern.data()) == nullptr)
    throw InputError("cannot make a temporary folder; set TMPDIR to one that can be written");
  path = std::filesystem::absolute(pattern);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

void check_version(int64_t version, int newest) {
  if (version < 1) throw InputError(fmt::format("there is no version {}", version));
  if (version <= newest) return;
  throw InputError(fmt::format("version {} is newer than this opsieve reads ({}); upgrade opsieve",
                               version, newest));
}

void make_folder(const Path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error || access(path.c_str(), W_OK) != 0) {
    throw InputError(fmt::format("cannot write to {}: {}", path.string(),
                                 error ? error.message() : last_error()));
  }
}

void write_text(const Path& path, std::string_view text) {
  std::error_code error;
  // Through a symbolic link, so that the link stays one.
  Path target = std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  if (error) target = path;
  std::filesystem::create_directories(target.parent_path(), error);
  const long thread = syscall(SYS_gettid);  // gettid() needs glibc 2.30
  const Path draft =
      target.parent_path() / fmt::format(".{}.{}.tmp", target.filename().string(), thread);
  struct stat old{};
  const bool replaces = stat(target.c_str(), &old) == 0;
  const bool drafted = write_draft(draft, text);
  if (drafted && replaces) chmod(draft.c_str(), old.st_mode);
  if (!drafted || std::rename(draft.c_str(), target.c_str()) != 0) {
    const std::string cause = error ? error.message() : last_error();
    std::filesystem::remove(draft, error);
    throw InputError(fmt::format("{}: cannot write it: {}", path.string(), cause));
  }
}

}  // namespace opsieve
