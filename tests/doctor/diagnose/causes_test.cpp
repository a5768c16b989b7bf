// Every cause: that it fires, that the nearest look-alike does not, that it is silent once its readings are missing,
// and that it can be put into words.

#include <gmock/gmock.h>

#include <csignal>
#include <set>

#include "doctor/diagnose/scene.h"
#include "stoker/doctor/report/catalog.h"
#include "stoker/doctor/report/wording.h"

namespace stoker::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::Not;
using enum Reading;

struct Case {
  const char* cause;
  void (*plant)(Scene&);
  void (*make_innocent)(Scene&);  // Applied after `plant`.
};

void saturate(Scene& scene, double workers, double cores) {
  scene.gpu(0.5).workers(workers, std::min(1.0, cores / workers), 1);
  scene.set({{kCores, cores}, {kDelayCores, workers - cores}, {kIdleCores, 0}});
}

void grow(Scene& scene, Reading reading, double start, double per_second, double until_seconds = 1e9) {
  scene.readings[reading] = [=](double seconds) { return start + per_second * std::min(seconds, until_seconds); };
}

void second_rank(Scene& scene, double busy_share) {
  scene.job.job.trainers = {10, 20};
  scene.add_card(busy_share, {20});
}

void plant_slow_sampler(Scene& scene) {
  scene.gpu(0.5).probed(0.5).job.probe->profile.sampler_lines = {{"walk.py:9", 8}};
  scene.fetch.seconds = scene.fetch.cpu_seconds = 1;
}

void plant_own_loop(Scene& scene) {
  scene.gpu(0.4).workers(0, 0).probed(0.6, 0).loader().is_own_code = true;
  scene.fetch = {};
}

