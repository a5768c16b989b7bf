#pragma once

#include <vector>

#include "stoker/loader/plan/pipeline.h"

// Steps that run other steps.
namespace stoker::recipes {

using namespace plan;

Step sequence(std::vector<Step> steps);
Step random_apply(Origin origin, Step step, double probability);

// Without weights, all are equally likely; v2 always has weights.
Step random_choice(Origin origin, std::vector<Step> steps, std::vector<double> weights);

// timm's RandAugment: `picks` of the steps, with replacement unless there are weights.
Step random_picks(std::vector<Step> steps, int picks, std::vector<double> weights);

}  // namespace stoker::recipes
