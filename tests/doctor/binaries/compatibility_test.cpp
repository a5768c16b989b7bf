#include "stoker/doctor/binaries/compatibility.h"

#include <gmock/gmock.h>

namespace stoker::binaries {
namespace {

Image sass(int number, char suffix = '\0') { return {.architecture = {number, suffix}, .bytes = 5000}; }
Image ptx(int number, int isa, char suffix = '\0') {
  return {.is_ptx = true, .architecture = {number, suffix}, .ptx_isa = isa, .bytes = 1000};
}

Library library_of(const std::vector<std::pair<int, Container>>& groups, std::optional<int> cuda_major = {}) {
  Library library{.cuda_major = cuda_major};
  for (const auto& [count, container] : groups) library.containers.insert(library.containers.end(), count, container);
  return library;
}

Reason reason(const Library& library, int capability, std::optional<Version> driver = {}) {
  return judge(library, Target{capability, driver}).reason;
}

TEST(RunsOn, MachineCodeStaysWithinItsMajor) {
  EXPECT_TRUE(runs_on(sass(80), 89));
  EXPECT_FALSE(runs_on(sass(86), 80));
  EXPECT_FALSE(runs_on(sass(80), 90));
  EXPECT_FALSE(runs_on(sass(100), 120));
  EXPECT_FALSE(runs_on(sass(80), 87));
  EXPECT_FALSE(runs_on(sass(87), 89));
}

TEST(RunsOn, PtxGoesForwardUnlessASuffixBindsIt) {
  EXPECT_TRUE(runs_on(ptx(70, 65), 120));
  EXPECT_FALSE(runs_on(ptx(90, 80), 89));
  EXPECT_FALSE(runs_on(ptx(90, 80, 'a'), 100));
  EXPECT_FALSE(runs_on(sass(100, 'a'), 103));
  EXPECT_TRUE(runs_on(ptx(100, 88, 'f'), 103));
  EXPECT_FALSE(runs_on(ptx(100, 88, 'f'), 120));
}

TEST(Judge, Cudnn7IsNativeOnTuringAndCompiledOnAmpere) {
  const Library cudnn = library_of({{222, {sass(70), sass(75), ptx(70, 65)}}, {104, {sass(61)}}}, 10);
  EXPECT_EQ(reason(cudnn, 75), Reason::kMachineCode);
  const Judgement ampere = judge(cudnn, Target{86, Version{455, 23}});
  EXPECT_EQ(ampere.status(), Status::kJit);
  EXPECT_EQ(ampere.ptx_bytes, 222'000U);
}

TEST(Judge, ArchitectureSpecificKernelsRaiseNoAlarm) {
  const Library library = library_of(
      {{100, {sass(75), sass(90), sass(120)}}, {1200, {sass(90, 'a')}}, {2, {sass(70)}}, {3, {sass(90), ptx(90, 80)}}});
  EXPECT_EQ(reason(library, 75), Reason::kMachineCode);
  EXPECT_EQ(reason(library, 120), Reason::kMachineCode);
  EXPECT_EQ(reason(library, 70), Reason::kNoCode);
}

TEST(Judge, AnOldLibraryLinkedIntoANewOneIsStillCompiled) {
  EXPECT_EQ(reason(library_of({{300, {sass(86)}}, {222, {ptx(70, 65)}}}), 86), Reason::kOnlyPtx);
  EXPECT_EQ(reason(library_of({{1, {sass(86)}}, {1, {ptx(70, 65)}}}), 86), Reason::kMachineCode);
}

TEST(Judge, MachineCodeRunsOnAnyDriverOfItsMajorButPtxDoesNot) {
  const Library library = library_of({{1, {sass(80), ptx(80, 87)}}}, 12);
  EXPECT_EQ(reason(library, 86, Version{525, 60}), Reason::kMachineCode);
  EXPECT_EQ(reason(library, 86, Version{520, 61}), Reason::kDriverTooOldForRuntime);
  EXPECT_EQ(reason(library, 90, Version{570, 26}), Reason::kOnlyPtx);
  const Judgement old = judge(library, Target{90, Version{520, 61}});
  EXPECT_EQ(old.reason, Reason::kDriverTooOldForPtx);
  EXPECT_EQ(old.driver_needed, (Version{570, 0}));
}

TEST(Judge, PtxFromTheFutureNeedsADriverFromTheFuture) {
  const Library library = library_of({{1, {ptx(80, 99)}}}, 13);
  EXPECT_EQ(reason(library, 90, Version{590, 48}), Reason::kDriverTooOldForPtx);
  EXPECT_EQ(reason(library, 90, Version{650, 0}), Reason::kOnlyPtx);
}

TEST(Judge, ZstdNeedsDriver550) {
  Image packed = sass(80);
  packed.is_zstd = true;
  EXPECT_EQ(reason(library_of({{1, {packed}}}, 12), 80, Version{535, 0}), Reason::kDriverTooOldForZstd);
  EXPECT_EQ(reason(library_of({{1, {packed}}}, 12), 80, Version{550, 54}), Reason::kMachineCode);
}

TEST(Judge, FollowsTheVariablesThatForceOrForbidPtx) {
  const Library both = library_of({{1, {sass(80), ptx(80, 78)}}});
  EXPECT_EQ(judge(both, Target{.capability = 80, .force_ptx = true}).reason, Reason::kPtxForced);
  EXPECT_EQ(judge(both, Target{.capability = 90, .disable_ptx = true}).reason, Reason::kPtxDisabled);
  EXPECT_EQ(judge(library_of({{1, {sass(80)}}}), Target{.capability = 80, .force_ptx = true}).reason,
            Reason::kNoPtxToForce);
}

std::string builds(int capability, std::optional<Version> driver) {
  const auto range = suitable_builds(capability, driver);
  return range ? to_string(range->oldest) + "-" + to_string(range->newest) + (range->open_ended ? "+" : "") : "none";
}

TEST(SuitableBuilds, ReachTheEndOfTheDriversMajor) {
  EXPECT_EQ(builds(86, Version{455, 23}), "11.1-11.8");
  EXPECT_EQ(builds(90, Version{535, 104}), "11.8-12.9");
  EXPECT_EQ(builds(120, Version{580, 65}), "12.8-13.2+");
  EXPECT_EQ(builds(70, Version{590, 48}), "9.0-12.9");
  EXPECT_EQ(builds(37, std::nullopt), "9.0-11.8");
}

TEST(SuitableBuilds, StopAtTheDriversOwnReleaseBeforeMinorCompatibility) {
  EXPECT_EQ(builds(75, Version{418, 67}), "10.0-10.1");
  EXPECT_EQ(builds(80, Version{450, 51}), "11.0-11.0");
  EXPECT_EQ(builds(86, Version{440, 33}), "none");
}

}  // namespace
}  // namespace stoker::binaries
