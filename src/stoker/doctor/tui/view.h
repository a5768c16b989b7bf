#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "stoker/doctor/report/language.h"
#include "stoker/doctor/tui/glyphs.h"
#include "stoker/doctor/tui/graph.h"
#include "stoker/doctor/tui/model.h"

// What the user has chosen to see, and how keys change it.
namespace stoker::tui {

enum class Page : std::uint8_t { kOverview, kJob, kHelp };
enum class Order : std::uint8_t { kIndex, kFreeMemory, kUtilisation, kUser };

// Something to select: a job on a card, a card with no job, or a job with no card.
struct Selection {
  std::optional<int> card_index;
  std::optional<int> pid;

  bool operator==(const Selection&) const = default;
};

struct View {
  Page page = Page::kOverview;
  Order order = Order::kIndex;
  Selection selection;
  int zoom = 0;    // 0 shows each of the driver's periods as a column
  int scroll = 0;  // on the pages of a job and of help
  bool only_mine = false;
  bool paused = false;

  unsigned uid = 0;
  bool is_replay = false;
  bool has_ended = false;
  report::Language language = report::Language::kEnglish;
  Glyphs glyphs = kUnicodeGlyphs;
};

// A card, or null for the jobs that are on none, and its jobs as indexes into Window::jobs, largest first.
struct Group {
  const telemetry::CardWindow* card = nullptr;
  std::vector<std::size_t> jobs;
};

// Filtered and sorted as the view asks.
std::vector<Group> group_by_card(const Model& model, const View& view);

Selection selection_of(const Model& model, const Group& group, std::optional<std::size_t> job);
std::optional<std::size_t> selected_job(const Model& model, const View& view);

// What `job` holds on `card`, or null.
const telemetry::CardHold* hold_on(const telemetry::Job& job, const gpu::Card& card);

TimeAxis time_axis(const Model& model, const View& view, int columns);

enum class Action : std::uint8_t {
  kNone,
  kUp,
  kDown,
  kPageUp,
  kPageDown,
  kExpand,
  kBack,
  kSort,
  kMine,
  kPause,
  kZoomIn,
  kZoomOut,
  kHelp,
  kQuit,
};

// Also moves a selection whose job has ended, so call it with kNone when the model changes.
void apply(Action action, const Model& model, View& view);

}  // namespace stoker::tui
