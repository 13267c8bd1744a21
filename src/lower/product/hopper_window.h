#pragma once

// Convolutions by tensor copies. A tile's rows are a patch of pixels, and each block of its terms is one box
// of the image: that patch, moved by a tap. What lies outside the image comes as zeros.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "lower/product/window.h"
#include "lower/stage.h"

namespace stoker::lowering {

constexpr int kSwizzleBytes = 128;  // also those of a row in a box

class Patches {
 public:
  // A block of terms has `depth` channels.
  Patches(const Window& window, int depth, Facts& facts);

  // The rows and terms that tiles cover, with those that fill up the last patch or block.
  std::string rows_formula() const;
  std::string terms_code() const;
  int64_t rows(int64_t tile_height) const;
  std::string definitions() const;

  // Statements that find the pixel of the variable `row`, or the nearest in the image; and its true row.
  std::string find_pixel() const;
  std::string is_inside() const;
  Index row() const;

  MapParameter image_map(const Array& image) const;
  // From `tap` and `channel`: the filters' term, and the copy for the tile at `top`.
  std::string filter_term() const;
  std::string load(Facts& facts) const;

  // For results at that index, if they are dense along `v`, in vectors of two: boxes of 16 rows, and the
  // coordinates of the one that starts at `strip_top`.
  std::optional<MapParameter> result_map(const Array& results, const Index& element, const Size& columns,
                                         Facts& facts) const;
  std::string result_coordinates() const;

 private:
  std::vector<int64_t> patch(int64_t tile_height) const;
  std::string by_height(const std::function<int64_t(int64_t)>& number) const;
  std::string patch_side(size_t axis) const;
  Size channels() const { return window_.loops.back(); }
  Size taps() const;
  std::optional<Size> phase_stride() const;

  const Window& window_;
  int depth_;
  std::vector<PixelAxis> axes_;
};

}  // namespace stoker::lowering
