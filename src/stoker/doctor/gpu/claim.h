#pragma once

#include <optional>
#include <string>

#include "stoker/base/unique_fd.h"

namespace stoker::gpu {

// A job takes seconds to show on its card, and until then the card looks free. A claim tells other `stoker pick`s, of
// any user, that it is spoken for. It lasts while the descriptor is open, also across exec, and leaves nothing behind.
// Returns nothing if the card is claimed already; where claims cannot be made at all, an empty descriptor.
std::optional<UniqueFd> try_claim(const std::string& uuid);

}  // namespace stoker::gpu
