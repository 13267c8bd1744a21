#pragma once

// Parts of arrays, and loops over them.

#include <array>
#include <cstdint>
#include <vector>

#include "base/error.h"
#include "verify/rules/walk.h"

namespace stoker {

using Numbers = std::vector<int64_t>;

// A run of an array's elements, in row-major order.
struct Window {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t count() const { return end - begin; }
  bool empty() const { return end <= begin; }
};

// The shortest window that holds both.
Window hull(Window a, Window b);

struct Box {
  Numbers corner;
  Numbers extents;
};

// Boxes that together hold just the window's elements, in order.
std::vector<Box> boxes_of(const Numbers& shape, Window window);

Numbers dense_strides(const Numbers& shape);
int64_t product_of(const Numbers& numbers);
int64_t offset_of(const Numbers& index, const Numbers& strides);

// The window that holds `start + sum(i[k] * strides[k])` for every i below the extents.
Window span_of(Window start, const Numbers& extents, const Numbers& strides);

template <int N>
struct Loop {
  int64_t extent;
  std::array<int64_t, N> strides;
};

// The loops, outermost first. Those that can be made one are.
template <int N>
rules::Walk<N> make_walk(const std::vector<Loop<N>>& loops, const std::array<int64_t, N>& start = {}) {
  rules::Walk<N> walk;
  for (int k = 0; k < N; ++k) walk.start.at[k] = start[k];
  for (const Loop<N>& loop : loops) {
    if (loop.extent == 1) continue;
    bool continues = walk.rank > 0;
    for (int k = 0; k < N && continues; ++k)
      continues = walk.strides[walk.rank - 1].at[k] == loop.strides[k] * loop.extent;
    if (!continues) {
      if (walk.rank == rules::kMostAxes)
        throw UserError("the spec has an array with more than 16 axes longer than 1");
      walk.extents[walk.rank++] = 1;
    }
    walk.extents[walk.rank - 1] *= loop.extent;
    for (int k = 0; k < N; ++k) walk.strides[walk.rank - 1].at[k] = loop.strides[k];
    walk.count *= loop.extent;
  }
  return walk;
}

}  // namespace stoker