const Case kCases[] = {
    {"healthy", [](Scene&) {}, [](Scene& s) { s.gpu(1).workers(4, 0).card_usage.memory_traffic_share.add(0, 1); }},
    {"unknown", [](Scene& s) { s.busy[0] = [](double t) { return t < 8 ? 0.1 : 0.95; }; },
     [](Scene& s) { s.gpu(0.9); }},
    {"too-few-workers", [](Scene& s) { s.gpu(0.56).workers(2, 1); }, [](Scene& s) { s.workers(2, 0.3); }},
    {"too-few-workers", [](Scene& s) { s.without_gpu().workers(0, 0).probed(0.7, 0); },
     [](Scene& s) { s.set({{kAllowedCores, 1}}); }},
    {"too-few-workers",
     [](Scene& s) {
       s.gpu(0.5).probed(0.5).loader().workers.reset();
       s.fetch = {};
     },
     [](Scene& s) { s.set({{kIdleCores, 0}}); }},
    {"too-many-workers", [](Scene& s) { saturate(s, 32, 8); }, [](Scene& s) { s.gpu(0.95); }},
    {"too-many-workers",
     [](Scene& s) {
       saturate(s, 8, 8);
       s.set({{kDelayCores, 50}});
     },
     [](Scene& s) { s.set({{kDelayCores, 1}}); }},
    {"slow-preprocessing", [](Scene& s) { saturate(s, 8, 8); },
     [](Scene& s) { s.workers(4, 1).set({{kIdleCores, 3}}); }},
    {"slow-storage", [](Scene& s) { s.gpu(0.3).set({{kWorkerBlockedShare, 0.7}}); }, [](Scene& s) { s.gpu(0.9); }},
    {"slow-storage", [](Scene& s) { s.gpu(0.4).probed(0.6).fetch.cpu_seconds = 1; },
     [](Scene& s) { s.set({{kWorkerRunnableShare, 1}}); }},
    {"slow-collate",
     [](Scene& s) { s.gpu(0.5).probed(0.5).job.probe->profile.loading = {{"collate", 7}, {"decode", 3}}; },
     [](Scene& s) { s.job.probe->profile.loading["decode"] = 30; }},
    {"slow-pinning", [](Scene& s) { s.gpu(0.5).set({{kPinThreadShare, 0.95}}); },
     [](Scene& s) { s.set({{kPinThreadShare, 0.3}}); }},
    {"slow-pinning", [](Scene& s) { s.gpu(0.5).probed(0.5).set({{kPinThreadShare, 0.95}}); },
     [](Scene& s) { s.loader().batch_tensors = 300; }},
    {"slow-sampler", plant_slow_sampler, [](Scene& s) { s.job.probe->profile.sampler_lines["walk.py:9"] = 2; }},
    {"slow-sampler", plant_slow_sampler, [](Scene& s) { s.fetch.seconds = s.fetch.cpu_seconds = 4; }},
    {"too-few-shards",
     [](Scene& s) {
       s.gpu(0.5).probed(0.5).loader().is_iterable = true;
       s.job.probe->batches_by_worker = {{4, {{0, 100}, {1, 100}, {2, 1}, {3, 1}}}};
     },
     [](Scene& s) { s.job.probe->batches_by_worker = {{4, {{0, 100}, {1, 100}, {2, 50}, {3, 50}}}, {2, {{0, 900}}}}; }},
    {"too-few-shards",
     [](Scene& s) {
       s.gpu(0.5).probed(0.5).loader().is_iterable = true;
       s.job.probe->batches_by_worker = {{4, {{0, 100}, {1, 100}}}};
     },
     [](Scene& s) { s.set({{kAllowedCores, 2}}); }},
    {"cpu-limited",
     [](Scene& s) {
       saturate(s, 4, 1);
       s.set({{kAllowedCores, 1}, {kIdleForbiddenCores, 6}});
     },
     [](Scene& s) { s.set({{kIdleForbiddenCores, 0}}); }},
    {"cpu-limited",
     [](Scene& s) {
       saturate(s, 4, 2);
       s.set({{kAllowedCores, 2}, {kIdleForbiddenCores, 6}, {kThrottledShare, 0.9}});
     },
     [](Scene& s) { s.gpu(0.9); }},
    {"cpu-contended",
     [](Scene& s) {
       saturate(s, 4, 2);
       s.set({{kOthersCores, 6}});
     },
     [](Scene& s) { s.gpu(0.9); }},
    {"worker-restart",
     [](Scene& s) {
       s.busy[0] = [](double t) { return static_cast<int>(t) % 5 < 2 ? 0 : 0.95; };
       s.readings[kWorkerStartsPerSecond] = [](double t) { return static_cast<int>(t) % 5 == 0 ? 4 : 0; };
     },
     [](Scene& s) { s.set({{kWorkerStartsPerSecond, 0}}); }},
    {"worker-restart",
     [](Scene& s) {
       s.gpu(0.6).probed(0).loader().persistent = true;
       s.ranks[0] = [](double) {
         return telemetry::LoopTimes{.batches = 20, .epochs = 1, .step_seconds = 0.6, .first_wait_seconds = 0.4};
       };
     },
     [](Scene& s) { s.gpu(0.95); }},
    {"host-work", [](Scene& s) { s.gpu(0.5); }, [](Scene& s) { s.add_card(0.45, {10}); }},
    {"host-work", [](Scene& s) { s.gpu(0.5).probed(0.01); }, [](Scene& s) { s.without_gpu(); }},
    {"unpinned-copy",
     [](Scene& s) {
       s.gpu(0.6).probed(0).job.probe->profile.step = {{"copy", 8}, {"model", 2}};
       s.loader().pinned = false;
       s.loader().batch_bytes = 100 << 20;
     },
     [](Scene& s) { s.loader().batch_bytes = 1 << 20; }},
    {"small-batch",
     [](Scene& s) {
       s.gpu(0.3).probed(0).job.probe->profile.step = {{"model", 9}, {"other", 1}};
       s.window.cards[0].card.memory_used_bytes = kGiB;
     },
     [](Scene& s) { s.window.cards[0].card.memory_used_bytes = 15 * kGiB; }},
    {"memory-growth",
     [](Scene& s) {
       s.gpu(0.5).workers(2, 1);
       grow(s, kTrainerMemoryBytes, 1e9, 2e7);
     },
     [](Scene& s) { grow(s, kTrainerMemoryBytes, 1e9, 2e7, 14); }},
    {"memory-growth", [](Scene& s) { grow(s, kWorkerMemoryBytes, 1e9, 2e7); },
     [](Scene& s) { s.set({{kAvailableMemoryBytes, 1e12}}); }},
    {"memory-growth", [](Scene& s) { grow(s.set({{kWorkerMemoryBytes, 4e10}}), kWorkerPrivateBytes, 1e8, 2e7); },
     [](Scene& s) { s.set({{kWorkerMemoryBytes, 2e9}}); }},
    {"memory-growth",
     [](Scene& s) {
       s.job.oom_kills = 1;
       s.job.exit = {.signal = SIGKILL};
     },
     [](Scene& s) { s.job.oom_kills = 0; }},
    {"shm-exhausted", [](Scene& s) { s.set({{kSharedMemoryUsedBytes, 63e6}, {kSharedMemoryTotalBytes, 64e6}}); },
     [](Scene& s) { s.set({{kSharedMemoryUsedBytes, 40e6}}); }},
    {"shm-exhausted", [](Scene& s) { s.crashed("DataLoader worker (pid 11) is killed by signal: Bus error."); },
     [](Scene& s) { s.job.probe->crash->message = "[Errno 28] No space left on device: 'last.pt'"; }},
    {"shm-exhausted",
     [](Scene& s) {
       s.probed(0).asleep().job.probe->crash = {"RuntimeError", "unable to allocate shared memory(shm)", "", true};
     },
     [](Scene& s) { s.job.probe->crash->lost_batch = false; }},
    {"fd-exhausted", [](Scene& s) { grow(s.set({{kOpenFileLimit, 1024}}), kOpenFiles, 50, 10); },
     [](Scene& s) { grow(s, kOpenFiles, 50, 10, 12); }},
    {"fd-exhausted", [](Scene& s) { s.crashed("received 0 items of ancdata"); },
     [](Scene& s) { s.job.exit = {.code = 0}; }},
    {"idle-holder", [](Scene& s) { s.asleep(); }, [](Scene& s) { s.job.gpu_idle_seconds = 4; }},
    {"idle-holder",
     [](Scene& s) {
       s.asleep().job.job.notebook = true;
       s.job.processes[1].still_seconds = 20;
     },
     [](Scene& s) { s.set({{kCores, 1}}); }},
    {"idle-holder", [](Scene& s) { s.asleep().job.processes[0].state = 'T'; },
     [](Scene& s) { s.without_gpu().job.gpu_idle_seconds.reset(); }},
    {"orphan-holder",
     [](Scene& s) {
       s.asleep().job.job.orphaned = true;
       s.window.cards[0].unattributed = {.bytes = kGiB};
     },
     [](Scene& s) { s.job.job.cards.clear(); }},
    {"preallocated",
     [](Scene& s) {
       s.probed(0).job.job.frameworks = {"tensorflow"};
       s.job.job.cards[0].largest_process_bytes = 15 * kGiB;
       s.job.probe->ranks[0].device_memory = {.peak_allocated_bytes = 2 * kGiB};
     },
     [](Scene& s) { s.job.probe->ranks[0].device_memory->peak_allocated_bytes = 13 * kGiB; }},
    {"stray-context",
     [](Scene& s) {
       second_rank(s, 0.95);
       s.job.job.cards[0].pids.push_back(20);
       s.window.cards[0].holders.push_back({.pid = 20, .memory_bytes = kGiB / 2});
     },
     [](Scene& s) { s.window.cards[0].holders.back().memory_bytes = 8 * kGiB; }},
    {"gpu-shared",
     [](Scene& s) {
       s.card_usage.own_share.add(0.5, 1);
       s.card_usage.others_share.add(0.45, 1);
     },
     [](Scene& s) { s.card_usage.others_share = {}; }},
    {"gpu-throttled",
     [](Scene& s) {
       s.card_usage.slowdown_share.add(1, 1);
       s.card_usage.clock_share.add(0.4, 1);
     },
     [](Scene& s) { s.card_usage.slowdown_share = {}; }},
    {"gpu-throttled",
     [](Scene& s) {
       s.card_usage.slowdown_share.add(0.6, 1);
       s.card_usage.clock_share.add(0.4, 1);
     },
     [](Scene& s) { s.card_usage.slowdown_share.add(0.2, 1); }},
    {"slow-link", [](Scene& s) { s.card_usage.link_share.add(0.06, 1); },
     [](Scene& s) { s.card_usage.link_share.add(0.5, 1000); }},
    {"jit-compile",
     [](Scene& s) {
       s.gpu(0).workers(0, 0).job.unfit_libraries = {{"/lib/libcudnn.so.7", 86, true, kGiB, "11.1-11.8"}};
     },
     [](Scene& s) { s.gpu(0.9); }},
    {"cpu-only", [](Scene& s) { s.job.job.cards.clear(); },
     [](Scene& s) { s.window.cards[0].unattributed = {.bytes = kGiB}; }},
    {"slow-start", [](Scene& s) { s.gpu(0).workers(0, 0).set({{kCores, 0.2}, {kTrainerBlockedShare, 0.8}}); },
     [](Scene& s) { s.job.age_seconds = 25; }},
    {"hang", [](Scene& s) { s.asleep().job.processes[1].still_seconds = 20; },
     [](Scene& s) { s.job.processes[1].still_seconds = 4; }},
    {"hang",
     [](Scene& s) {
       second_rank(s, 1);
       s.gpu(1).workers(4, 0).card_usage.memory_traffic_share.add(0, 1);
     },
     [](Scene& s) { s.card_usage.memory_traffic_share.add(0.4, 1); }},
    {"hang", [](Scene& s) { s.probed(0).asleep().job.probe->ranks[0].phase_seconds = 90; },
     [](Scene& s) { s.job.job.notebook = true; }},
    {"worker-died", [](Scene& s) { s.job.processes[1].exit_signal = SIGSEGV; },
     [](Scene& s) { s.job.processes[1].exit_signal = SIGTERM; }},
    {"worker-died",
     [](Scene& s) { s.crashed("DataLoader worker (pid 11) is killed by signal: Killed.").job.oom_kills = 1; },
     [](Scene& s) { s.job.probe->crash->message = "shapes do not match"; }},
    {"job-failed", [](Scene& s) { s.crashed("shapes do not match"); }, [](Scene& s) { s.job.exit = {.code = 0}; }},
    {"job-failed",
     [](Scene& s) {
       s.crashed("in DataLoader worker").loader().inherited = {"handle", "Scans", "self.zip", "ZipFile"};
     },
     [](Scene& s) { s.job.probe->crash->message = "DataLoader worker (pid 11) is killed by signal: Killed."; }},
    {"job-failed", [](Scene& s) { s.probed(0).job.exit = {.signal = SIGSEGV}; },
     [](Scene& s) { s.job.exit = {.signal = SIGTERM}; }},
    {"slow-input", plant_own_loop, [](Scene& s) { s.gpu(0.9); }},
    {"slow-storage",
     [](Scene& s) {
       plant_own_loop(s);
       s.set({{kCores, 0.1}});
     },
     [](Scene& s) { s.set({{kCores, 1}}); }},
    {"reader-threads",
     [](Scene& s) {
       plant_own_loop(s);
       s.fetch = {.threaded_seconds = 0.6, .thread_seconds = 2.4};
     },
     [](Scene& s) { s.set({{kTrainerCores, 3.5}}); }},
    {"straggler", [](Scene& s) { second_rank(s, 0.5); },
     [](Scene& s) { s.busy[1] = [](double t) { return t < 8 ? 0.1 : 0.95; }; }},
    {"gpu-out-of-memory", [](Scene& s) { s.crashed("CUDA out of memory. Tried to allocate 2.00 GiB."); },
     [](Scene& s) { s.job.probe->crash->message = "DefaultCPUAllocator: not enough memory"; }},
};

