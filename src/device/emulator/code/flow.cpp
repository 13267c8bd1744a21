#include "device/emulator/code/flow.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <queue>
#include <utility>

namespace stoker::emulator {
namespace {

struct BasicBlock {
  int begin = 0;
  int end = 0;
  std::vector<int> successors;
  std::vector<int> predecessors;
  int loop_depth = 0;
};
using Blocks = std::vector<BasicBlock>;

bool is_jump(const Op& op) { return op.kind == OpKind::Branch || op.kind == OpKind::Exit; }

Blocks find_blocks(std::vector<Op>& ops) {
  ops[0].starts_block = true;
  for (size_t i = 0; i + 1 < ops.size(); ++i) {
    if (is_jump(ops[i])) ops[i + 1].starts_block = true;
    if (ops[i].kind == OpKind::Branch) ops[ops[i].target].starts_block = true;
  }
  Blocks blocks;
  std::vector<int> block_of(ops.size());
  for (int i = 0; i < std::ssize(ops); ++i) {
    if (ops[i].starts_block) blocks.push_back({.begin = i});
    blocks.back().end = i + 1;
    block_of[i] = static_cast<int>(blocks.size() - 1);
  }
  for (int b = 0; b < std::ssize(blocks); ++b) {
    const Op& last = ops[blocks[b].end - 1];
    if (last.kind == OpKind::Branch) blocks[b].successors.push_back(block_of[last.target]);
    if (!is_jump(last) || last.guard) blocks[b].successors.push_back(b + 1);
    for (const int successor : blocks[b].successors) blocks[successor].predecessors.push_back(b);
  }
  return blocks;
}

// Each block's position in reverse postorder; blocks that are never reached share the last.
std::vector<int> reverse_postorder(const Blocks& blocks) {
  int next = static_cast<int>(blocks.size());
  std::vector<int> position(blocks.size(), next);
  std::vector<bool> seen(blocks.size());
  std::vector<std::pair<int, size_t>> stack{{0, 0}};
  seen[0] = true;
  while (!stack.empty()) {
    auto& [block, visited] = stack.back();
    if (visited == blocks[block].successors.size()) {
      position[block] = --next;
      stack.pop_back();
    } else if (const int successor = blocks[block].successors[visited++]; !seen[successor]) {
      seen[successor] = true;
      stack.emplace_back(successor, 0);
    }
  }
  return position;
}

void measure_loop_depths(Blocks& blocks) {
  const std::vector<int> position = reverse_postorder(blocks);
  std::vector<int> counted_for(blocks.size(), -1);
  for (int header = 0; header < std::ssize(blocks); ++header) {
    std::vector<int> pending = blocks[header].predecessors;
    while (!pending.empty()) {
      const int block = pending.back();
      pending.pop_back();
      if (position[block] < position[header] || counted_for[block] == header) continue;
      counted_for[block] = header;
      ++blocks[block].loop_depth;
      if (block == header) continue;
      for (const int predecessor : blocks[block].predecessors) pending.push_back(predecessor);
    }
  }
}

// A join ranks after both its arms and a loop's exit after its body, wherever the compiler has laid them out.
void rank_ops(std::vector<Op>& ops, Blocks& blocks) {
  measure_loop_depths(blocks);
  for (BasicBlock& block : blocks)
    std::ranges::stable_sort(block.successors, {},
                             [&](int successor) { return blocks[successor].loop_depth; });
  const std::vector<int> position = reverse_postorder(blocks);
  std::vector<int> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int block) { return position[block]; });
  int rank = 0;
  for (const int block : order)
    for (int i = blocks[block].begin; i < blocks[block].end; ++i) ops[i].rank = rank++;
}

// The ops between which a register must be kept, both included.
struct Lifetime {
  int first = std::numeric_limits<int>::max();
  int last = -1;
  std::vector<int> read_first_in;  // blocks that read it before they set it
  std::vector<int> set_in;
  bool live_at_start = false;

  void cover(int op) {
    first = std::min(first, op);
    last = std::max(last, op);
  }
};

