// Reading files as people save them, and writing files that are never left half written.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "core/error.h"

namespace opsieve {

using Path = std::filesystem::path;

// The file as UTF-8, without a byte-order mark. UTF-16 with a mark is converted. Throws InputError
// for a file of more than `max_bytes`, before reading it.
std::string read_text(const Path& path, int64_t max_bytes);

// Writes beside `path` and renames, creating folders as needed. A file that is there keeps its
// permissions. Throws InputError.
void write_text(const Path& path, std::string_view text);

// Throws InputError unless it exists afterwards, and can be written to.
void make_folder(const Path& path);

// A new folder among the system's temporary files, which goes with all that it holds.
struct TemporaryFolder {
  TemporaryFolder();  // throws InputError
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  Path path;
};

// Throws InputError unless a file of this format version can be read.
void check_version(int64_t version, int newest);

// Calls `read`, and puts `where` (a file or a key) in front of any InputError from it.
template <typename Read>
auto reading(std::string_view where, Read read) {
  try {
    return read();
  } catch (const InputError& error) {
    throw InputError(std::string(where) + ": " + error.what());
  }
}

}  // namespace opsieve
