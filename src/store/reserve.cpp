#include "store/reserve.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <cerrno>

#include "base/descriptor.h"
#include "base/error.h"

namespace stoker {
namespace {

constexpr off_t kReserveBytes = 4 << 20;  // a dozen of the longest replies, and the last checkpoint

}  // namespace

Reserve::Reserve(Path file) : file_(std::move(file)) {
  const Descriptor opened(open(file_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666));
  const int error = opened ? posix_fallocate(opened.get(), 0, kReserveBytes) : errno;
  if (error != ENOSPC && error != EDQUOT) return;  // a run can do without one
  release();
  throw EnvironmentError(fmt::format("{}: the disk is full, and a run needs {} MiB to spare",
                                     file_.parent_path().string(), kReserveBytes >> 20));
}

void Reserve::release() {
  unlink(file_.c_str());
  released_ = true;
}

}  // namespace stoker
