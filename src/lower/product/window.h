#pragma once

// Convolutions: operands that are windows on an image.

#include <optional>
#include <vector>

#include "lower/product/contraction.h"
#include "lower/product/product.h"

namespace stoker::lowering {

// A window with the node whose elements its axes address. Its loops are still those of the contraction.
struct Image {
  NodeId source = -1;
  Window window;
  int channel_axis = 0;
  int channel_loop = 0;  // a term loop that goes along that axis, one element at a time
};

// Nothing, unless the operand reads zero padding, or its lines overlap or skip.
std::optional<Image> image_of(const Graph& graph, const Contraction& contraction, size_t side, Facts& facts);

// Whether the channels lie side by side, in whole vectors of so many elements.
bool has_dense_channels(const Image& image, int lanes, Facts& facts);

// An axis of an image along which one loop of the rows goes.
struct PixelAxis {
  Size pixels;  // the loop's extent
  Size step;
  Size cells;  // of `step` elements, in the image
  Window::Axis axis;
};

// The window as one tensor copy can follow it: an axis for each loop of the rows, and the channels.
std::optional<std::vector<PixelAxis>> pixel_axes(const Window& window, Facts& facts);

}  // namespace stoker::lowering
