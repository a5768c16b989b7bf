#include "stoker/doctor/gpu/visible_devices.h"

#include <gmock/gmock.h>

namespace stoker::gpu {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

VisibleDevices resolve(std::string_view list, const std::string& last_name = "T4", std::string_view order = "") {
  return resolve_visible_devices(list, order,
                                 {{.index = 0, .uuid = "GPU-aa", .name = "T4"},
                                  {.index = 1},
                                  {.index = 2, .uuid = "GPU-ab", .name = "T4"},
                                  {.index = 3, .uuid = "GPU-c", .name = last_name}});
}

TEST(VisibleDevices, NumbersSkipForbiddenCards) { EXPECT_THAT(resolve("2, 0").indexes, ElementsAre(3, 0)); }

TEST(VisibleDevices, AUuidMayBeCutShortIfItStaysUnique) {
  EXPECT_THAT(resolve("GPU-ab,GPU-c").indexes, ElementsAre(2, 3));
  EXPECT_EQ(resolve("GPU-a").bad_entry, "GPU-a");
}

TEST(VisibleDevices, ABadEntryHidesThoseAfterIt) {
  EXPECT_THAT(resolve("0,7,1").indexes, ElementsAre(0));
  EXPECT_EQ(resolve("0,7,1").bad_entry, "7");
  for (const char* none : {"", "-1", "0,0", "all"}) EXPECT_THAT(resolve(none).indexes, IsEmpty()) << none;
}

TEST(VisibleDevices, NumbersAreAGuessAmongUnlikeCards) {
  EXPECT_FALSE(resolve("0").is_guess);
  EXPECT_TRUE(resolve("0", "A100").is_guess);
  EXPECT_FALSE(resolve("0", "A100", "PCI_BUS_ID").is_guess);
  EXPECT_FALSE(resolve("0,1,2", "A100").is_guess);
}

}  // namespace
}  // namespace stoker::gpu