Scene planted(const Case& entry) {
  Scene scene;
  entry.plant(scene);
  return scene;
}

std::string name_of(const Case& entry) {
  return std::string(entry.cause) + ", case " + std::to_string(&entry - kCases);
}

TEST(Causes, EachHasACase) {
  std::set<std::string_view> causes;
  for (const Case& entry : kCases) causes.insert(entry.cause);
  EXPECT_EQ(causes.size(), diagnose::kCauses.size());
}

TEST(Causes, ComeFirstWhenPlanted) {
  for (const Case& entry : kCases) EXPECT_EQ(planted(entry).verdict(), entry.cause) << name_of(entry);
}

TEST(Causes, ThatAreShortOfCoresNameTheSlowestTransform) {
  for (const Case& entry : kCases) {
    if (!std::set<std::string>{"slow-preprocessing", "cpu-limited", "cpu-contended"}.contains(entry.cause)) continue;
    Scene scene = planted(entry);
    telemetry::Profile& profile = scene.probed(0.5).job.probe->profile;
    profile.loading = {{"transform", 9}, {"decode", 1}};
    profile.transforms = {{"Blur", 8}, {"ToTensor", 1}};
    const auto finding = scene.judge().findings.front();
    EXPECT_EQ(finding.cause->id, entry.cause);
    EXPECT_THAT(word(finding, scene.job, report::Language::kEnglish).evidence,
                testing::Contains(testing::Pair("slowest transform", "Blur")))
        << name_of(entry);
  }
}

