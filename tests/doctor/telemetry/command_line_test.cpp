#include "stoker/doctor/telemetry/command_line.h"

#include <gmock/gmock.h>

#include "stoker/doctor/telemetry/command_reader.h"
#include "stoker/doctor/telemetry/error_text.h"

namespace stoker::telemetry {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using Words = std::vector<std::string>;
using namespace std::string_view_literals;

CommandText describe(const Words& words) {
  return describe_command(words, true, [](const std::string& path) { return path.starts_with("data/"); });
}

CommandText with_arguments(Words words) {
  words.insert(words.begin(), {"python", "train.py"});
  return describe(words);
}

TEST(MaskedCommand, KeepsTheProgramTheScriptFlagsNumbersBooleansAndPaths) {
  const CommandText text = with_arguments(
      {"data/a b", "--lr", "3e-4", "--gpus=0,1", "-j4", "-1", "--use-auth-token", "--amp", "True", "+opt.wd=0.1", ""});
  EXPECT_EQ(text.masked,
            "python train.py 'data/a b' --lr 3e-4 --gpus=0,1 -j4 -1 --use-auth-token --amp True +opt.wd=0.1 ''");
  EXPECT_TRUE(text.is_exact);
  EXPECT_EQ(describe({"uv", "run", "python3", "-m", "torch.distributed.run", "-m", "LEAK"}).masked,
            "uv run python3 -m torch.distributed.run -m ***");
}

TEST(MaskedCommand, HidesAllElseFromFilesAndLogs) {
  for (const Words& words : std::vector<Words>{{"--secretKey", "leak"},
                                               {"--authkey=leak"},
                                               {"--header", "Authorization: Token leak"},
                                               {"s3://user:ab/leak@bucket/x.py"},
                                               {"-u", "user:leak"},
                                               {"-pleak"},
                                               {"--token", "-leak"},
                                               {"--token", "--Aleak"},
                                               {"--pin", "7777"},
                                               {"--id", "7777000011112222"},
                                               {"leakC2VjcmV0=="},
                                               {"--leak0123456789abcdef"},
                                               {"DATABASE=postgres://me:leak@host"},
                                               {"--config", R"({"a": "leak"})"},
                                               {"--hook", "prepare --password=ab,leak"}}) {
    const CommandText text = with_arguments(words);
    EXPECT_THAT(text.masked, ::testing::AllOf(Not(HasSubstr("leak")), Not(HasSubstr("7777"))));
    EXPECT_FALSE(text.is_exact || text.own.suits_log) << text.own.line;
    EXPECT_TRUE(text.own.is_exact) << text.own.line;
  }
}

TEST(MaskedCommand, APlainNameSuitsALogAndNoFile) {
  const CommandText text = with_arguments({"--arch", "resnet50", "--optimizer=AdamW", "--out", "runs/exp-3"});
  EXPECT_EQ(text.masked, "python train.py --arch *** --optimizer=*** --out ***");
  EXPECT_TRUE(text.own.suits_log);
}

TEST(MaskedCommand, KeepsWhatJobsAreGroupedBy) {
  EXPECT_THAT(describe({"python", "-c", "from multiprocessing.spawn import spawn_main; spawn_main(fd=5)"}).masked,
              HasSubstr("multiprocessing.spawn"));
  EXPECT_THAT(describe({"python", "/env/bin/torchrun", "a.py"}).masked, HasSubstr("/torchrun "));
  EXPECT_THAT(describe({"python", "-Xfrozen_modules=off", "-m", "ipykernel_launcher"}).masked, HasSubstr("ipykernel"));
}

TEST(OwnCommand, IsNotExactIfATerminalWouldChangeIt) {
  for (const char* word : {"\t", "a\nb", "\x1b[2J", "\xff"}) EXPECT_FALSE(with_arguments({word}).own.is_exact);
}

TEST(OwnCommand, ATitleIsExactUnlessItIsCutOrRenamed) {
  const auto own = [](std::string_view title) { return describe_title(host::ProcFs("/absent"), 1, title).own; };
  EXPECT_EQ(own("python\0a.py\0\0b\0\0"sv).line, "python a.py '' b ''");
  EXPECT_TRUE(own("python\0a.py\0\0b\0\0"sv).is_exact);
  EXPECT_FALSE(own("python a.py --name a b\0"sv).is_exact);
  EXPECT_FALSE(own("trainer\0\0\0\0"sv).is_exact);
  EXPECT_FALSE(own(std::string("python\0"sv) + std::string(kMostCommandBytes, '1')).is_exact);
}

TEST(MaskedError, KeepsWhatTheRulesRead) {
  for (const auto& [text, masked] : std::vector<std::pair<std::string, std::string>>{
           {"CUDA out of memory. Tried to allocate 1.50 GiB. GPU 0 has leak",
            "CUDA out of memory. Tried to allocate 1.50 GiB. ***"},
           {"DataLoader worker (pid 12) is killed by signal: Killed. \nleak\nmore",
            "DataLoader worker (pid 12) is killed by signal: Killed. \n***"},
           {"unable to write to file </torch_1_2>: No space left on device (28)",
            "*** </torch_*** No space left on device ***"},
           {"RESOURCE_EXHAUSTED: Out of memory while trying to allocate 1.50GiB",
            "RESOURCE_EXHAUSTED: Out of memory *** to allocate 1.50GiB"},
           {"received 0 items of ancdata", "received 0 items of ancdata"},
           {"Command '['curl', 'https://leak@host']' returned 1", "***"}}) {
    EXPECT_EQ(mask_error(text), masked);
    EXPECT_EQ(mask_error(masked), masked);
  }
}

}  // namespace
}  // namespace stoker::telemetry
