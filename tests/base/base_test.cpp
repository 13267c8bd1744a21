#include <gmock/gmock.h>
#include <sys/stat.h>

#include <csignal>
#include <cstdlib>

#include "base/error.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/process.h"
#include "base/text.h"

namespace stoker {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Text, NormalizesLineEndsAndByteOrderMark) {
  EXPECT_EQ(normalize_text("\xEF\xBB\xBFx\r\ny\rz\n"), "x\ny\nz\n");
}

TEST(Text, ParsesOnlyWholeIntegers) {
  EXPECT_EQ(parse_integer("-12"), -12);
  for (const char* bad : {"", "1x", "1.0", " 1", "9223372036854775808"})
    EXPECT_FALSE(parse_integer(bad)) << bad;
}

TEST(Text, KeepsEscapeSequencesFromTheTerminal) { EXPECT_EQ(printable("a\x1b[2J\tb\n"), "a?[2J\tb\n"); }

TEST(Hash, IsSha256) {
  EXPECT_EQ(content_hash("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(Json, NamesTheLineOfASyntaxError) {
  try {
    parse_json("{\n\"a\": 1,\n}");
    FAIL();
  } catch (const JsonSyntaxError& error) {
    EXPECT_EQ(error.line, 3);
  }
}

TEST(Json, RefusesDeepNesting) {
  EXPECT_THROW(parse_json(std::string(100000, '[') + std::string(100000, ']')), JsonSyntaxError);
}

TEST(Files, ReplacingKeepsTheModeAndTheLink) {
  const TemporaryDirectory folder;
  const Path file = folder.path() / "new folder" / "é.cu";
  write_file_atomically(file, "old");
  chmod(file.c_str(), 0640);
  const Path link = folder.path() / "link.cu";
  std::filesystem::create_symlink(file, link);
  write_file_atomically(link, "new");
  EXPECT_TRUE(is_symlink(link));
  EXPECT_EQ(try_read_file(file), "new");
  EXPECT_EQ(status(file).permissions(), std::filesystem::perms{0640});
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(file.parent_path()), {}), 1);
}

TEST(Files, NamesWhatCannotBeRead) {
  const TemporaryDirectory folder;
  EXPECT_THAT([&] { read_text_file(folder.path() / "gone.py"); },
              ThrowsMessage<UserError>(HasSubstr("gone.py")));
  EXPECT_THROW(read_text_file(folder.path()), UserError);
}

TEST(Process, PassesInputLargerThanAPipe) {
  const std::string input(1 << 20, 'x');
  const Finished finished = run_process({{"cat"}}, input, deadline_after(60));
  EXPECT_TRUE(finished.exit.ok());
  EXPECT_EQ(finished.output, input);
}

TEST(Process, EndsAtTheDeadline) {
  EXPECT_TRUE(run_process({{"sleep", "600"}}, "", deadline_after(0.05)).timed_out);
}

TEST(Process, ReportsHowItEnded) {
  const Finished failed = run_process({{"sh", "-c", "echo why >&2; exit 7"}}, "", deadline_after(60));
  EXPECT_EQ(failed.exit.code, 7);
  EXPECT_THAT(failed.error_output, HasSubstr("why"));
  EXPECT_EQ(run_process({{"sh", "-c", "kill -KILL $$"}}, "", deadline_after(60)).exit.signal, SIGKILL);
  EXPECT_THROW(run_process({{"stoker-no-such-program"}}, "", deadline_after(60)), EnvironmentError);
}

TEST(Process, GetsTimeToTidyUpWhenItIsStoppedGently) {
  ChildProcess child(
      {{"sh", "-c", "trap 'echo tidied >&2; exit 4' TERM; head -c 16; while :; do sleep 0.01; done"}});
  ASSERT_TRUE(child.channel().send({}) && child.channel().receive());
  EXPECT_EQ(child.stop_gently(deadline_after(60)).code, 4);
  EXPECT_THAT(child.error_output(), HasSubstr("tidied"));
  child.forget_error_output();
  EXPECT_EQ(child.error_output(), "");
}

TEST(Process, EndsEvenInAGroupOfItsOwn) {
  EXPECT_TRUE(run_process({{"timeout", "600", "sleep", "600"}}, "", deadline_after(0.2)).timed_out);
}

TEST(Process, KeepsKeysFromChildren) {
  setenv("STOKER_TEST_API_KEY", "made up", 1);
  const Finished finished = run_process({{"env"}, {{"STOKER_TEST_SEEN", "yes"}}}, "", deadline_after(60));
  unsetenv("STOKER_TEST_API_KEY");
  EXPECT_NE(finished.output.find("STOKER_TEST_SEEN=yes"), std::string::npos);
  EXPECT_EQ(finished.output.find("STOKER_TEST_API_KEY"), std::string::npos);
}

TEST(Channel, CarriesBinaryMessages) {
  ChildProcess echo({{"cat"}});
  const Message message{"{}", "", std::string("\0\xff\n", 3)};
  ASSERT_TRUE(echo.channel().send(message));
  EXPECT_EQ(echo.channel().receive(deadline_after(60)), message);
}

TEST(Channel, PassesOverABannerHoweverLongItWaits) {
  ChildProcess login({{"sh", "-c", "printf 'Welcome to stoker'; exec cat"}});
  EXPECT_FALSE(login.channel().await_frame(deadline_after(0.05)));
  ASSERT_TRUE(login.channel().send({"hello"}));
  ASSERT_TRUE(login.channel().await_frame(deadline_after(60)));
  EXPECT_EQ(login.channel().receive(deadline_after(60)), Message{"hello"});
}

TEST(Channel, GivesUpOnABannerWithNoEnd) {
  ChildProcess chatter({{"yes"}});
  EXPECT_TRUE(chatter.channel().await_frame(Instant::max()));
  EXPECT_FALSE(chatter.channel().receive());
}

TEST(Channel, RefusesWhatIsNoFrame) {
  ChildProcess chatter({{"echo", "Welcome to this machine, which is up to date."}});
  EXPECT_FALSE(chatter.channel().receive(deadline_after(60)));
}

}  // namespace
}  // namespace stoker