TEST(Causes, DoNotFireOnTheirLookAlikes) {
  for (const Case& entry : kCases) {
    Scene scene = planted(entry);
    entry.make_innocent(scene);
    for (const auto& finding : scene.judge().findings) EXPECT_NE(finding.cause->id, entry.cause) << name_of(entry);
  }
}

TEST(Causes, NeedTheirReadings) {
  for (const Case& entry : kCases) {
    Scene scene = planted(entry);
    scene.readings.clear();
    scene.ranks.clear();
    scene.card_usage = {};
    for (auto& series : scene.busy) series = [](double) { return std::nullopt; };
    scene.job = {.job = scene.job.job};
    for (auto& card : scene.window.cards) card = {.card = {.uuid = card.card.uuid}};
    // Orphans are known by their family alone.
    EXPECT_EQ(scene.verdict(), scene.job.job.orphaned ? "orphan-holder" : "unknown") << name_of(entry);
  }
}

TEST(Causes, CopyOnWriteNamesTheListToWrap) {
  Scene scene;
  grow(scene.probed(0).set({{kWorkerMemoryBytes, 4e10}}), kWorkerPrivateBytes, 1e8, 2e7);
  scene.loader().large_list = {.owner = "Coco", .expression = "self.rows", .rows = 900000, .bytes = 3LL << 30};
  const auto fix = [&] { return word(scene.judge().findings.front(), scene.job, report::Language::kEnglish).fix(); };
  EXPECT_THAT(fix(), ContainsRegex("Coco keeps 900000 rows in self.rows, about 3.0 GiB.*SharedList.self.rows"));
  scene.loader().large_list->is_dict = true;
  EXPECT_THAT(fix(), ContainsRegex("the dict self.rows.*by position.$"));
}

