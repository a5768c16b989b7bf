#include "stoker/doctor/tui/screen.h"

#include <gmock/gmock.h>

#include <random>

#include "stoker/base/text.h"

namespace stoker::tui {
namespace {

using testing::HasSubstr;

// Each card has `jobs_each` holders, of alternating users.
telemetry::Sample sample_at(double seconds, int cards, int jobs_each) {
  telemetry::Sample sample{.time_seconds = seconds};
  for (int index = 0; index < cards; ++index) {
    gpu::Card card{.index = index,
                   .uuid = "GPU-" + std::to_string(index),
                   .name = "NVIDIA H100 80GB HBM3",
                   .memory_total_bytes = 80ULL << 30,
                   .memory_used_bytes = 70ULL << 30,
                   .util_percent = 50,
                   .util_history = {{0, 50}}};
    card.processes.emplace();
    for (int i = 0; i < jobs_each; ++i) {
      const int pid = 100 + index * jobs_each + i;
      card.processes->push_back({.pid = pid, .memory_bytes = 10ULL << 30});
      sample.processes.push_back({.pid = pid,
                                  .uid = 1000U + i % 2,
                                  .user = i % 2 == 0 ? "用户一二三四五六七八九" : "user2",
                                  .command = "python 训练脚本.py --名字 \x1b[2J" + std::string(200, 'x')});
    }
    sample.gpu.cards.push_back(card);
  }
  return sample;
}

Model model_of(int cards, int jobs_each) {
  Monitor monitor;
  for (int second = 100; second < 103; ++second) monitor.add(sample_at(second, cards, jobs_each));
  return monitor.model();
}

TEST(Screen, FitsAnyTerminalWhateverKeysArePressed) {
  std::mt19937 random(1);
  for (const Model& model : {Model(), model_of(1, 0), model_of(4, 1), model_of(16, 3)}) {
    View view{.uid = 1001};
    for (int round = 0; round < 500; ++round) {
      const int columns = 1 + static_cast<int>(random() % 200);
      const int rows = 1 + static_cast<int>(random() % 60);
      apply(static_cast<Action>(random() % static_cast<int>(Action::kQuit)), model, view);
      const Lines lines = compose_screen(model, view, columns, rows);
      ASSERT_EQ(std::ssize(lines), rows);
      for (const Line& line : lines) {
        ASSERT_LE(display_width(line.text()), columns) << line.text();
        ASSERT_EQ(line.text(), printable(line.text()));
      }
    }
  }
}

TEST(Screen, TheSelectionIsAlwaysInSight) {
  const Model model = model_of(16, 3);
  View view;
  for (int step = 0; step < 48; ++step) {
    apply(step == 0 ? Action::kNone : Action::kDown, model, view);
    EXPECT_EQ(view.selection.pid, 100 + step);
    const auto is_selected = [](const Line& line) {
      return std::ranges::count(line.spans(), Style::kSelected, &Span::style) > 0;
    };
    EXPECT_EQ(std::ranges::count_if(compose_screen(model, view, 80, 12), is_selected), 1);
  }
}

TEST(Screen, OnlyMineHidesOtherUsersJobs) {
  const std::string table = compose_table(model_of(2, 2), {.only_mine = true, .uid = 1001}, 100);
  EXPECT_THAT(table, HasSubstr("user2"));
  EXPECT_THAT(table, testing::Not(HasSubstr("用户")));
}

TEST(View, LeavesThePageOfAJobThatEnds) {
  View view{.page = Page::kJob, .selection = {1, 101}};
  apply(Action::kNone, model_of(2, 0), view);
  EXPECT_EQ(view.page, Page::kOverview);
  EXPECT_EQ(view.selection, (Selection{1, std::nullopt}));
}

TEST(Graph, TellsUnknownFromZeroAndZeroFromLittle) {
  Trace trace;
  trace.add(0, 1, 0);
  trace.add(1, 2, 0.01);
  trace.add(3, 4, 1);
  const Lines lines = draw_graph(&trace, {Trace::slot_at(4), Trace::kSlotsPerSecond, 4}, 2, Style::kGood, kAsciiGlyphs);
  EXPECT_EQ(lines[0].text(), "   #");
  EXPECT_EQ(lines[1].text(), "_. #");
}

TEST(Trace, ForgetsWhatIsOld) {
  Trace trace;
  for (int second = 0; second < 10'000; ++second) trace.add(second, second + 1, 0.5);
  EXPECT_EQ(trace.mean(0, Trace::slot_at(10'000) - Trace::kMostSlots), std::nullopt);
  EXPECT_EQ(trace.mean(0, Trace::slot_at(10'000)), 0.5);
}

}  // namespace
}  // namespace stoker::tui
