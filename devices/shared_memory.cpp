#include "devices/shared_memory.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <system_error>

#include "core/error.h"

namespace opsieve {
namespace {

constexpr size_t kSmall = size_t{1} << 20;
constexpr size_t kKept = size_t{16} << 20;

void check(bool succeeded) {
  if (!succeeded)
    throw DeviceError("cannot share memory: " + std::generic_category().message(errno));
}

}  // namespace

void Descriptor::reset(int fd) {
  if (fd_ >= 0) close(fd_);
  fd_ = fd;
}

SharedMemory::SharedMemory() : fd_(memfd_create("opsieve", MFD_CLOEXEC)) {
  check(fd() >= 0);
  map(kSmall);
}

SharedMemory::~SharedMemory() {
  if (!mapping_.empty()) munmap(mapping_.data(), mapping_.size());
}

std::span<std::byte> SharedMemory::map(size_t size) {
  struct stat status{};
  check(fstat(fd(), &status) == 0);
  auto length = static_cast<size_t>(status.st_size);
  if (length < size) {
    length = (size + size / 2) / kSmall * kSmall + kSmall;  // pages cost nothing until touched
    check(ftruncate(fd(), static_cast<off_t>(length)) == 0);
  }
  if (length == mapping_.size()) return mapping_;
  void* address = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED, fd(), 0);
  if (address == MAP_FAILED && !mapping_.empty() && size <= mapping_.size()) {
    // A worker with a damaged heap has grown the file too large to map.
    check(ftruncate(fd(), static_cast<off_t>(mapping_.size())) == 0);
    return mapping_;
  }
  check(address != MAP_FAILED);
  if (!mapping_.empty()) munmap(mapping_.data(), mapping_.size());
  return mapping_ = {static_cast<std::byte*>(address), length};
}

void SharedMemory::trim() {
  if (mapping_.size() > kKept) release_pages(mapping_.subspan(kKept));
}

void release_pages(std::span<std::byte> bytes) {
  void* start = bytes.data();
  size_t size = bytes.size();
  if (std::align(kSmall, kSmall, start, size) != nullptr)
    madvise(start, size / kSmall * kSmall, MADV_REMOVE);
}

}  // namespace opsieve
