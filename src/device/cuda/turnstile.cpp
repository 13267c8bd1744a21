#include "device/cuda/turnstile.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <thread>

#include "base/clock.h"
#include "base/files.h"

namespace stoker::cuda {
namespace {

constexpr std::chrono::microseconds kPollInterval{50};
constexpr mode_t kReadableByAll = 0444;

// Linux refuses O_CREAT on another user's file in /tmp, so that comes second.
Descriptor open_lock(const std::string& gpu_uuid, std::string_view role) {
  constexpr int kFlags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  const Path path = temporary_root() / fmt::format("stoker-{}.{}", gpu_uuid, role);
  if (Descriptor existing{open(path.c_str(), kFlags)}) return existing;
  Descriptor made(open(path.c_str(), kFlags | O_CREAT, kReadableByAll));
  if (made) fchmod(made.get(), kReadableByAll);
  return made;
}

// False if another still holds it at the deadline.
bool lock(const Descriptor& file, Instant deadline) {
  while (flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (now() >= deadline) return false;
    std::this_thread::sleep_for(kPollInterval);
  }
  return true;
}

}  // namespace

Turnstile::Turnstile(const std::string& gpu_uuid, double patience_seconds)
    : next_(open_lock(gpu_uuid, "next")),
      turn_(open_lock(gpu_uuid, "turn")),
      patience_seconds_(patience_seconds) {}

void Turnstile::enter() {
  if (depth_++ > 0) return;
  const Instant deadline = deadline_after(gave_up_ ? 0 : patience_seconds_);
  const bool is_next = lock(next_, deadline);
  gave_up_ = !lock(turn_, deadline) || !is_next;
  flock(next_.get(), LOCK_UN);
}

void Turnstile::leave() {
  if (--depth_ == 0) flock(turn_.get(), LOCK_UN);
}

}  // namespace stoker::cuda
