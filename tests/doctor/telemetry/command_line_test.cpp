#include "stoker/doctor/telemetry/command_line.h"

#include <gtest/gtest.h>

namespace stoker::telemetry {
namespace {

TEST(MaskedCommand, QuotesWhatAShellWouldExpand) {
  EXPECT_EQ(masked_command({"python", "shard-{0..9}.tar", "a/*.jpg"}), "python 'shard-{0..9}.tar' 'a/*.jpg'");
}

TEST(MaskedCommand, HidesSecretsInEveryUsualForm) {
  EXPECT_EQ(masked_command({"python", "--hf-token", "abc", "--password=a b", "WANDB_API_KEY=abc", "db.pass=x"}),
            "python --hf-token *** --password=*** WANDB_API_KEY=*** db.pass=***");
  EXPECT_EQ(masked_command({"sh", "-c", "HF_TOKEN=abc python t.py --secret 'a b' --lr 1"}),
            R"(sh -c 'HF_TOKEN=*** python t.py --secret '\''***'\'' --lr 1')");
  EXPECT_EQ(masked_command({"python", "hf_AbCdEfGhIjKlMnOpQrStUv"}), "python ***");
  EXPECT_EQ(mask_secrets("s3://me:p@ss@host/a?X-Amz-Signature=abc&b=1 https://abc@host"),
            "s3://me:***@host/a?X-Amz-Signature=***&b=1 https://***@host");
  EXPECT_EQ(mask_secrets(R"({"api_key": "abc"} Authorization: Bearer abc)"),
            R"({"api_key": "***"} Authorization: Bearer ***)");
}

TEST(MaskedCommand, LeavesOrdinaryOptionsAlone) {
  EXPECT_EQ(
      masked_command({"python", "--tokenizer", "bert", "--max-tokens=5", "--use-auth-token", "--lr", "hf_models/a"}),
      "python --tokenizer bert --max-tokens=5 --use-auth-token --lr hf_models/a");
}

}  // namespace
}  // namespace stoker::telemetry
