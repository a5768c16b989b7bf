#include "stoker/loader/plan/draft.h"

#include <gtest/gtest.h>

#include "stoker/loader/recipes/colour.h"
#include "stoker/loader/recipes/geometry.h"

namespace stoker::plan {
namespace {

Rect needed(const std::vector<Step>& steps) {
  Draft draft;
  draft.reset({500, 400}, 3);
  KeyedDraws draws(1);
  for (const Step& step : steps) step(draft, draws);
  std::vector<Region> regions;
  return plan_regions(draft, PassOrder::kWidthFirst, regions);
}

TEST(Regions, ACropAfterAResizeNeedsOnlyItsTaps) {
  const Step halve = recipes::resize({250, 200}, Filter::kBilinear, Arithmetic::kPillow);
  EXPECT_EQ(needed({halve, recipes::center_crop({50, 40})}), (Rect{199, 159, 102, 82}));
}

TEST(Regions, AFlipMirrorsWhatIsNeeded) {
  EXPECT_EQ(needed({recipes::random_flip(true, 1), recipes::pad({{0, 0, -400, 0}})}), (Rect{400, 0, 100, 400}));
}

TEST(Regions, ContrastNeedsTheWholeImageButBrightnessDoesNot) {
  const Step crop = recipes::center_crop({100, 100});
  EXPECT_EQ(needed({recipes::color_jitter({}, Range{0.5, 1}, {}, {}), crop}), (Rect{0, 0, 500, 400}));
  EXPECT_EQ(needed({recipes::color_jitter(Range{0.5, 1}, {}, {}, {}), crop}), (Rect{200, 150, 100, 100}));
}

TEST(Regions, AnImageOverTheLimitIsDeclinedBeforeAnyMemoryIsTaken) {
  EXPECT_THROW(needed({recipes::resize({60000, 60000}, Filter::kBilinear, Arithmetic::kPillow)}), Declined);
}

}  // namespace
}  // namespace stoker::plan
