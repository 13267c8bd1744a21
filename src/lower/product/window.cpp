#include "lower/product/window.h"

#include <algorithm>

namespace stoker::lowering {
namespace {

constexpr size_t kMostPixelAxes = 4;  // a tensor map has five

bool is_zeros(const Graph& graph, NodeId id) {
  while (graph.nodes[id].op == Op::View) id = graph.nodes[id].args[0];
  return graph.nodes[id].op == Op::Constant && graph.nodes[id].reals.at(0) == 0;
}

// If the image's source is a node between zeros, that node takes its place.
bool strip_padding(const Graph& graph, Image& image) {
  const Node& concat = graph.nodes[image.source];
  const auto is_data = [&](NodeId piece) { return !is_zeros(graph, piece); };
  if (concat.op != Op::Concat || std::ranges::count_if(concat.args, is_data) != 1) return false;
  Window::Axis& axis = image.window.axes[concat.axes[0]];
  for (const NodeId piece : concat.args) {
    image.source = piece;
    axis.extent = graph.nodes[piece].shape[concat.axes[0]];
    if (is_data(piece)) break;
    axis.start = axis.start - axis.extent;
  }
  return true;
}

void find_strides(const Graph& graph, Image& image) {
  const Node& source = graph.nodes[image.source];
  const Shape strides = source.op == Op::View ? source.strides : row_major_strides(source.shape);
  for (size_t axis = 0; axis < strides.size(); ++axis) image.window.axes[axis].stride = strides[axis];
  if (source.op != Op::View) return;
  image.window.offset = source.size;
  image.source = source.args[0];
}

Loops loops_along(const Window::Axis& axis, int first, int end) {
  Loops loops;
  for (int loop = first; loop < end; ++loop)
    if (axis.steps[loop] != 0) loops.push_back(loop);
  return loops;
}

}  // namespace

std::optional<Image> image_of(const Graph& graph, const Contraction& contraction, size_t side, Facts& facts) {
  const Node& view = contraction.operands.at(side);
  Image image{.source = view.args[0], .window = {.loops = view.shape}};
  const Shape& shape = graph.nodes[image.source].shape;
  for (const Index& coordinate : coordinates_of(position_in(view), shape, facts)) {
    const std::optional<Shape> steps = steps_of(coordinate, view.shape.size());
    if (!steps) return std::nullopt;
    image.window.axes.push_back(
        {.extent = shape[image.window.axes.size()], .start = coordinate.offset(), .steps = *steps});
  }
  bool is_window = false;
  while (strip_padding(graph, image)) is_window = true;
  find_strides(graph, image);

  int64_t channels = 0;
  for (int place = 0; place < std::ssize(image.window.axes); ++place) {
    const Window::Axis& axis = image.window.axes[place];
    const Loops terms = loops_along(axis, contraction.rank(), static_cast<int>(view.shape.size()));
    Loops lines = loops_along(axis, 0, contraction.rank());
    std::erase_if(lines, [&](int loop) { return contraction.operands.at(1 - side).strides[loop] != 0; });
    const bool skips = lines.size() == 1 && axis.steps[lines[0]].value() > 1;
    is_window = is_window || skips || (!lines.empty() && !terms.empty());
    if (!lines.empty() || terms.size() != 1 || axis.steps[terms[0]] != 1) continue;
    if (view.shape[terms[0]].value() <= channels) continue;
    channels = view.shape[terms[0]].value();
    image.channel_axis = place;
    image.channel_loop = terms[0];
  }
  const auto follows_channels = [&](const Window::Axis& axis) { return axis.steps[image.channel_loop] != 0; };
  if (!is_window || channels == 0 || std::ranges::count_if(image.window.axes, follows_channels) != 1)
    return std::nullopt;
  // The engines take every channel to be there.
  const Window::Axis& axis = image.window.axes[image.channel_axis];
  const Index channel = position_in({.shape = view.shape, .size = axis.start, .strides = axis.steps});
  if (!facts.less(-1, channel.least()) || !facts.less(channel.greatest(), axis.extent)) return std::nullopt;
  return image;
}

bool has_dense_channels(const Image& image, int lanes, Facts& facts) {
  const Window::Axis& channels = image.window.axes[image.channel_axis];
  Shape sizes = channels.steps;
  sizes[image.channel_loop] = image.window.loops[image.channel_loop];
  sizes.push_back(image.window.offset + channels.start);
  for (const Window::Axis& axis : image.window.axes)
    if (&axis != &channels) sizes.push_back(axis.stride);
  return channels.stride == 1 && std::ranges::all_of(sizes, [&](const Size& size) {
           return facts.quotient(size, lanes).has_value();
         });
}

std::optional<std::vector<PixelAxis>> pixel_axes(const Window& window, Facts& facts) {
  if (window.first_row > 0) return std::nullopt;
  std::vector<PixelAxis> axes(window.first_term);
  for (const Window::Axis& axis : window.axes) {
    const Loops rows = loops_along(axis, 0, window.first_term);
    const bool still = loops_along(axis, 0, static_cast<int>(axis.steps.size())).empty() && axis.start == 0;
    if (axis.steps.back() != 0 || still) continue;
    if (rows.size() != 1 || axes[rows[0]].pixels != 0) return std::nullopt;
    const Size& step = axis.steps[rows[0]];
    const std::optional<Size> cells =
        step.value() > 0 && axis.stride.value() > 0 ? facts.quotient(axis.extent, step) : std::nullopt;
    if (!cells) return std::nullopt;
    axes[rows[0]] = {window.loops[rows[0]], step, *cells, axis};
  }
  // The places within the cells share one more axis of the map, in units of the smallest stride.
  Shape strides;
  for (const PixelAxis& axis : axes)
    if (axis.step != 1) strides.push_back(axis.axis.stride);
  for (const Size& stride : strides)
    if (!facts.quotient(stride, std::ranges::min(strides, {}, &Size::value))) return std::nullopt;
  if (axes.size() + (strides.empty() ? 0 : 1) > kMostPixelAxes) return std::nullopt;
  return axes;
}

}  // namespace stoker::lowering
