#pragma once

#include <array>
#include <limits>
#include <vector>

#include "stoker/loader/recipes/warp.h"

// RandAugment and its relatives, on PIL images.
namespace stoker::recipes {

using namespace plan;

enum class Effect {
  kIdentity,
  kShearX,
  kShearY,
  kTranslateX,
  kTranslateY,
  kRotate,
  kBrightness,
  kColor,
  kContrast,
  kSharpness,
  kPosterize,
  kSolarize,
  kSolarizeAdd,
  kAutoContrast,
  kEqualize,
  kInvert,
};

// One row of torchvision's augmentation space.
struct PolicyOp {
  Effect effect = Effect::kIdentity;
  std::vector<double> magnitudes;  // For each bin, as torch computed them. Empty if the effect takes none.
  bool is_signed = false;
  // If not zero, the magnitudes run evenly from zero to this share of the image's side instead.
  double share_of_side = 0;
};

struct SubPolicyOp {
  PolicyOp op;
  double probability = 0;
  int bin = 0;
};

Step rand_augment(Origin origin, std::vector<PolicyOp> space, int op_count, int bin, const WarpStyle& style);
Step trivial_augment(Origin origin, std::vector<PolicyOp> space, const WarpStyle& style);
Step auto_augment(Origin origin, std::vector<std::array<SubPolicyOp, 2>> policy, const WarpStyle& style);

// timm's AugmentOp.
struct TimmOp {
  Effect effect = Effect::kIdentity;
  double probability = 1;
  double level = 0;
  double level_deviation = 0;  // Infinity draws the level uniformly instead.
  double max_level = 10;

  // The effect's argument: max(floor, offset + sign * x), where x is level / 10 * gain, then truncated to a whole
  // number up to `cap` if `whole`, and negated at random if `is_signed`.
  double gain = 0;
  bool whole = false;
  double cap = std::numeric_limits<double>::infinity();
  bool is_signed = false;
  double offset = 0;
  double sign = 1;
  double floor = -std::numeric_limits<double>::infinity();
  bool relative = false;  // A shift is a share of the image's side.

  std::vector<Filter> filters;  // With several, one is drawn.
  Colour fill{};
};

Step timm_op(TimmOp op);

}  // namespace stoker::recipes
