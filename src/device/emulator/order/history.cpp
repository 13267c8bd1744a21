#include "device/emulator/order/history.h"

namespace stoker::emulator {

void History::Page::refine(int bytes) {
  const int finer_shift = std::countr_zero(static_cast<unsigned>(bytes));
  std::vector<Cell> finer(kPageBytes >> finer_shift);
  if (!cells.empty())
    for (size_t i = 0; i < finer.size(); ++i) finer[i] = cells[i >> (shift - finer_shift)];
  cells = std::move(finer);
  shift = finer_shift;
}

}  // namespace stoker::emulator
