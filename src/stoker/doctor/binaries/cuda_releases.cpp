#include "stoker/doctor/binaries/cuda_releases.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace stoker::binaries {
namespace {

// 12.7 was only ever a driver.
constexpr auto kReleases = std::to_array<CudaRelease>({
    {{9, 0}, 60, 384},  {{9, 1}, 61, 390},  {{9, 2}, 62, 396},  {{10, 0}, 63, 410}, {{10, 1}, 64, 418},
    {{10, 2}, 65, 440}, {{11, 0}, 70, 450}, {{11, 1}, 71, 455}, {{11, 2}, 72, 460}, {{11, 3}, 73, 465},
    {{11, 4}, 74, 470}, {{11, 5}, 75, 495}, {{11, 6}, 76, 510}, {{11, 7}, 77, 515}, {{11, 8}, 78, 520},
    {{12, 0}, 80, 525}, {{12, 1}, 81, 530}, {{12, 2}, 82, 535}, {{12, 3}, 83, 545}, {{12, 4}, 84, 550},
    {{12, 5}, 85, 555}, {{12, 6}, 85, 560}, {{12, 7}, 86, 565}, {{12, 8}, 87, 570}, {{12, 9}, 88, 575},
    {{13, 0}, 90, 580}, {{13, 1}, 91, 590}, {{13, 2}, 92, 595},
});

Version first_cuda_for(int capability) {
  if (capability == 103 || capability == 121) return {12, 9};
  if (capability == 100 || capability == 101 || capability == 120) return {12, 8};
  if (capability > 100) return {13, 0};
  if (capability >= 89) return {11, 8};
  if (capability == 87) return {11, 4};
  if (capability == 86) return {11, 1};
  if (capability >= 80) return {11, 0};
  if (capability >= 72) return {10, 0};
  return {9, 0};
}

int last_cuda_major_for(int capability) {
  if (capability < 35) return 10;
  if (capability < 50) return 11;
  if (capability < 75) return 12;
  return kReleases.back().cuda.major;
}

Version last_release_of(int major) {
  return std::ranges::prev(std::ranges::upper_bound(kReleases, major, {}, [](auto r) { return r.cuda.major; }))->cuda;
}

}  // namespace

std::optional<Version> parse_version(std::string_view text) {
  Version version;
  const char* const end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), version.major);
  if (error != std::errc() || version.major <= 0) return std::nullopt;
  if (rest != end && *rest == '.') std::from_chars(rest + 1, end, version.minor);
  return version;
}

std::string to_string(Version version) { return fmt::format("{}.{}", version.major, version.minor); }

std::optional<CudaRelease> release_of_driver(Version driver) {
  const auto after = std::ranges::upper_bound(kReleases, driver.major, {}, &CudaRelease::driver_branch);
  return after == kReleases.begin() ? std::nullopt : std::optional(*std::prev(after));
}

bool is_newer_than_known(Version driver) { return driver.major > kReleases.back().driver_branch; }

CudaRelease first_release_for(int capability) {
  return *std::ranges::find(kReleases, first_cuda_for(capability), &CudaRelease::cuda);
}

std::optional<CudaRelease> first_release_with_isa(int ptx_isa) {
  const auto release = std::ranges::lower_bound(kReleases, ptx_isa, {}, &CudaRelease::ptx_isa);
  return release == kReleases.end() ? std::nullopt : std::optional(*release);
}

Version oldest_driver_for(int cuda_major) {
  const auto first = std::ranges::lower_bound(kReleases, Version{cuda_major, 0}, {}, &CudaRelease::cuda);
  return {first == kReleases.end() ? kReleases.back().driver_branch + 1 : first->driver_branch, 0};
}

// ISA 6 spans CUDA 9 and 10; since then the two have advanced together.
int cuda_major_of_isa(int ptx_isa) { return ptx_isa < 63 ? 9 : ptx_isa / 10 + 4; }

std::optional<CudaRange> suitable_builds(int capability, std::optional<Version> driver) {
  const auto supported = driver ? release_of_driver(*driver) : kReleases.back();
  const CudaRelease first = first_release_for(capability);
  if (!supported || supported->cuda < first.cuda) return std::nullopt;

  Version newest = last_release_of(std::min(supported->cuda.major, last_cuda_major_for(capability)));
  const bool has_minor_compatibility = !driver || *driver >= Version{450, 80};
  if (!has_minor_compatibility) newest = std::min(newest, supported->cuda);
  return CudaRange{first.cuda, newest, newest == kReleases.back().cuda};
}

}  // namespace stoker::binaries