TEST(Causes, AHealthyJobIsShownGrowthThatWillNotRunOutSoon) {
  Scene scene;
  scene.probed(0).loader().large_list = {.owner = "Coco", .expression = "self.rows", .rows = 900000, .bytes = 1 << 30};
  const auto keys = [&] {
    const diagnose::Finding verdict = scene.judge().findings.front();
    EXPECT_EQ(verdict.cause, &diagnose::kHealthy);
    std::vector<std::string> found;
    found.reserve(verdict.evidence.size());
    for (const auto& evidence : verdict.evidence) found.emplace_back(evidence.key);
    return found;
  };
  EXPECT_THAT(keys(), Not(testing::Contains("growth_bytes_per_second")));
  grow(scene.set({{kWorkerMemoryBytes, 2e9}}), kWorkerPrivateBytes, 1e8, 2e7);
  EXPECT_THAT(keys(), testing::IsSupersetOf({"growth_bytes_per_second", "list", "batches_per_second"}));
}

TEST(Causes, AreWordedInBothLanguages) {
  const auto unfilled = ContainsRegex("\\{[a-z_]+\\}");
  for (const Case& entry : kCases) {
    Scene scene = planted(entry);
    for (const auto& finding : scene.judge().findings) {
      const auto english = word(finding, scene.job, report::Language::kEnglish);
      const auto chinese = word(finding, scene.job, report::Language::kChinese);
      EXPECT_THAT(english.summary + english.fix() + chinese.summary + chinese.fix(), Not(unfilled)) << name_of(entry);
      EXPECT_NE(english.summary, chinese.summary) << name_of(entry);
      EXPECT_EQ(finding.remedies.empty(), finding.cause == &diagnose::kHealthy) << name_of(entry);
      // What has no words is shown by its id.
      for (std::size_t at = 0; at < finding.remedies.size(); ++at)
        EXPECT_NE(chinese.remedies[at].advice, finding.remedies[at]);
      for (std::size_t at = 0; at < finding.evidence.size(); ++at)
        EXPECT_NE(chinese.evidence[at].first, finding.evidence[at].key);
    }
  }
}

TEST(Catalog, TranslationsHaveTheSameValues) {
  const auto names_in = [](std::string_view text) {
    std::set<std::string> names;
    report::fill(text, [&](std::string_view name) { return *names.emplace(name).first; });
    return names;
  };
  std::vector tables{report::remedies(), report::labels()};
  for (const diagnose::Cause* cause : diagnose::kCauses)
    tables.insert(tables.end(), {cause->summaries, cause->remedies, cause->labels});
  for (const auto messages : tables) {
    for (const auto& message : messages) EXPECT_EQ(names_in(message.english), names_in(message.chinese)) << message.id;
  }
}

}  // namespace
}  // namespace stoker::test
