#include "stoker/doctor/binaries/compatibility.h"

#include <algorithm>
#include <array>

namespace stoker::binaries {
namespace {

// Libraries hold many containers for one architecture on purpose: cuBLASLt has code for Turing in under a tenth of
// them, and supports it. But a stray one or two prove nothing: cuDNN 9.20 has those for Volta, which it dropped.
constexpr double kLeastSupportedShare = 0.02;
// A few containers with only PTX for a card are variants for other cards, which it will never load.
constexpr double kLeastJitShare = 0.25;
// Beside machine code, less PTX than this is a helper that compiles in a moment.
constexpr std::uint64_t kLeastMixedJitBytes = 128 << 10;
constexpr int kFirstDriverWithZstd = 550;

bool is_jetson(int capability) {
  constexpr std::array kJetsons = {32, 53, 62, 72, 87, 101};
  return std::ranges::count(kJetsons, capability) > 0;
}

// What a card could use, given a driver that is new enough.
struct Tally {
  Judgement counts;
  bool needs_zstd = false;
};

Tally tally(const Library& library, int capability, bool ignore_sass) {
  Tally result;
  for (const Container& container : library.containers) {
    // Machine code before PTX, and then the nearest architecture.
    const auto rank = [](const Image& image) { return std::pair(!image.is_ptx, image.architecture); };
    const Image* best = nullptr;
    for (const Image& image : container) {
      if (!runs_on(image, capability) || (ignore_sass && !image.is_ptx)) continue;
      if (best == nullptr || rank(image) > rank(*best)) best = &image;
    }
    if (best == nullptr) continue;
    result.needs_zstd |= best->is_zstd;
    if (best->is_ptx) {
      ++result.counts.ptx_containers;
      result.counts.ptx_bytes += best->bytes;
      result.counts.ptx_isa = std::max(result.counts.ptx_isa, best->ptx_isa);
    } else {
      ++result.counts.native_containers;
    }
  }
  return result;
}

Reason reason_by_code(const Judgement& counts, std::size_t containers, const Target& target) {
  const int usable = counts.native_containers + counts.ptx_containers;
  if (usable < kLeastSupportedShare * containers) return target.force_ptx ? Reason::kNoPtxToForce : Reason::kNoCode;
  if (counts.ptx_containers < kLeastJitShare * usable) return Reason::kMachineCode;
  if (counts.native_containers > 0 && counts.ptx_bytes < kLeastMixedJitBytes) return Reason::kMachineCode;
  if (target.disable_ptx) return Reason::kPtxDisabled;
  return target.force_ptx ? Reason::kPtxForced : Reason::kOnlyPtx;
}

// Of the demands that the driver fails, the highest is the one to report: meeting it meets the rest.
void check_driver(Judgement& judgement, const Library& library, bool needs_zstd, Version driver) {
  const bool compiles = judgement.status() == Status::kJit;
  const auto demand = [&](Reason reason, Version oldest) {
    if (driver >= oldest || judgement.driver_needed >= oldest) return;
    judgement.reason = reason;
    judgement.driver_needed = oldest;
  };
  if (library.cuda_major) demand(Reason::kDriverTooOldForRuntime, oldest_driver_for(*library.cuda_major));
  if (needs_zstd) demand(Reason::kDriverTooOldForZstd, {kFirstDriverWithZstd, 0});
  if (!compiles) return;
  if (const auto release = first_release_with_isa(judgement.ptx_isa)) {
    demand(Reason::kDriverTooOldForPtx, {release->driver_branch, 0});
  } else if (!is_newer_than_known(driver)) {
    judgement.reason = Reason::kDriverTooOldForPtx;
    judgement.driver_needed.reset();
  }
}

}  // namespace

std::string_view to_string(Status status) {
  constexpr std::array kNames = {"native", "unknown", "jit", "incompatible"};
  return kNames.at(static_cast<std::size_t>(status));
}

Status Judgement::status() const {
  switch (reason) {
    case Reason::kMachineCode:
      return Status::kNative;
    case Reason::kOnlyPtx:
    case Reason::kPtxForced:
      return Status::kJit;
    case Reason::kDamaged:
    case Reason::kHostOnly:
    case Reason::kNoTarget:
      return Status::kUnknown;
    default:
      return Status::kIncompatible;
  }
}

bool runs_on(const Image& image, int capability) {
  const auto [number, suffix] = image.architecture;
  if (number == capability) return true;
  if (number > capability || suffix == 'a') return false;
  if (image.is_ptx && suffix != 'f') return true;
  return number / 10 == capability / 10 && !is_jetson(number) && !is_jetson(capability);
}

Judgement judge(const Library& library, const std::optional<Target>& target) {
  if (!library.damage.empty()) return {.reason = Reason::kDamaged};
  if (library.containers.empty()) return {.reason = Reason::kHostOnly};
  if (!target) return {.reason = Reason::kNoTarget};

  auto [judgement, needs_zstd] = tally(library, target->capability, target->force_ptx);
  judgement.reason = reason_by_code(judgement, library.containers.size(), *target);
  if (target->driver && judgement.status() != Status::kIncompatible) {
    check_driver(judgement, library, needs_zstd, *target->driver);
  }
  return judgement;
}

}  // namespace stoker::binaries
