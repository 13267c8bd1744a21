// The instructions behind __vadd4 and its kin, which work on each byte or half of a word.

#include <algorithm>

#include "device/emulator/isa/comparison.h"
#include "device/emulator/isa/compute.h"
#include "device/emulator/isa/instruction_set.h"

namespace stoker::emulator {
namespace {

using Operation = std::function<int64_t(int64_t, int64_t)>;

Operation take_operation(Decoder& decoder, std::string_view name) {
  using X = int64_t;
  if (name == "vadd") return [](X a, X b) { return a + b; };
  if (name == "vsub") return [](X a, X b) { return a - b; };
  if (name == "vavrg") return [](X a, X b) { return (a + b + (a + b >= 0 ? 1 : 0)) >> 1; };
  if (name == "vabsdiff") return [](X a, X b) { return std::abs(a - b); };
  if (name == "vmin") return [](X a, X b) { return std::min(a, b); };
  if (name == "vmax") return [](X a, X b) { return std::max(a, b); };
  const unsigned wanted = outcomes_of(decoder.take_any({"eq", "ne", "lt", "le", "gt", "ge"}));
  decoder.require(name == "vset" && wanted != 0);
  return [wanted](X a, X b) { return X{(wanted & (a < b ? kLess : a == b ? kEqual : kGreater)) != 0}; };
}

}  // namespace

bool decode_video(Decoder& decoder) {
  const std::string_view opcode = decoder.opcode();
  if (!opcode.starts_with('v') || (!opcode.ends_with('2') && !opcode.ends_with('4'))) return false;
  const int bits = opcode.ends_with('2') ? 16 : 8;
  const Operation operation = take_operation(decoder, opcode.substr(0, opcode.size() - 1));
  const Width result({opcode.starts_with("vset") ? ptx::Family::Unsigned : decoder.take_type().family, bits});
  const Width first({decoder.take_type().family, bits});
  const Width second({decoder.take_type().family, bits});
  decoder.operands(ptx::kB32, 3);
  decoder.cost(Pipe::Arithmetic, 1.5F);
  decoder.compute(per_lane(
      [=, saturates = decoder.take("sat"), adds = decoder.take("add")](uint32_t a, uint32_t b, uint32_t c) {
        uint64_t total = adds ? c : 0;
        for (int shift = 0; shift < 32; shift += bits) {
          int64_t part = operation(static_cast<int64_t>(first.extend(a >> shift)),
                                   static_cast<int64_t>(second.extend(b >> shift)));
          if (saturates)
            part = std::clamp(part, -static_cast<int64_t>(result.sign),
                              static_cast<int64_t>(result.mask - result.sign));
          total += adds ? part : result.cut(part) << shift;
        }
        return static_cast<uint32_t>(total);
      }));
  return true;
}

}  // namespace stoker::emulator
