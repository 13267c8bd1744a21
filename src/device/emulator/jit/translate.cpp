#include "device/emulator/jit/translate.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "device/emulator/isa/comparison.h"
#include "device/emulator/jit/ir_writer.h"

namespace stoker::emulator {
namespace {

using ptx::Family;
using Value = IrWriter::Value;
using Result = std::optional<Value>;

constexpr int kLongestRun = 400;  // LLVM's time grows faster than the length

// One instruction, written to the IR. Anything that is not known exactly gives nothing.
class Translation {
 public:
  Translation(IrWriter& ir, const Op& op) : ir_(ir), op_(op) {
    for (const std::string& word : split(op.name, '.')) {
      if (const std::optional<ptx::Type> type = ptx::parse_type(word)) {
        types_.push_back(*type);
      } else {
        form_ += form_.empty() ? word : "." + word;
      }
    }
  }

  // A value for each output.
  std::vector<Value> outputs() {
    if (op_.kind != OpKind::Compute || op_.guard || op_.gather != Gather::None || types_.empty()) return {};
    const int bits = types_[0].bits * types_[0].packed;
    if (form_ == "mov" && op_.outputs.size() == 2) {
      const Value whole = in(0, bits);
      return {ir_.resize(whole, bits / 2), ir_.resize(with("lshr", whole, bits / 2), bits / 2)};
    }
    const Result result = op_.outputs.size() == 1 ? single(bits) : std::nullopt;
    return result ? std::vector{*result} : std::vector<Value>();
  }

 private:
  Value in(int index, int bits) { return ir_.read(op_.inputs[index], bits); }
  Value with(std::string_view operation, const Value& a, uint64_t b) {
    return ir_.binary(operation, a, IrWriter::constant(b, a.bits));
  }
  Value pair(const Value& low, const Value& high) {
    return ir_.binary("or", ir_.resize(low, 2 * low.bits),
                      with("shl", ir_.resize(high, 2 * low.bits), low.bits));
  }

  Result single(int bits) {
    if (form_ == "mov" && op_.inputs.size() == 1) return in(0, bits);
    if (form_ == "mov" && op_.inputs.size() == 2) return pair(in(0, bits / 2), in(1, bits / 2));
    if (form_ == "selp") return ir_.select(in(2, 1), in(0, bits), in(1, bits));
    if (form_.starts_with("cvta")) return ir_.binary("add", in(0, 64), in(1, 64));
    if (form_.starts_with("cvt")) return conversion(types_[0], types_.back());
    if (types_[0].packed != 1) return std::nullopt;
    if (form_.starts_with("setp.")) return comparison(outcomes_of(std::string_view(form_).substr(5)));
    if (types_[0].family == Family::F32) return real();
    return types_[0].is_float() ? std::nullopt : integer(bits, types_[0].is_signed());
  }

  Result integer(int bits, bool is_signed) {
    if (form_ == "add" || form_ == "sub" || form_ == "and" || form_ == "or" || form_ == "xor")
      return ir_.binary(form_, in(0, bits), in(1, bits));
    if (form_ == "not") return with("xor", in(0, bits), low_bits(bits));
    if (form_ == "neg") return ir_.binary("sub", IrWriter::constant(0, bits), in(0, bits));
    if (form_ == "min" || form_ == "max") {
      const Value a = in(0, bits);
      const Value b = in(1, bits);
      const Value less = ir_.compare(is_signed ? "slt" : "ult", a, b);
      return form_ == "min" ? ir_.select(less, a, b) : ir_.select(less, b, a);
    }
    if (form_ == "shl" || form_ == "shr") return shift(bits, is_signed);
    if (form_ == "mul.lo" || form_ == "mad.lo")
      return ir_.binary("add", ir_.binary("mul", in(0, bits), in(1, bits)), in(2, bits));
    const bool wide = form_ == "mul.wide" || form_ == "mad.wide";
    if (bits > 32 || (!wide && form_ != "mul.hi")) return std::nullopt;
    const Value a = ir_.resize(in(0, bits), 2 * bits, is_signed);
    const Value product = ir_.binary("mul", a, ir_.resize(in(1, bits), 2 * bits, is_signed));
    return wide ? ir_.binary("add", product, in(2, 2 * bits)) : ir_.resize(with("lshr", product, bits), bits);
  }

  // In PTX a long shift is clamped, and in LLVM it is poison.
  Value shift(int bits, bool is_signed) {
    const Value by = in(1, 32);
    const Value fits = ir_.compare("ult", by, IrWriter::constant(bits, 32));
    const Value clamped = ir_.select(fits, ir_.resize(by, bits), IrWriter::constant(bits - 1, bits));
    if (form_ == "shr" && is_signed) return ir_.binary("ashr", in(0, bits), clamped);
    return ir_.select(fits, ir_.binary(form_ == "shl" ? "shl" : "lshr", in(0, bits), clamped),
                      IrWriter::constant(0, bits));
  }

