#include "device/emulator/launch_rules.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "device/emulator/estimate/meter.h"
#include "device/emulator/kernel_fault.h"
#include "device/emulator/machine/tensor_map.h"

namespace stoker::emulator {
namespace {

constexpr int64_t kMostThreads = 1024;
constexpr int64_t kMostClusterBlocks = 16;
constexpr std::array<int64_t, 3> kLargestGrid{2'147'483'647, 65535, 65535};
constexpr std::array<int64_t, 3> kLargestBlock{1024, 1024, 64};

[[noreturn]] void refuse(const Kernel& kernel, const std::string& cause) {
  throw KernelFault(Reason::LaunchError, fmt::format("{} cannot be launched: {}", kernel.name, cause));
}

std::optional<Triple> declared(const Kernel& kernel, const std::string& directive) {
  const auto found = kernel.directives.find(directive);
  if (found == kernel.directives.end()) return std::nullopt;
  Triple triple{{1, 1, 1}};
  std::copy_n(found->second.begin(), std::min<size_t>(found->second.size(), 3), triple.begin());
  return triple;
}

void check_block(const Launch& launch, const DeviceInfo& card) {
  const Kernel& kernel = launch.kernel;
  const int64_t threads = launch.block.count();
  const int64_t most =
      std::min(kMostThreads, declared(kernel, "maxntid").value_or(Triple{{kMostThreads, 1, 1}}).count());
  if (threads > most)
    refuse(kernel, fmt::format("a block has {} threads, and at most {} are allowed", threads, most));
  if (const std::optional<Triple> required = declared(kernel, "reqntid");
      required && *required != launch.block)
    refuse(kernel, fmt::format("it requires blocks of {}", required->text()));
  const int64_t shared = kernel.static_shared_bytes + launch.dynamic_shared_bytes;
  if (launch.dynamic_shared_bytes < 0 || shared > card.shared_bytes_per_block)
    refuse(kernel, fmt::format("a block has {} bytes of shared memory, and at most {} are allowed", shared,
                               card.shared_bytes_per_block));
  if (blocks_per_sm(launch, card) == 0)
    refuse(kernel, fmt::format("{} threads of {} registers do not fit in an SM", threads, launch.registers));
}

void check_cluster(const Launch& launch, const DeviceInfo& card) {
  const Kernel& kernel = launch.kernel;
  if (card.capability() < 90) refuse(kernel, fmt::format("{} has no clusters", card.arch));
  for (int axis = 0; axis < 3; ++axis)
    if (launch.cluster[axis] < 1 || launch.grid[axis] % launch.cluster[axis] != 0)
      refuse(kernel, fmt::format("the grid {} is no multiple of the cluster {}", launch.grid.text(),
                                 launch.cluster.text()));
  const int64_t most = std::min(
      kMostClusterBlocks, declared(kernel, "maxclusterrank").value_or(Triple{{kMostClusterBlocks, 1, 1}})[0]);
  if (launch.cluster.count() > most) refuse(kernel, fmt::format("a cluster has at most {} blocks", most));
}

ptx::Family family_of(DType dtype) {
  switch (dtype) {
    case DType::F16: return ptx::Family::F16;
    case DType::BF16: return ptx::Family::BF16;
    case DType::F32: return ptx::Family::F32;
    case DType::F64: return ptx::Family::F64;
    default: return is_signed(dtype) ? ptx::Family::Signed : ptx::Family::Unsigned;
  }
}

TensorMapBytes encode_tensor_map(const Kernel& kernel, const TensorMap<int64_t>& map, uint64_t address) {
  const auto require = [&](bool condition, std::string_view rule) {
    if (!condition) refuse(kernel, fmt::format("in the tensor map of '{}', {}", map.of, rule));
  };
  const size_t rank = map.dims.size();
  require(rank >= 1 && rank <= TensorMapBytes::kMostDims && map.box.size() == rank &&
              map.strides.size() == rank - 1,
          "there must be one to five dims, as many sides of the box, and one stride fewer");
  TensorMapBytes bytes{.address = address + map.offset,
                       .rank = static_cast<uint16_t>(rank),
                       .swizzle = static_cast<uint16_t>(map.swizzle),
                       .family = family_of(map.dtype)};
  require(bytes.address % 16 == 0, "the offset must be a multiple of 16");
  for (size_t i = 0; i < rank; ++i) {
    require(map.dims[i] >= 1 && map.dims[i] <= int64_t{1} << 32, "dims must be from 1 to 2^32");
    require(map.box[i] >= 1 && map.box[i] <= 256, "the box's sides must be from 1 to 256");
    bytes.dims[i] = map.dims[i];
    bytes.box[i] = static_cast<uint16_t>(map.box[i]);
    bytes.strides[i] = i == 0 ? dtype_bytes(map.dtype) : map.strides[i - 1];
    require(i == 0 ||
                (bytes.strides[i] >= 0 && bytes.strides[i] % 16 == 0 && bytes.strides[i] < int64_t{1} << 40),
            "strides must be multiples of 16, under 2^40");
  }
  const int64_t row = map.box[0] * bytes.strides[0];
  require(row % 16 == 0, "a row of the box must be a multiple of 16 bytes");
  require(map.swizzle == 0 || row <= map.swizzle, "a row of the box must not be wider than the swizzle");
  return bytes;
}

template <class Value>
std::vector<uint8_t> bytes_of(const Value& value, size_t count = sizeof(Value)) {
  std::vector<uint8_t> bytes(count);
  std::memcpy(bytes.data(), &value, count);
  return bytes;
}

std::vector<uint8_t> argument_bytes(const Argument<int64_t>& argument, const Kernel& kernel,
                                    const Bindings& bindings) {
  const auto address_of = [&](const std::string& name) {
    if (!bindings.contains(name)) refuse(kernel, fmt::format("'{}' names no tensor", name));
    return bindings.at(name).region.address;
  };
  if (const auto* pointer = std::get_if<PointerArgument>(&argument))
    return bytes_of(address_of(pointer->name));
  if (const auto* integer = std::get_if<IntegerArgument<int64_t>>(&argument))
    return bytes_of(integer->value, integer->bytes);
  const auto& map = std::get<TensorMap<int64_t>>(argument);
  return bytes_of(encode_tensor_map(kernel, map, address_of(map.of)));
}

}  // namespace

std::optional<Triple> cluster_of(const KernelStep<int64_t>& step, const Kernel& kernel) {
  const std::optional<Triple> required = declared(kernel, "reqnctapercluster");
  if (step.cluster.empty()) return required;
  const Triple planned{{step.cluster[0], step.cluster[1], step.cluster[2]}};
  if (required && *required != planned)
    refuse(kernel, fmt::format("it requires clusters of {}", required->text()));
  return planned;
}

void check_shape(const Launch& launch, const DeviceInfo& card) {
  for (int axis = 0; axis < 3; ++axis) {
    if (launch.grid[axis] < 1 || launch.grid[axis] > kLargestGrid[axis])
      refuse(launch.kernel, fmt::format("the grid {} is out of range", launch.grid.text()));
    if (launch.block[axis] < 1 || launch.block[axis] > kLargestBlock[axis])
      refuse(launch.kernel,
             fmt::format("the block {} is out of range: it may have 1024 threads", launch.block.text()));
  }
  check_block(launch, card);
  if (launch.has_clusters) check_cluster(launch, card);
  const int64_t resident = blocks_per_sm(launch, card) * card.sm_count;
  if (launch.grid_barrier != 0 && launch.grid.count() > resident)
    refuse(launch.kernel, fmt::format("it is cooperative, and only {} of its {} blocks fit at once", resident,
                                      launch.grid.count()));
}

std::vector<uint8_t> pack_arguments(const KernelStep<int64_t>& step, const Kernel& kernel,
                                    const Bindings& bindings) {
  if (step.args.size() != kernel.parameters.size())
    refuse(kernel, fmt::format("it takes {} arguments, and the plan gives {}", kernel.parameters.size(),
                               step.args.size()));
  std::vector<uint8_t> packed(kernel.parameter_bytes);
  for (size_t i = 0; i < step.args.size(); ++i) {
    const std::vector<uint8_t> bytes = argument_bytes(step.args[i], kernel, bindings);
    const Placed& parameter = kernel.parameters[i];
    if (std::ssize(bytes) != parameter.bytes)
      refuse(kernel, fmt::format("its parameter {} has {} bytes, and the plan gives {}", i + 1,
                                 parameter.bytes, bytes.size()));
    std::ranges::copy(bytes, packed.begin() + parameter.offset);
  }
  return packed;
}

}  // namespace stoker::emulator
