#include "stoker/loader/recipes/policies.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "stoker/loader/plan/ops/enhance.h"
#include "stoker/loader/plan/ops/map_levels.h"
#include "stoker/loader/plan/ops/stretch.h"
#include "stoker/loader/plan/ops/warp.h"

namespace stoker::recipes {
namespace {

template <typename Function>
void add_levels(Draft& draft, Function new_level) {
  op::MapLevels map{};
  for (int level = 0; level < 256; ++level) map.levels[0][level] = static_cast<std::uint8_t>(new_level(level));
  map.levels[1] = map.levels[2] = map.levels[0];
  draft.add(map);
}

bool is_geometric(Effect effect) { return effect >= Effect::kShearX && effect <= Effect::kRotate; }
bool is_enhancement(Effect effect) { return effect >= Effect::kBrightness && effect <= Effect::kSharpness; }

void add_colour_effect(Draft& draft, Effect effect, double value) {
  const auto factor = static_cast<float>(value);
  const int whole = static_cast<int>(value);
  switch (effect) {
    case Effect::kBrightness:
      return draft.add(op::Enhance{op::Enhance::kBrightness, factor});
    case Effect::kColor:
      return draft.add(op::Enhance{op::Enhance::kSaturation, factor});
    case Effect::kContrast:
      return draft.add(op::Enhance{op::Enhance::kContrast, factor});
    case Effect::kSharpness:
      return draft.add(op::Enhance{op::Enhance::kSharpness, factor});
    case Effect::kPosterize:
      return add_levels(draft, [=](int level) { return level & (0xFF00 >> std::clamp(whole, 0, 8)); });
    case Effect::kSolarize:
      return add_levels(draft, [=](int level) { return level < value ? level : 255 - level; });
    case Effect::kSolarizeAdd:
      return add_levels(draft, [=](int level) { return level < 128 ? std::min(255, level + whole) : level; });
    case Effect::kInvert:
      return add_levels(draft, [](int level) { return 255 - level; });
    case Effect::kAutoContrast:
    case Effect::kEqualize:
      return draft.add(op::Stretch{effect == Effect::kEqualize});
    default:
      return;
  }
}

// torch.linspace(0, end, count)[bin]: in float32, counted from the nearer end.
double linspace(double end, int count, int bin) {
  if (count == 1) return 0;
  const auto last = static_cast<float>(end);
  const float step = last / static_cast<float>(count - 1);
  return bin < count / 2 ? step * static_cast<float>(bin) : std::fma(-step, static_cast<float>(count - 1 - bin), last);
}

void add_policy_op(Draft& draft, Origin origin, const PolicyOp& op, int bin, bool negated, WarpStyle style) {
  double magnitude = op.magnitudes.empty() ? 0 : op.magnitudes.at(bin);
  if (op.share_of_side != 0) {
    const int side = op.effect == Effect::kTranslateX ? draft.size().width : draft.size().height;
    magnitude = linspace(op.share_of_side * side, static_cast<int>(op.magnitudes.size()), bin);
  }
  if (negated) magnitude = -magnitude;
  if (op.effect == Effect::kRotate) return add_rotation(draft, magnitude, style, false);
  if (!is_geometric(op.effect)) {
    return add_colour_effect(draft, op.effect, is_enhancement(op.effect) ? 1 + magnitude : magnitude);
  }
  Affine affine;
  if (op.effect == Effect::kTranslateX || op.effect == Effect::kTranslateY) {
    (op.effect == Effect::kTranslateX ? affine.shift.x : affine.shift.y) = std::trunc(magnitude);
  } else {
    const double degrees = std::atan(magnitude) * (180 / std::numbers::pi);
    (op.effect == Effect::kShearX ? affine.shear_degrees.x : affine.shear_degrees.y) = degrees;
    style.centre = Point{0, 0};
  }
  add_affine(draft, origin, affine, style);
}

bool draw_negation(Origin origin, const PolicyOp& op, Draws& draws) {
  return op.is_signed && (origin == Origin::kV1 ? draws.randint(2) == 1 : draws.rand() <= 0.5F);
}

template <typename Item>
const Item& draw_item(const std::vector<Item>& items, Draws& draws) {
  return items.at(draws.randint(static_cast<int>(items.size())));
}

double draw_argument(const TimmOp& op, Draws& draws) {
  double level = op.level;
  if (std::isinf(op.level_deviation)) {
    level = draws.python_uniform({0, level});
  } else if (op.level_deviation > 0) {
    level = draws.python_gauss(level, op.level_deviation);
  }
  double value = std::max(0.0, std::min(level, op.max_level)) / 10 * op.gain;
  if (op.whole) value = std::min(op.cap, std::trunc(value));
  if (op.is_signed && draws.python_random() > 0.5) value = -value;
  return std::max(op.floor, op.offset + op.sign * value);
}

}  // namespace

Step rand_augment(Origin origin, std::vector<PolicyOp> space, int op_count, int bin, const WarpStyle& style) {
  return [=, space = std::move(space)](Draft& draft, Draws& draws) {
    for (int done = 0; done < op_count; ++done) {
      const PolicyOp& op = draw_item(space, draws);
      add_policy_op(draft, origin, op, bin, draw_negation(origin, op, draws), style);
    }
  };
}

Step trivial_augment(Origin origin, std::vector<PolicyOp> space, const WarpStyle& style) {
  return [=, space = std::move(space)](Draft& draft, Draws& draws) {
    const PolicyOp& op = draw_item(space, draws);
    const int bin = op.magnitudes.empty() ? 0 : draws.randint(static_cast<int>(op.magnitudes.size()));
    add_policy_op(draft, origin, op, bin, draw_negation(origin, op, draws), style);
  };
}

Step auto_augment(Origin origin, std::vector<std::array<SubPolicyOp, 2>> policy, const WarpStyle& style) {
  return [=, policy = std::move(policy)](Draft& draft, Draws& draws) {
    const std::array<SubPolicyOp, 2>& pair = draw_item(policy, draws);
    // v1 draws for both operations ahead; v2 only when it needs to.
    const bool v1 = origin == Origin::kV1;
    const auto chances = v1 ? std::array{draws.rand(), draws.rand()} : std::array<float, 2>{};
    const auto signs = v1 ? std::array{draws.randint(2), draws.randint(2)} : std::array<int, 2>{};
    for (int place = 0; place < 2; ++place) {
      const auto& [op, probability, bin] = pair[place];
      if ((v1 ? chances[place] : draws.rand()) > static_cast<float>(probability)) continue;
      const bool negated = v1 ? op.is_signed && signs[place] == 0 : draw_negation(origin, op, draws);
      add_policy_op(draft, origin, op, bin, negated, style);
    }
  };
}

Step timm_op(TimmOp op) {
  return [op = std::move(op)](Draft& draft, Draws& draws) {
    if (op.probability < 1 && draws.python_random() > op.probability) return;
    const double value = draw_argument(op, draws);
    if (!is_geometric(op.effect)) return add_colour_effect(draft, op.effect, value);
    const int count = static_cast<int>(op.filters.size());
    const Filter filter = op.filters.at(count > 1 ? draws.python_below(count) : 0);
    if (op.effect == Effect::kRotate) return add_rotation(draft, value, {filter, op.fill}, false);
    kernels::Matrix matrix{1, 0, 0, 0, 1, 0};
    if (op.effect == Effect::kShearX) matrix[1] = value;
    if (op.effect == Effect::kShearY) matrix[3] = value;
    if (op.effect == Effect::kTranslateX) matrix[2] = op.relative ? value * draft.size().width : value;
    if (op.effect == Effect::kTranslateY) matrix[5] = op.relative ? value * draft.size().height : value;
    draft.add(op::Warp{matrix, filter, op.fill, draft.size()});
  };
}

}  // namespace stoker::recipes