  Result real() {
    if (form_.ends_with(".rn")) form_.resize(form_.size() - 3);
    if (form_ == "add" || form_ == "sub" || form_ == "mul" || form_ == "div")
      return ir_.one_nan(ir_.real_binary("f" + form_, in(0, 32), in(1, 32)));
    if (form_ == "fma") return ir_.one_nan(ir_.fma(in(0, 32), in(1, 32), in(2, 32)));
    if (form_ == "neg") return ir_.one_nan(with("xor", in(0, 32), 0x8000'0000));
    if (form_ == "abs") return ir_.one_nan(with("and", in(0, 32), 0x7fff'ffff));
    if (form_ != "min" && form_ != "max") return std::nullopt;
    const Value a = in(0, 32);
    const Value b = in(1, 32);
    const Value first_wins = ir_.real_compare(form_ == "min" ? "olt" : "ogt", a, b);
    const Value picked = ir_.select(ir_.binary("or", first_wins, ir_.real_compare("uno", b, b)), a, b);
    const Value signed_zero = ir_.binary(form_ == "min" ? "or" : "and", a, b);
    return ir_.one_nan(ir_.select(ir_.real_compare("oeq", a, b), signed_zero, picked));
  }

  Result comparison(unsigned outcomes) {
    // By the set of outcomes.
    constexpr std::array<std::string_view, 15> kReal{"",    "olt", "oeq", "ole", "ogt", "one", "oge", "ord",
                                                     "uno", "ult", "ueq", "ule", "ugt", "une", "uge"};
    constexpr std::array<std::string_view, 7> kSigned{"", "slt", "eq", "sle", "sgt", "ne", "sge"};
    constexpr std::array<std::string_view, 7> kUnsigned{"", "ult", "eq", "ule", "ugt", "ne", "uge"};
    const ptx::Type type = types_[0];
    if (outcomes == 0) return std::nullopt;
    if (type.family == Family::F32) return ir_.real_compare(kReal[outcomes], in(0, 32), in(1, 32));
    if (type.is_float() || outcomes >= kSigned.size()) return std::nullopt;
    return ir_.compare((type.is_signed() ? kSigned : kUnsigned)[outcomes], in(0, type.bits),
                       in(1, type.bits));
  }

  Value to_bf16(int input) {
    const Value a = in(input, 32);
    const Value bias = with("add", with("and", with("lshr", a, 16), 1), 0x7fff);
    const Value rounded = ir_.resize(with("lshr", ir_.binary("add", a, bias), 16), 16);
    return ir_.select(ir_.real_compare("uno", a, a), IrWriter::constant(0x7fff, 16), rounded);
  }

  Result conversion(ptx::Type to, ptx::Type from) {
    if (form_ == "cvt" && !to.is_float() && !from.is_float())
      return ir_.resize(ir_.resize(in(0, from.bits), to.bits, from.is_signed()), 64, to.is_signed());
    if (form_ == "cvt" && to.family == Family::F32 && from.family == Family::BF16)
      return with("shl", ir_.resize(in(0, 16), 32), 16);
    if (form_ != "cvt.rn") return std::nullopt;
    if (to.family == Family::F32 && !from.is_float() && from.bits <= 32)
      return ir_.to_real(in(0, from.bits), from.is_signed());
    if (to.family != Family::BF16 || from.family != Family::F32) return std::nullopt;
    return to.packed == 1 ? to_bf16(0) : pair(to_bf16(1), to_bf16(0));
  }

  IrWriter& ir_;
  const Op& op_;
  std::string form_;  // the name without its types
  std::vector<ptx::Type> types_;
};

std::string translate_run(const Kernel& kernel, Run run) {
  IrWriter ir(kernel);
  for (int i = run.begin; i < run.end; ++i) {
    const Op& op = kernel.ops[i];
    const std::vector<Value> values = Translation(ir, op).outputs();
    for (size_t k = 0; k < values.size(); ++k)
      ir.write(op.outputs[k], values[k], op.outputs_read_until[k] >= run.end);
  }
  return ir.function(fmt::format("run_{}", run.begin));
}

}  // namespace

std::vector<Run> find_runs(const Kernel& kernel, int shortest) {
  std::map<std::tuple<std::string_view, size_t, size_t>, bool> known;
  const auto is_known = [&](const Op& op) {
    if (op.guard || op.kind != OpKind::Compute) return false;
    const auto [entry, is_new] = known.try_emplace({op.name, op.inputs.size(), op.outputs.size()});
    if (is_new) {
      IrWriter scratch(kernel);
      entry->second = !Translation(scratch, op).outputs().empty();
    }
    return entry->second;
  };
  std::vector<Run> runs;
  for (int i = 0; i < std::ssize(kernel.ops); ++i) {
    if (!is_known(kernel.ops[i])) continue;
    if (runs.empty() || runs.back().end != i || kernel.ops[i].starts_block ||
        i - runs.back().begin == kLongestRun)
      runs.push_back({i, i});
    ++runs.back().end;
  }
  std::erase_if(runs, [=](Run run) { return run.end - run.begin < shortest; });
  return runs;
}

std::string translate(const Kernel& kernel, const std::vector<Run>& runs) {
  std::string module = IrWriter::declarations();
  for (const Run run : runs) module += translate_run(kernel, run);
  return module;
}

}  // namespace stoker::emulator
