#include "device/emulator/isa/semantics.h"

namespace stoker::emulator {
namespace {

// Null if nothing can be passed on.
Releases* releases_of(Warp& warp, Place place) {
  Launch& launch = warp.launch();
  if (!launch.detect_races || !launch.kernel.orders_memory) return nullptr;
  return place.buffer->space == ptx::Space::Global ? &launch.releases : &warp.block().cluster().releases;
}

}  // namespace

Semantics take_semantics(Decoder& decoder, bool always_strong) {
  Semantics semantics{.manner = {.space = decoder.take_space()}};
  const std::string_view order =
      decoder.take_any({"weak", "volatile", "relaxed", "acquire", "release", "acq_rel"});
  const std::string_view scope = decoder.take_any({"cta", "cluster", "gpu", "sys"});
  semantics.manner.strong = always_strong || (!order.empty() && order != "weak");
  semantics.manner.block_only = scope == "cta";
  semantics.acquires = order == "acquire" || order == "acq_rel";
  semantics.releases = order == "release" || order == "acq_rel";
  if (scope == "cta" || scope == "cluster") semantics.reach = Reach::Cluster;

  decoder.kernel().orders_memory |= semantics.releases;
  const ptx::Space space = semantics.manner.space;
  decoder.op().may_poll =
      semantics.manner.strong && (space == ptx::Space::Global || space == ptx::Space::Generic);
  decoder.cost(Pipe::Memory, 0);  // the addresses decide
  return semantics;
}

void take_cache_hints(Decoder& decoder) {
  decoder.ignore({"ca", "cg", "cs", "lu", "cv", "wb", "wt", "L2::64B", "L2::128B", "L2::256B"});
  decoder.take_prefixed("L1::");
  decoder.take_prefixed("L2::evict");
}

void take_cache_policy(Decoder& decoder) {
  if (decoder.take("L2::cache_hint")) decoder.next();
}

void read_flag(Warp& warp, int lane, Place place) {
  Releases* releases = releases_of(warp, place);
  if (!releases) return;
  if (const auto flag = releases->find(place.data()); flag != releases->end())
    warp.order().read_flag(lane, flag->second, warp.block().cluster().index());
}

void write_flag(Warp& warp, int lane, Place place, bool replaces) {
  Releases* releases = releases_of(warp, place);
  if (!releases) return;
  Release& flag = (*releases)[place.data()];
  if (replaces) flag = {};
  warp.order().write_flag(lane, flag, warp.block().cluster().index());
}

}  // namespace stoker::emulator
