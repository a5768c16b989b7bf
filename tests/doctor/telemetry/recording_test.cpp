#include "stoker/doctor/telemetry/recording.h"

#include <gmock/gmock.h>

#include "doctor/telemetry/samples.h"
#include "stoker/base/error.h"
#include "stoker/base/file.h"
#include "stoker/doctor/telemetry/history.h"
#include "stoker/doctor/telemetry/serialize.h"
#include "support/temp_dir.h"

namespace stoker::telemetry {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using namespace stoker::test;

std::vector<Sample> read_all(const std::string& path) {
  Replayer replayer(path);
  std::vector<Sample> samples;
  while (auto sample = replayer.next()) samples.push_back(std::move(*sample));
  return samples;
}

Sample example(double seconds) {
  Sample sample{.time_seconds = seconds};
  add_process(sample, 10, 5, "python", "python 训练.py\n").has_gpu_open = false;
  sample.processes.back().command_id = 7;
  add_card(sample, {10}).util_percent = 0;
  return sample;
}

TEST(Recording, KeepsZeroApartFromUnknown) {
  const TempDir folder;
  Recorder(folder.path() + "/r").write(example(0.1));
  const Sample sample = read_all(folder.path() + "/r").at(0);
  EXPECT_EQ(sample.time_seconds, 0.1);
  EXPECT_EQ(sample.processes.at(0).command, "python 训练.py\n");
  EXPECT_EQ(sample.processes.at(0).has_gpu_open, false);
  EXPECT_EQ(sample.processes.at(0).open_files, std::nullopt);
  EXPECT_EQ(sample.gpu, example(0).gpu);
}

TEST(Recording, IsReadableWhereverItWasCutShort) {
  const TempDir folder;
  Recorder recorder(folder.path() + "/r");
  std::vector<std::size_t> sizes{try_read_file(folder.path() + "/r")->size()};
  for (int index = 0; index < 3; ++index) {
    recorder.write(example(index));
    sizes.push_back(try_read_file(folder.path() + "/r")->size());
  }
  const std::string bytes = *try_read_file(folder.path() + "/r");
  for (std::size_t size = sizes[0]; size <= bytes.size(); ++size) {
    const auto written = std::ranges::count_if(sizes, [&](std::size_t end) { return end <= size; }) - 1;
    EXPECT_GE(std::ssize(read_all(folder.write("cut", bytes.substr(0, size)))), written) << size;
  }
}

TEST(Recording, RefusesOtherFilesAndDoesNotOverwriteThem) {
  const TempDir folder;
  const std::string script = folder.write("train.py", "import torch\n");
  EXPECT_THAT([&] { read_all(script); }, ThrowsMessage<Error>(HasSubstr("not a Stoker recording")));
  EXPECT_THROW(Recorder{script}, Error);
  EXPECT_EQ(try_read_file(script), "import torch\n");
  EXPECT_THAT([&] { read_all(folder.write("new", "{\"stoker_recording\":2}\n")); },
              ThrowsMessage<Error>(HasSubstr("upgrade")));
}

TEST(Recording, IsPrivateBehindALinkToo) {
  namespace fs = std::filesystem;
  const TempDir folder;
  const std::string target = folder.write("target", "");
  fs::permissions(target, fs::perms{0644});
  fs::create_symlink(target, folder.path() + "/link");
  Recorder(folder.path() + "/link").write(example(0));
  EXPECT_EQ(fs::status(target).permissions(), fs::perms{0600});
}

TEST(Recording, NamesADamagedSample) {
  const TempDir folder;
  for (const std::string line :
       {"[", R"({"processes":3})", R"({"processes":[{"pid":2},{"pid":1}]})", R"({"time_seconds":1e300})"}) {
    const std::string path = folder.write("bad", "{\"stoker_recording\":1}\n{\"later_member\":1}\n" + line + '\n');
    EXPECT_THAT([&] { read_all(path); }, ThrowsMessage<Error>(HasSubstr("sample 2"))) << line;
  }
}

TEST(Recording, VersionOneStillOpens) {
  History history;
  for (Sample& sample : read_all(RECORDINGS "/version1.stoker")) history.add(std::move(sample));
  const JobWindow job = history.window().jobs.at(0);
  EXPECT_EQ(job.probe->loaders.begin()->second.workers, 1);
  EXPECT_GT(job.usage[Reading::kWorkerCores], 0.8);
  EXPECT_LT(job.usage[Reading::kGpuShare], 0.5);
  EXPECT_GT(job.usage.loop().wait_seconds, job.usage.loop().step_seconds);
}

TEST(Recording, WhatAnEarlierReleaseLetThroughIsMaskedOnReplay) {
  const TempDir folder;
  const std::string line = R"({"processes":[{"pid":2,"command":"python a.py --header 'X: LEAK' --lr 1"}],)"
                           R"("events":[{"crash":{"message":"cannot open s3://LEAK"}}]})";
  const Sample sample = read_all(folder.write("old", "{\"stoker_recording\":1}\n" + line + '\n')).at(0);
  EXPECT_EQ(sample.processes.at(0).command, "python a.py --header *** --lr 1");
  EXPECT_THAT(sample.processes.at(0).own_command.line, HasSubstr("X: LEAK"));
  EXPECT_THAT(sample_to_json(sample), ::testing::Not(HasSubstr("LEAK")));
}

TEST(ProbeEvents, MalformedOnesAreDropped) {
  EXPECT_EQ(probe_event_from_json(R"({"version":1,"rank":3,"crash":null})")->rank, 3);
  for (const char* text : {"", "7", R"({"rank":"3"})", R"({"profile":{"step":[]}})"})
    EXPECT_FALSE(probe_event_from_json(text)) << text;
}

}  // namespace
}  // namespace stoker::telemetry
