#include "lower/product/hopper_window.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "lower/code/source.h"
#include "lower/knobs.h"

namespace stoker::lowering {
namespace {

constexpr size_t kMapAxes = 5;
constexpr int64_t kBoxRows = 16;

std::string pixel_name(size_t axis) { return fmt::format("pixel_{}", axis); }

std::string coordinate(size_t axis, std::string_view row) {
  return fmt::format("Pixels{}::{}<TILE_M>({})", axis, axis == 0 ? "outermost" : "inner", row);
}

void add_axis(MapParameter& map, const Size& extent, const Size& stride, std::string box) {
  map.dims.push_back(extent);
  map.strides.push_back(stride);
  map.box.push_back(std::move(box));
}

MapParameter with_all_axes(MapParameter map) {
  while (map.dims.size() < kMapAxes) add_axis(map, 1, Size(map.strides.back()), "1");
  return map;
}

std::string with_all_axes(std::vector<std::string> coordinates) {
  coordinates.resize(kMapAxes - 1, "0");
  return join(coordinates, ", ");
}

}  // namespace

Patches::Patches(const Window& window, int depth, Facts& facts) : window_(window), depth_(depth) {
  std::optional<std::vector<PixelAxis>> axes = pixel_axes(window, facts);
  if (!axes) throw InternalError("a window is not laid out for tensor copies");
  axes_ = std::move(*axes);
}

// Doubles, again and again, the side with which patches reach least far beyond the pixels; of equals, the
// last.
std::vector<int64_t> Patches::patch(int64_t tile_height) const {
  std::vector<int64_t> sides(axes_.size(), 1);
  const auto growth = [&](size_t axis) {
    const int64_t pixels = axes_[axis].pixels.value();
    return static_cast<double>(ceil_div(pixels, 2 * sides[axis]) * 2) /
           static_cast<double>(ceil_div(pixels, sides[axis]));
  };
  for (int64_t size = 1; size < tile_height; size *= 2) {
    size_t best = 0;
    for (size_t axis = 1; axis < sides.size(); ++axis)
      if (growth(axis) <= growth(best)) best = axis;
    sides[best] *= 2;
  }
  return sides;
}

std::string Patches::by_height(const std::function<int64_t(int64_t)>& number) const {
  if (number(64) == number(256) && number(128) == number(256)) return std::to_string(number(64));
  return fmt::format("(TILE_M == 64 ? {} : TILE_M == 128 ? {} : {})", number(64), number(128), number(256));
}

std::string Patches::patch_side(size_t axis) const {
  return by_height([&](int64_t height) { return patch(height)[axis]; });
}

int64_t Patches::rows(int64_t tile_height) const {
  int64_t rows = tile_height;
  for (size_t axis = 0; axis < axes_.size(); ++axis)
    rows *= ceil_div(axes_[axis].pixels.value(), patch(tile_height)[axis]);
  return rows;
}

std::string Patches::rows_formula() const {
  std::string text = "TILE_M";
  for (size_t axis = 0; axis < axes_.size(); ++axis)
    text += fmt::format(" * cdiv({}, {})", formula(axes_[axis].pixels), patch_side(axis));
  return text;
}

Size Patches::taps() const {
  return element_count(Shape(window_.loops.begin() + window_.first_term, window_.loops.end() - 1));
}

std::string Patches::terms_code() const { return fmt::format("{} * TAP_TERMS", code(taps())); }

std::string Patches::definitions() const {
  std::vector<std::string> axes;
  for (size_t axis = axes_.size(); axis-- > 0;)
    axes.push_back(fmt::format("using Pixels{} = PatchAxis<{}, {}{}>;", axis, code(axes_[axis].pixels),
                               patch_side(axis),
                               axis + 1 < axes_.size() ? fmt::format(", Pixels{}", axis + 1) : ""));
  return snippet("hopper_patches",
                 {{"axes", lines(axes)}, {"channels", code(channels())}, {"depth", std::to_string(depth_)}});
}

std::string Patches::find_pixel() const {
  std::vector<std::string> statements;
  for (size_t axis = 0; axis < axes_.size(); ++axis)
    statements.push_back(fmt::format("const int {} = min({}, {} - 1);", pixel_name(axis),
                                     coordinate(axis, "row"), code(axes_[axis].pixels)));
  return lines(statements);
}

std::string Patches::is_inside() const {
  std::vector<std::string> conditions;
  for (size_t axis = 0; axis < axes_.size(); ++axis)
    conditions.push_back(fmt::format("{} < {}", coordinate(axis, "row"), code(axes_[axis].pixels)));
  return join(conditions, " && ");
}

Index Patches::row() const {
  Index row;
  for (size_t axis = 0; axis < axes_.size(); ++axis)
    row = row * axes_[axis].pixels + Index::variable(pixel_name(axis), axes_[axis].pixels, Level::Vector);
  return row;
}

std::optional<Size> Patches::phase_stride() const {
  std::optional<Size> smallest;
  for (const PixelAxis& axis : axes_)
    if (axis.step != 1 && (!smallest || axis.axis.stride.value() < smallest->value()))
      smallest = axis.axis.stride;
  return smallest;
}

// Where pixels lie several elements apart, the map goes from cell to cell, and its last axis within a cell.
MapParameter Patches::image_map(const Array& image) const {
  MapParameter map{.name = "left_map",
                   .of = image,
                   .offset = window_.offset,
                   .dims = {channels()},
                   .box = {std::to_string(depth_)},
                   .swizzle = kSwizzleBytes};
  for (const Window::Axis& axis : window_.axes)
    if (axis.steps.back() != 0) map.offset = map.offset + axis.start;
  Size reach = 0;
  for (size_t axis = axes_.size(); axis-- > 0;) {
    const PixelAxis& pixels = axes_[axis];
    add_axis(map, pixels.cells, pixels.axis.stride * pixels.step, patch_side(axis));
    reach = reach + (pixels.step - 1) * pixels.axis.stride;
  }
  if (const std::optional<Size> stride = phase_stride())
    add_axis(map, reach.divided_by(*stride).value_or(0) + 1, *stride, "1");
  return with_all_axes(std::move(map));
}

std::string Patches::filter_term() const { return fmt::format("tap * {} + channel", code(channels())); }

std::string Patches::load(Facts& facts) const {
  const Shape extents(window_.loops.begin() + window_.first_term, window_.loops.end() - 1);
  const std::vector<Index> tap =
      coordinates_of(Index::variable("tap", taps(), Level::Vector), extents, facts);
  std::vector<std::string> coordinates;
  std::vector<std::string> phases;
  for (size_t axis = axes_.size(); axis-- > 0;) {
    const PixelAxis& pixels = axes_[axis];
    Index shift(pixels.axis.start);
    for (size_t loop = 0; loop < tap.size(); ++loop)
      shift = shift + tap[loop] * pixels.axis.steps[window_.first_term + loop];
    std::string cells = fmt::format("({})", shift.text(facts));
    if (pixels.step != 1) {
      const std::string both = fmt::format("<int>({}, {})", shift.text(facts), code(pixels.step));
      const Size units = pixels.axis.stride.divided_by(phase_stride().value_or(1)).value_or(0);
      cells = "floor_div" + both;
      phases.push_back("floor_mod" + both + (units == 1 ? "" : " * " + code(units)));
    }
    coordinates.push_back(coordinate(axis, "top") + (shift == Index() ? "" : " + " + cells));
  }
  if (!phases.empty()) coordinates.push_back(join(phases, " + "));
  return fmt::format("load_window(stage, left_map, channel, {}, full(step));", with_all_axes(coordinates));
}

std::optional<MapParameter> Patches::result_map(const Array& results, const Index& element,
                                                const Size& columns, Facts& facts) const {
  if (element.stride("e") != Size(1) || element.stride("v") != Size(2)) return std::nullopt;
  MapParameter map{
      .name = "result_map", .of = results, .dims = {columns}, .box = {"64"}, .swizzle = kSwizzleBytes};
  for (size_t axis = axes_.size(); axis-- > 0;) {
    const std::optional<Size> stride = element.stride(pixel_name(axis));
    if (!stride || !facts.quotient(*stride, 8)) return std::nullopt;
    add_axis(map, axes_[axis].pixels, *stride, by_height([&](int64_t height) {
               const std::vector<int64_t> sides = patch(height);
               int64_t rows = kBoxRows;
               for (size_t inner = axis + 1; inner < sides.size(); ++inner)
                 rows = ceil_div(rows, sides[inner]);
               return std::min(rows, sides[axis]);
             }));
  }
  return with_all_axes(std::move(map));
}

std::string Patches::result_coordinates() const {
  std::vector<std::string> coordinates;
  for (size_t axis = axes_.size(); axis-- > 0;) coordinates.push_back(coordinate(axis, "strip_top"));
  return with_all_axes(coordinates);
}

}  // namespace stoker::lowering
