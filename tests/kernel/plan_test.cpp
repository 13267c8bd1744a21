#include <gtest/gtest.h>

#include "base/files.h"
#include "base/random.h"
#include "base/text.h"
#include "kernel/fixtures.h"

namespace stoker {
namespace {

using Cases = std::vector<std::pair<std::string, std::string>>;

Launches launches_of(const std::string& text) {
  const KernelFile file = parse_kernel_file(text, "k.cu");
  const Constants constants = constants_of(file, scale_graph(), 132);
  require_conditions(file, constants);
  return resolve_plan(file, scale_graph(), constants);
}

void expect_error(const std::string& text, const std::string& start) {
  EXPECT_EQ(message_of([&] { launches_of(text); }).substr(0, start.size()), start);
}

std::string step_with(const std::string& fields) {
  return R"({"kernel": "k", "grid": [1], "block": [1], )" + fields + "}";
}

std::string map_with(const std::string& fields) {
  return step_with(R"("args": [{"tensor_map": {"of": "x", "dims": [64, 8], )" + fields + "}}]");
}

TEST(Plan, ResolvesEveryField) {
  const Launches launches = launches_of(kernel_text(
      "",
      R"~({"zero": "out"}, {"zero": "workspace", "bytes": 4},
          {"kernel": "k<B>", "grid": ["cdiv(N, B)", "SM_COUNT"], "block": ["B"], "cluster": [2], "shared": "4 * B",
           "cooperative": true, "overlap": true,
           "args": ["workspace", {"i32": "-M"}, {"i64": "N << 40"},
                    {"tensor_map": {"of": "x", "dtype": "bf16", "dims": ["N", "M"], "strides": ["2 * N"], "box": [8, 2]}}]})~",
      R"("knobs": {"B": {"value": 48, "choices": [32, 48]}}, "requires": ["N > B"], "workspace": "M * 4")"));
  EXPECT_EQ(launches.workspace_bytes, 32);
  ASSERT_EQ(launches.steps.size(), 3);
  EXPECT_EQ(std::get<ZeroStep<int64_t>>(launches.steps[0]).bytes, 8 * 64 * 2);
  EXPECT_EQ(std::get<ZeroStep<int64_t>>(launches.steps[1]).bytes, 4);
  const auto& step = std::get<KernelStep<int64_t>>(launches.steps[2]);
  using Numbers = std::vector<int64_t>;
  EXPECT_EQ(step.grid, (Numbers{2, 132, 1}));
  EXPECT_EQ(step.block, (Numbers{48, 1, 1}));
  EXPECT_EQ(step.cluster, (Numbers{2, 1, 1}));
  EXPECT_EQ(step.shared, 192);
  EXPECT_TRUE(step.cooperative && step.overlap);
  EXPECT_EQ(std::get<IntegerArgument<int64_t>>(step.args[1]).value, -8);
  EXPECT_EQ(std::get<IntegerArgument<int64_t>>(step.args[2]).value, 1LL << 46);
  const auto& map = std::get<TensorMap<int64_t>>(step.args[3]);
  EXPECT_EQ(map.strides, Numbers{128});
  EXPECT_EQ((Numbers{map.offset, map.swizzle, map.l2_promotion}), (Numbers{0, 0, 128}));
}

TEST(Plan, AFirstStepDoesNotOverlapTheCallersWork) {
  const Launches launches = launches_of(kernel_text("", step_with(R"("args": [], "overlap": true)")));
  EXPECT_FALSE(std::get<KernelStep<int64_t>>(launches.steps[0]).overlap);
}

TEST(Plan, ABrokenCommentIsNamedWithItsLine) {
  const Cases cases{{"", "k.cu:1: no plan: a kernel file needs a comment"},
                    {"// /* stoker {} */", "k.cu:1: no plan"},
                    {"\n/* stoker\nformat = 1 */", "k.cu:2: a JSON object must follow `/* stoker`"},
                    {"\n/* stoker {", "k.cu:2: the plan's comment has no `*/`"},
                    {kernel_text("/* stoker {} */"), "k.cu:6: a second plan; the first is on line 1"},
                    {kernel_text(std::string("\n\0", 2)), "k.cu:7: a NUL byte; expected UTF-8 text"},
                    {"/* stoker\n{\"format\": 1,\n} */", "k.cu:3: the plan is not JSON: "},
                    {"/* stoker {\"a\":" + std::string(5000, '[') + "*/",
                     "k.cu:1: the plan is not JSON: nested deeper than 100"},
                    {"/* stoker {" + std::string(2 << 20, ' ') + "} */",
                     "k.cu:1: the plan is larger than the limit of 1 MiB"},
                    {"/* stoker {} */", "k.cu:1: the field \"format\" is missing"},
                    {R"(/* stoker {"format": 2, "new": 1} */)",
                     "k.cu:1: in \"format\": this version of stoker reads format 1, not 2"}};
  for (const auto& [text, message] : cases) expect_error(text, message);
}

TEST(Plan, ABrokenFieldIsNamedWithItsLine) {
  const Cases cases{
      {R"("format": 1)", R"(the field "format" is given twice)"},
      {R"("require": [])", R"(unknown field "require"; here there are format, written_by, knobs)"},
      {R"("requires": "N > 1")", R"(in "requires": expected a list, not "N > 1")"},
      {R"("requires": ["N % 7 == M"])", "the kernel requires N % 7 == M, which is false for M = 8, N = 64"},
      {R"("requires": ["N >"])", R"(in "N >": expected a number or a name at the end)"},
      {R"("workspace": 1.5)",
       R"(in "workspace": expected an integer, or an expression in a string, not 1.5)"},
      {R"("workspace": "K")", R"(in "K": unknown name 'K'; there are M, N, SM_COUNT)"},
      {R"("workspace": -1)", "a workspace of -1 bytes"},
      {R"("knobs": [])", R"(in "knobs": expected an object, not [])"},
      {R"("knobs": {"a b": {}})", R"(in "a b": a knob's name must be a C identifier)"},
      {R"("knobs": {"B": {"value": 3, "choices": [1]}})",
       R"(in "B": the value 3 is not among the knob's choices)"},
      {R"("knobs": {"B": {"value": "M", "choices": [1]}})",
       R"(in "M": unknown name 'M'; only numbers may stand here)"},
      {R"("knobs": {"N": {"value": 1, "choices": [1]}})", "the knob N has the name of a dim or of SM_COUNT"}};
  for (const auto& [fields, message] : cases)
    expect_error(kernel_text("", kPlainStep, fields), "k.cu:3: " + message);
}

TEST(Plan, ABrokenStepIsNamedWithItsLine) {
  const Cases cases{
      {"", R"(in "launches": there must be at least one step)"},
      {"{}", R"(in "launches": a step needs the field "kernel" or "zero")"},
      {R"({"zero": 1})", R"(in "zero": expected a string, not 1)"},
      {R"({"zero": "x"})", "'x' is an input; only an output or the workspace can be zeroed"},
      {R"({"zero": "out", "bytes": 1025})", "cannot zero 1025 bytes of 'out', which has 1024"},
      {R"({"zero": "workspace"})", R"('workspace' is used, but the plan has no "workspace" field)"},
      {R"({"kernel": "k; evil"})", R"(in "kernel": expected a kernel's name, with any template arguments)"},
      {R"({"kernel": "k<1 // 2>"})", R"(in "kernel": expected a kernel's name)"},
      {R"({"kernel": "k", "grid": [1, 1, 1, 1]})", R"(in "grid": expected 1 to 3 entries, not 4)"},
      {step_with(R"("shared": 0)"), R"(in "launches": the field "args" is missing)"},
      {step_with(R"("args": [], "smem": 0)"), R"(unknown field "smem"; here there are kernel, grid)"},
      {step_with(R"("args": [], "overlap": 1)"), R"(in "overlap": expected true or false, not 1)"},
      {step_with(R"("args": ["y"])"), "unknown tensor 'y'; scale has x, w, out"},
      {step_with(R"("args": [4])"), R"(in "args": expected a tensor's name, {"i32": N})"},
      {step_with(R"("args": [{"i32": "1 << 31"}])"),
       R"(in "1 << 31": 2147483648 does not fit an i32; pass an i64)"},
      {map_with(R"("dtype": "half")"), R"(in "dtype": expected a dtype such as "bf16", not "half")"},
      {map_with(R"("dtype": "bf16", "strides": [2, 128])"), R"(in "strides": expected 1 entries, not 2)"},
      {map_with(R"("dtype": "bf16", "strides": [128], "box": [8, 8], "swizzle": 16)"),
       "swizzle is 0, 32, 64 or 128, not 16"},
      {map_with(R"("dtype": "bf16", "strides": [128], "box": [8, 8], "offset": 1024)"),
       "a tensor map at offset 1024 of 'x', which has 1024 bytes"}};
  for (const auto& [steps, message] : cases) expect_error(kernel_text("", steps), "k.cu:4: " + message);
}

TEST(KernelFile, CodeOnBothSidesOfThePlanKeepsItsLines) {
  const KernelFile file =
      parse_kernel_file("/* stoker wrote this */\nint a;\n" + kernel_text("\n\nint b;\n"), "k.cu");
  EXPECT_EQ(file.code, "/* stoker wrote this */\nint a;\nint b;\n");
  EXPECT_EQ(file.file_line(2), 2);
  EXPECT_EQ(file.file_line(3), 10);
}

TEST(KernelFile, LineEndsAByteOrderMarkAndTabsChangeNothing) {
  const std::string text = kernel_text("int a;\n");
  const std::string expected = format_kernel_file(parse_kernel_file(text, "k.cu"));
  for (const std::string& variant : {replace_all(text, "\n", "\r\n"), replace_all(text, "\n", "\r"),
                                     "\xEF\xBB\xBF" + text, replace_all(text, ": ", ":\t")})
    EXPECT_EQ(format_kernel_file(parse_kernel_file(variant, "k.cu")), expected);
}

TEST(KernelFile, EveryCaseSurvivesWritingAndReading) {
  int files = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator("tests/data/cases")) {
    if (entry.path().extension() != ".cu") continue;
    const std::string once = format_kernel_file(parse_kernel_file(read_text_file(entry.path()), "k.cu"));
    EXPECT_EQ(format_kernel_file(parse_kernel_file(once, "k.cu")), once) << entry.path();
    ++files;
  }
  EXPECT_GT(files, 50);
}

TEST(KernelFile, ADamagedPlanIsReadOrRefusedWithALine) {
  const std::string original =
      kernel_text("", map_with(R"("dtype": "bf16", "strides": ["2 * N"], "box": [8, 8])"),
                  R"("knobs": {"B": {"value": 1, "choices": [1]}}, "workspace": "B")");
  constexpr std::string_view kBytes = "{}[]\",:\\*/-09 \ne";
  Random random(1);
  for (int trial = 0; trial < 1000; ++trial) {
    std::string text = original;
    text.replace(random.below(text.size()), random.below(4), random.below(2),
                 kBytes[random.below(kBytes.size())]);
    const std::string message = message_of([&] { launches_of(text); });
    EXPECT_TRUE(message == "(no error)" || (message.starts_with("k.cu:") && std::isdigit(message[5]) != 0))
        << message;
  }
}

}  // namespace
}  // namespace stoker
