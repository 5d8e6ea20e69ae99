#include "runtime/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "abreast/error.h"
#include "ir/literal.h"
#include "runtime/parallel.h"

namespace abreast::runtime {
namespace {

struct Axis {
  std::int64_t extent, stride;
};

/// At least one axis, innermost first, with neighbours joined where they step evenly.
std::vector<Axis> joined_axes(const Strided& view) {
  std::vector<Axis> axes;
  for (std::size_t axis = view.shape.size(); axis-- > 0;) {
    if (view.shape[axis] == 1) continue;
    if (!axes.empty() && view.strides[axis] == axes.back().stride * axes.back().extent) {
      axes.back().extent *= view.shape[axis];
    } else {
      axes.push_back({view.shape[axis], view.strides[axis]});
    }
  }
  if (axes.empty()) axes.push_back({1, 1});
  return axes;
}

template <std::int64_t Width>
void pack_range(std::byte* to, const std::byte* from, const std::vector<Axis>& axes, std::int64_t first,
                std::int64_t end) {
  const Axis inner = axes.front();
  while (first < end) {
    std::int64_t offset = 0;
    for (std::int64_t rest = first; const Axis& axis : axes) {
      offset += rest % axis.extent * axis.stride;
      rest /= axis.extent;
    }
    const std::byte* row = from + (offset * Width);
    const std::int64_t run = std::min(end - first, inner.extent - (first % inner.extent));
    if (inner.stride == 1) {
      std::memcpy(to, row, static_cast<std::size_t>(run * Width));
    } else {
      for (std::int64_t i = 0; i < run; ++i) std::memcpy(to + (i * Width), row + (i * inner.stride * Width), Width);
    }
    to += run * Width;
    first += run;
  }
}

}  // namespace

std::string shape_text(Extents shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

std::size_t dense_bytes(std::string_view op, DType dtype, Extents shape) {
  constexpr std::int64_t largest = std::int64_t{1} << 62;
  std::int64_t bytes = ir::byte_width(dtype);
  bool empty = false;
  for (const std::int64_t extent : shape) {
    if (extent < 0) throw ShapeError(fmt::format("{}: the shape {} has a negative length", op, shape_text(shape)));
    empty = empty || extent == 0;
    if (extent > 0 && (__builtin_mul_overflow(bytes, extent, &bytes) || bytes > largest)) {
      throw ShapeError(fmt::format("{}: the size of a tensor of type {} and shape {} overflows", op, ir::name_of(dtype),
                                   shape_text(shape)));
    }
  }
  return empty ? 0 : static_cast<std::size_t>(bytes);
}

std::vector<std::int64_t> dense_strides(Extents shape) {
  std::vector<std::int64_t> strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

std::int64_t Strided::count() const {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count *= extent;
  return count;
}

std::size_t Strided::bytes() const { return static_cast<std::size_t>(count() * ir::byte_width(dtype)); }

bool Strided::is_dense() const {
  std::int64_t dense = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; dense *= shape[axis]) {
    if (shape[axis] != 1 && strides[axis] != dense) return count() == 0;
  }
  return true;
}

Strided::Footprint Strided::footprint() const {
  if (count() == 0) return {};
  std::int64_t lowest = 0, highest = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    (strides[axis] < 0 ? lowest : highest) += strides[axis] * (shape[axis] - 1);
  }
  const int width = ir::byte_width(dtype);
  return {static_cast<std::size_t>(-lowest * width), static_cast<std::size_t>((highest - lowest + 1) * width)};
}

bool Strided::overlaps(const Strided& other) const {
  const Footprint mine = footprint(), theirs = other.footprint();
  const std::uintptr_t my_start = reinterpret_cast<std::uintptr_t>(data) - mine.before;
  const std::uintptr_t their_start = reinterpret_cast<std::uintptr_t>(other.data) - theirs.before;
  return std::max(my_start, their_start) < std::min(my_start + mine.bytes, their_start + theirs.bytes);
}

void pack(void* to, const Strided& from, std::int64_t first, std::int64_t count, int threads) {
  // Tasks are small, so that a core that is busy with something else costs only its own share.
  constexpr std::int64_t bytes_per_task = std::int64_t{64} << 10, least_shared = 4 * bytes_per_task;
  const int width = ir::byte_width(from.dtype);
  const auto copy = width == 1   ? pack_range<1>
                    : width == 2 ? pack_range<2>
                    : width == 4 ? pack_range<4>
                    : width == 8 ? pack_range<8>
                                 : pack_range<16>;
  const std::vector<Axis> axes = joined_axes(from);
  if (count * width < least_shared) threads = 1;
  parallel_for(count, bytes_per_task / width, threads, [&](std::int64_t begin, std::int64_t end) {
    copy(static_cast<std::byte*>(to) + (begin * width), static_cast<const std::byte*>(from.data), axes, first + begin,
         first + end);
  });
}

}  // namespace abreast::runtime
