#include "report/progress.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "base/channel.h"
#include "base/files.h"
#include "base/text.h"

namespace stoker {
namespace {

constexpr double kRedrawSeconds = 0.2;
constexpr double kShortestLogSeconds = 5;
constexpr double kLongestLogSeconds = 600;
constexpr double kLogGrowth = 0.25;  // of the time so far
constexpr size_t kUsualColumns = 80;
constexpr const char* kEraseLine = "\r\033[K";

}  // namespace

std::string format_kernel_time(double time_us, const DeviceInfo& device) {
  return fmt::format("{:.2f} us{}", time_us, device.emulated ? " (estimate)" : "");
}

std::string format_duration(double seconds) {
  const int64_t whole = std::llround(std::max(0.0, seconds));
  if (whole < 60) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
  return fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
}

std::string progress_line(const RunState& state) {
  std::string line = "no checked kernel yet";
  if (state.best)
    line = fmt::format("best {}, floor {:.0f}%", format_kernel_time(state.best->time_us, state.device),
                       100 * state.floor_us / state.best->time_us);
  if (!state.label.empty()) line.insert(0, printable(state.label) + ": ");
  line += fmt::format(" | {} tried, {:.1f}/s", state.status.counts.candidates, state.candidates_per_second());
  if (!state.model.empty()) line += fmt::format(" | {} replies", state.status.replies.replies);
  if (state.status.ending) return line + " | play-off";
  if (state.seconds_allowed)
    line += fmt::format(" | {} left", format_duration(*state.seconds_allowed - state.seconds));
  return line;
}

Progress::Progress(int descriptor)
    : descriptor_(descriptor),
      is_terminal_(isatty(descriptor) != 0 && environment_variable("TERM") != "dumb"),
      next_seconds_(is_terminal_ ? 0 : kShortestLogSeconds) {}

void Progress::note(const std::string& text) {
  clear();
  write(printable(trim(text)) + '\n');
}

void Progress::show(const RunState& state) {
  if (state.seconds < next_seconds_) return;
  if (!is_terminal_) {
    write(fmt::format("[{}] {}\n", format_duration(state.seconds), progress_line(state)));
    next_seconds_ =
        state.seconds + std::clamp(kLogGrowth * state.seconds, kShortestLogSeconds, kLongestLogSeconds);
    return;
  }
  // A line that wraps cannot be erased.
  write(kEraseLine + progress_line(state).substr(0, columns() - 1));
  drawn_ = true;
  next_seconds_ = state.seconds + kRedrawSeconds;
}

void Progress::clear() {
  if (std::exchange(drawn_, false)) write(kEraseLine);
}

void Progress::write(const std::string& text) const {
  for (size_t done = 0; done < text.size();) {
    const ssize_t count = write_without_signal(descriptor_, text.data() + done, text.size() - done);
    if (count <= 0) return;
    done += static_cast<size_t>(count);
  }
}

size_t Progress::columns() const {
  winsize size{};
  return ioctl(descriptor_, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col : kUsualColumns;
}

}  // namespace stoker