std::vector<Lifetime> find_uses(const std::vector<Op>& ops, const Blocks& blocks, size_t registers) {
  std::vector<Lifetime> lifetimes(registers);
  for (int b = 0; b < std::ssize(blocks); ++b) {
    for (int i = blocks[b].begin; i < blocks[b].end; ++i) {
      const auto read = [&](Slot slot) {
        if (slot < 0) return;
        Lifetime& lifetime = lifetimes[slot];
        lifetime.cover(i);
        if (lifetime.set_in.empty() || lifetime.set_in.back() != b) lifetime.read_first_in.push_back(b);
      };
      if (ops[i].guard) read(*ops[i].guard);
      std::ranges::for_each(ops[i].inputs, read);
      for (const Slot slot : ops[i].outputs) {
        lifetimes[slot].cover(i);
        if (!ops[i].guard) lifetimes[slot].set_in.push_back(b);
      }
    }
  }
  return lifetimes;
}

// Walks back from each read to the blocks that set the register.
void extend_across_blocks(std::vector<Lifetime>& lifetimes, const Blocks& blocks) {
  std::vector<int> live_in(blocks.size(), -1);
  for (int slot = 0; slot < std::ssize(lifetimes); ++slot) {
    Lifetime& lifetime = lifetimes[slot];
    std::vector<int> pending = lifetime.read_first_in;
    while (!pending.empty()) {
      const int block = pending.back();
      pending.pop_back();
      if (std::exchange(live_in[block], slot) == slot) continue;
      lifetime.cover(blocks[block].begin);
      for (const int predecessor : blocks[block].predecessors) {
        lifetime.cover(blocks[predecessor].end - 1);
        if (!std::ranges::binary_search(lifetime.set_in, predecessor)) pending.push_back(predecessor);
      }
    }
    lifetime.live_at_start = live_in[0] == slot;
  }
}

// Linear scan. Gives each virtual register its slot.
std::vector<Slot> assign_slots(Kernel& kernel, const std::vector<Lifetime>& lifetimes) {
  std::vector<int> order(lifetimes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int virtual_slot) { return lifetimes[virtual_slot].first; });
  std::priority_queue<std::pair<int, int>, std::vector<std::pair<int, int>>, std::greater<>> ending;
  std::vector<Slot> slots(lifetimes.size());
  std::vector<Slot> spare;
  for (const int next : order) {
    for (; !ending.empty() && ending.top().first < lifetimes[next].first; ending.pop()) {
      spare.push_back(slots[ending.top().second]);
    }
    if (spare.empty()) spare.push_back(kernel.register_count++);
    slots[next] = spare.back();
    spare.pop_back();
    ending.emplace(lifetimes[next].last, next);
  }
  return slots;
}

void find_polls(Kernel& kernel, const Blocks& blocks) {
  for (const BasicBlock& block : blocks) {
    for (int i = block.begin; i < block.end; ++i) {
      Op& op = kernel.ops[i];
      op.result_used = std::ranges::any_of(op.outputs_read_until, [i](int last) { return last > i; });
      kernel.communicates |= op.may_poll;
      kernel.polls |= op.may_poll && op.result_used && block.loop_depth > 0;
    }
  }
}

}  // namespace

void analyze_flow(Kernel& kernel, int registers) {
  Blocks blocks = find_blocks(kernel.ops);
  rank_ops(kernel.ops, blocks);
  std::vector<Lifetime> lifetimes = find_uses(kernel.ops, blocks, registers);
  extend_across_blocks(lifetimes, blocks);
  for (const auto& [special, slot] : kernel.specials) {
    lifetimes[slot].cover(0);
    lifetimes[slot].live_at_start = false;
  }
  const std::vector<Slot> slots = assign_slots(kernel, lifetimes);

  const auto rename = [&](Slot& slot) { slot = slot < 0 ? slot : slots[slot]; };
  for (Op& op : kernel.ops) {
    for (const Slot slot : op.outputs)
      op.outputs_read_until.push_back(
          lifetimes[slot].read_first_in.empty() ? lifetimes[slot].last : std::numeric_limits<int>::max());
    if (op.guard) rename(*op.guard);
    std::ranges::for_each(op.inputs, rename);
    std::ranges::for_each(op.outputs, rename);
  }
  for (auto& [special, slot] : kernel.specials) rename(slot);
  for (size_t i = 0; i < lifetimes.size(); ++i)
    if (lifetimes[i].live_at_start) kernel.read_before_set.push_back(slots[i]);
  find_polls(kernel, blocks);
}

}  // namespace stoker::emulator
