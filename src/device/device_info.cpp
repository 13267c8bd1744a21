#include "device/device_info.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/error.h"

namespace stoker {
namespace {

struct Card {
  std::string_view arch;
  std::string_view name;
  int sm_count, memory_gib, l2_mib, shared_kib_per_sm, threads_per_sm;
  double bytes_per_second, matrix_operations_per_second, f32_operations_per_second;
};

// The H100's bandwidth and matrix rate are measured; all other rates are from datasheets.
constexpr std::array<Card, 5> kUsualCards{{
    {"sm_80", "A100 80GB", 108, 80, 40, 164, 2048, 2.04e12, 312e12, 19.5e12},
    {"sm_86", "A10", 72, 24, 6, 100, 1536, 0.6e12, 125e12, 31.2e12},
    {"sm_89", "L40S", 142, 48, 96, 100, 1536, 0.864e12, 362e12, 91.6e12},
    {"sm_90", "H100 80GB HBM3", 132, 80, 50, 228, 2048, 3.03e12, 800e12, 67e12},
    {"sm_90a", "H100 80GB HBM3", 132, 80, 50, 228, 2048, 3.03e12, 800e12, 67e12},
}};

}  // namespace

int DeviceInfo::capability() const {
  return arch.starts_with("sm_") ? static_cast<int>(std::strtol(arch.c_str() + 3, nullptr, 10)) : 0;
}

DeviceInfo usual_card(const std::string& arch) {
  std::string known;
  for (const Card& card : kUsualCards) {
    known += fmt::format(" {}", card.arch);
    if (card.arch != arch) continue;
    return {.name = std::string(card.name),
            .arch = arch,
            .sm_count = card.sm_count,
            .memory_bytes = int64_t{card.memory_gib} << 30,
            .l2_bytes = int64_t{card.l2_mib} << 20,
            .shared_bytes_per_block = int64_t{card.shared_kib_per_sm - 1} << 10,
            .shared_bytes_per_sm = int64_t{card.shared_kib_per_sm} << 10,
            .threads_per_sm = card.threads_per_sm,
            .bytes_per_second = card.bytes_per_second,
            .matrix_operations_per_second = card.matrix_operations_per_second,
            .f32_operations_per_second = card.f32_operations_per_second};
  }
  throw UserError(fmt::format("unknown architecture '{}'; the known ones are{}", arch, known));
}

double floor_us(const Work& work, const DeviceInfo& device) {
  const int operand_bytes = dtype_bytes(work.matrix_type);
  const double matrix_rate = operand_bytes > 2 && !work.tf32
                                 ? device.f32_operations_per_second
                                 : device.matrix_operations_per_second * 2 / operand_bytes;
  return 1e6 * std::max(work.bytes / device.bytes_per_second, work.matrix_operations / matrix_rate);
}

}  // namespace stoker
