// Barriers and fences.

#include "device/emulator/isa/instruction_set.h"
#include "device/emulator/machine/cluster.h"

namespace stoker::emulator {
namespace {

Behavior block_barrier(Decoder& decoder) {
  decoder.ignore({"cta", "aligned"});
  const std::string_view kind = decoder.take_any({"sync", "arrive", "red"});
  decoder.require(!kind.empty());
  const bool reduces = kind == "red";
  Arrival prototype{.waits = kind != "arrive"};
  if (reduces) {
    const std::string_view result = decoder.take_any({"popc", "and", "or"});
    prototype.result = result == "popc"  ? Arrival::Result::Count
                       : result == "and" ? Arrival::Result::All
                                         : Arrival::Result::Any;
    decoder.take_type();
    decoder.output();
  }
  decoder.input(ptx::kB32);
  const bool counts = decoder.operands_left() > (reduces ? 1 : 0);
  if (counts) decoder.input(ptx::kB32);
  if (reduces) decoder.input(ptx::kPredicate);
  decoder.op().gather = Gather::Warp;
  decoder.op().meets_anywhere = !reduces;
  decoder.op().is_wait = prototype.waits;
  decoder.cost(Pipe::Memory, 2);
  return [=](Warp& warp, const Op& op, Mask mask) {
    Arrival arrival = prototype;
    arrival.barrier = static_cast<uint32_t>(warp.in(op, 0)[first_lane(mask)]);
    if (counts) arrival.threads = static_cast<uint32_t>(warp.in(op, 1)[first_lane(mask)]);
    if (reduces) arrival.votes = true_lanes(warp.at(op.inputs.back())) & mask;
    warp.block().arrive(warp, op, arrival);
  };
}

Behavior cluster_barrier(Decoder& decoder) {
  if (decoder.take("aligned")) decoder.op().gather = Gather::Warp;
  decoder.cost(Pipe::Memory, 8);
  if (decoder.take("wait")) {
    decoder.take("acquire");
    decoder.op().is_wait = true;
    return [](Warp& warp, const Op& op, Mask mask) {
      if (const Mask absent = mask & ~warp.owes_cluster_wait; absent != 0)
        warp.fail(Reason::Deadlock, op, first_lane(absent),
                  "waits at the cluster's barrier without having arrived");
      if ((mask & warp.arrived_in_cluster) != 0) return warp.retry_later();
      warp.owes_cluster_wait &= ~mask;
      warp.order().acquire(mask, warp.block().cluster().last_phase());
      warp.note_change();
    };
  }
  decoder.require(decoder.take("arrive"));
  return
      [relaxed = decoder.take_any({"release", "relaxed"}) == "relaxed"](Warp& warp, const Op& op, Mask mask) {
        if (const Mask twice = mask & warp.owes_cluster_wait; twice != 0)
          warp.fail(Reason::Deadlock, op, first_lane(twice),
                    "arrives at the cluster's barrier twice with no wait between");
        Cluster& cluster = warp.block().cluster();
        if (relaxed) {
          warp.order().release_fenced(mask, cluster.pool());
        } else {
          warp.order().release(mask, cluster.pool());
        }
        warp.owes_cluster_wait |= mask;
        warp.note_change();
        cluster.arrive(warp, mask);
      };
}

Behavior fence(Decoder& decoder) {
  if (decoder.take("proxy")) {
    decoder.require(!decoder.take_prefixed("async").empty());
    decoder.ignore({"acquire", "release", "cluster"});
    decoder.take_prefixed("sync_restrict");
    const bool covers_shared = decoder.take_space() != ptx::Space::Global;
    return [=](Warp& warp, const Op&, Mask mask) {
      if (covers_shared) warp.order().fence_proxy(mask);
    };
  }
  decoder.take("mbarrier_init");
  decoder.take_prefixed("sync_restrict");
  const std::string_view order = decoder.take_any({"sc", "acq_rel", "acquire", "release"});
  const std::string_view scope = decoder.take_any({"cta", "cluster", "gl", "gpu", "sys"});
  const Reach reach = scope == "cta" || scope == "cluster" ? Reach::Cluster : Reach::Gpu;
  decoder.kernel().orders_memory = true;
  decoder.cost(Pipe::Memory, reach == Reach::Gpu ? 20.F : 2.F);
  return [reach, acquires = order != "release", releases = order != "acquire"](Warp& warp, const Op&,
                                                                               Mask mask) {
    if (acquires && reach == Reach::Gpu) warp.order().refresh(mask);
    if (releases) warp.order().publish(mask, reach);
  };
}

// The previous launch has always ended here, but its accesses count as racing until the wait.
Behavior launch_control(Decoder& decoder) {
  const std::string_view kind = decoder.take_any({"wait", "launch_dependents"});
  return [waits = kind == "wait"](Warp& warp, const Op&, Mask mask) {
    if (waits) warp.order().acquire(mask, {.previous_launch = true});
  };
}

Behavior sleep(Decoder& decoder) {
  decoder.input(decoder.take_type());
  return [](Warp& warp, const Op&, Mask) { warp.rest(); };
}

Behavior register_budget(Decoder& decoder) {
  decoder.ignore({"inc", "dec", "sync", "aligned", "u32"});
  decoder.immediate();
  decoder.op().gather = Gather::Warp;
  return [](Warp&, const Op&, Mask) {};
}

}  // namespace

bool decode_barrier(Decoder& decoder) {
  Behavior (*const decode)(Decoder&) = decoder.is({"bar", "barrier"})
                                           ? (decoder.take("cluster") ? cluster_barrier : block_barrier)
                                       : decoder.is({"fence", "membar"}) ? fence
                                       : decoder.is({"griddepcontrol"})  ? launch_control
                                       : decoder.is({"nanosleep"})       ? sleep
                                       : decoder.is({"setmaxnreg"})      ? register_budget
                                                                         : nullptr;
  if (decode) decoder.effect(decode(decoder));
  return decode != nullptr;
}

}  // namespace stoker::emulator
