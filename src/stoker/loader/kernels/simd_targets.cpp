#include "stoker/loader/kernels/simd_targets.h"

#include <hwy/targets.h>

namespace stoker::kernels {

std::string simd_target() { return hwy::TargetName(hwy::SupportedAndGeneratedTargets().front()); }

void for_each_simd_target(const std::function<void(const std::string& name)>& visit) {
  struct Restore {
    ~Restore() { hwy::SetSupportedTargetsForTest(0); }
  } const restore;
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    visit(hwy::TargetName(target));
  }
}

}  // namespace stoker::kernels
