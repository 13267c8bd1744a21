#include "device/emulator/machine/special_registers.h"

#include "device/emulator/machine/cluster.h"

namespace stoker::emulator {
namespace {

struct Reader {
  const Warp& warp;
  const Block& block;
  const Launch& launch;
  int axis = 0;
  int lane = 0;
};

struct Special {
  std::string_view name;
  int64_t (*read)(const Reader&);
  bool by_lane = false;
};

int64_t thread_position(const Reader& r) {
  const int64_t thread = r.warp.index() * kWarpSize + r.lane;
  if (r.launch.block[1] * r.launch.block[2] == 1) return r.axis == 0 ? thread : 0;
  return r.launch.block.position(thread)[r.axis];
}

int64_t lanes_below(int lane) { return (int64_t{1} << lane) - 1; }

using R = const Reader&;
constexpr auto kSpecials = std::to_array<Special>({
    {"%tid", thread_position, true},
    {"%ntid", [](R r) { return r.launch.block[r.axis]; }},
    {"%ctaid", [](R r) { return r.block.position()[r.axis]; }},
    {"%nctaid", [](R r) { return r.launch.grid[r.axis]; }},
    {"%clusterid", [](R r) { return r.block.position()[r.axis] / r.launch.cluster[r.axis]; }},
    {"%nclusterid", [](R r) { return r.launch.clusters()[r.axis]; }},
    {"%cluster_ctaid", [](R r) { return r.block.position()[r.axis] % r.launch.cluster[r.axis]; }},
    {"%cluster_nctaid", [](R r) { return r.launch.cluster[r.axis]; }},
    {"%cluster_ctarank", [](R r) -> int64_t { return r.block.rank(); }},
    {"%cluster_nctarank", [](R r) { return r.launch.cluster.count(); }},
    {"%is_explicit_cluster", [](R r) -> int64_t { return r.launch.has_clusters ? 1 : 0; }},
    {"%laneid", [](R r) -> int64_t { return r.lane; }, true},
    {"%warpid", [](R r) -> int64_t { return r.warp.index(); }},
    {"%nwarpid", [](R) -> int64_t { return 64; }},
    {"%smid", [](R r) { return r.launch.grid.index(r.block.position()) % r.launch.sm_count; }},
    {"%nsmid", [](R r) -> int64_t { return r.launch.sm_count; }},
    {"%lanemask_eq", [](R r) { return int64_t{1} << r.lane; }, true},
    {"%lanemask_lt", [](R r) { return lanes_below(r.lane); }, true},
    {"%lanemask_le", [](R r) { return lanes_below(r.lane + 1); }, true},
    {"%lanemask_ge", [](R r) { return kAllLanes & ~lanes_below(r.lane); }, true},
    {"%lanemask_gt", [](R r) { return kAllLanes & ~lanes_below(r.lane + 1); }, true},
    {"%dynamic_smem_size", [](R r) { return r.launch.dynamic_shared_bytes; }},
    {"%total_smem_size",
     [](R r) { return r.launch.dynamic_shared_bytes + r.launch.kernel.static_shared_bytes; }},
    {"%envreg1", [](R r) { return static_cast<int64_t>(r.launch.grid_barrier >> 32); }},
    {"%envreg2", [](R r) { return static_cast<int64_t>(r.launch.grid_barrier & low_bits(32)); }},
});

}  // namespace

std::optional<int> find_special_register(std::string_view name) {
  int axis = 0;
  if (name.ends_with(".x") || name.ends_with(".y") || name.ends_with(".z")) {
    axis = name.back() - 'x';
    name.remove_suffix(2);
  }
  for (int i = 0; i < std::ssize(kSpecials); ++i)
    if (kSpecials[i].name == name) return 3 * i + axis;
  return std::nullopt;
}

void read_special_register(int special, const Warp& warp, Lanes& into) {
  const Special& entry = kSpecials[special / 3];
  Reader reader{warp, warp.block(), warp.launch(), special % 3};
  if (!entry.by_lane) return into.fill(entry.read(reader));
  for (; reader.lane < kWarpSize; ++reader.lane) into[reader.lane] = entry.read(reader);
}

}  // namespace stoker::emulator
