#include "verify/reference/layout.h"

#include <algorithm>
#include <numeric>

namespace stoker {

Window hull(Window a, Window b) {
  if (a.empty() || b.empty()) return a.empty() ? b : a;
  return {std::min(a.begin, b.begin), std::max(a.end, b.end)};
}

std::vector<Box> boxes_of(const Numbers& shape, Window window) {
  if (shape.empty()) return std::vector<Box>(window.empty() ? 0 : 1);
  const Numbers strides = dense_strides(shape);
  std::vector<Box> boxes;
  for (int64_t at = window.begin; at < window.end; at += product_of(boxes.back().extents)) {
    size_t axis = 0;
    while (at % strides[axis] != 0 || at + strides[axis] > window.end) ++axis;
    Box box{shape, shape};
    for (size_t k = 0; k < shape.size(); ++k) {
      box.corner[k] = at / strides[k] % shape[k];
      if (k < axis) box.extents[k] = 1;
    }
    box.extents[axis] = std::min(shape[axis] - box.corner[axis], (window.end - at) / strides[axis]);
    boxes.push_back(std::move(box));
  }
  return boxes;
}

Numbers dense_strides(const Numbers& shape) {
  Numbers strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), int64_t{1}, std::multiplies());
  return strides;
}

int64_t product_of(const Numbers& numbers) {
  return std::accumulate(numbers.begin(), numbers.end(), int64_t{1}, std::multiplies());
}

int64_t offset_of(const Numbers& index, const Numbers& strides) {
  return std::inner_product(index.begin(), index.end(), strides.begin(), int64_t{0});
}

Window span_of(Window start, const Numbers& extents, const Numbers& strides) {
  for (size_t k = 0; k < extents.size(); ++k)
    (strides[k] < 0 ? start.begin : start.end) += (extents[k] - 1) * strides[k];
  return start;
}

}  // namespace stoker
