#pragma once

#include <cstdint>
#include <string>

#include "graph/work.h"

namespace stoker {

struct DeviceInfo {
  std::string name;
  std::string arch;  // "sm_90a"
  bool emulated = false;
  int sm_count = 0;
  int64_t memory_bytes = 0;
  int64_t l2_bytes = 0;
  int64_t shared_bytes_per_block = 0;  // static and dynamic together, after opting in
  int64_t shared_bytes_per_sm = 0;
  int threads_per_sm = 0;

  // Ceilings, for the time floor.
  double bytes_per_second = 0;
  double matrix_operations_per_second = 0;  // dense, on 16-bit operands
  double f32_operations_per_second = 0;

  // 90 for "sm_90a".
  int capability() const;
};

// The architecture's usual card. Throws UserError for an unknown architecture.
DeviceInfo usual_card(const std::string& arch);

// The time under which no kernel can do that work on that device.
double floor_us(const Work& work, const DeviceInfo& device);

}  // namespace stoker
