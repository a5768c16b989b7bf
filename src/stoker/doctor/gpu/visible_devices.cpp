#include "stoker/doctor/gpu/visible_devices.h"

#include <algorithm>
#include <charconv>

namespace stoker::gpu {
namespace {

const Card* find_by_number(std::string_view entry, const std::vector<const Card*>& cards) {
  std::size_t number = 0;
  const auto error = std::from_chars(entry.data(), entry.data() + entry.size(), number).ec;
  return error == std::errc() && number < cards.size() ? cards[number] : nullptr;
}

// A UUID may be cut short, as long as it fits only one card.
const Card* find_by_uuid(std::string_view entry, const std::vector<const Card*>& cards) {
  const auto matches = [&](const Card* card) { return card->uuid.starts_with(entry); };
  return std::ranges::count_if(cards, matches) == 1 ? *std::ranges::find_if(cards, matches) : nullptr;
}

}  // namespace

VisibleDevices resolve_visible_devices(std::string_view list, std::string_view device_order,
                                       const std::vector<Card>& cards) {
  // NVML counts the cards that this process may not open, and CUDA does not.
  std::vector<const Card*> open;
  for (const Card& card : cards) {
    if (!card.uuid.empty()) open.push_back(&card);
  }
  const bool is_bus_order = device_order == "PCI_BUS_ID" ||
                            std::ranges::all_of(open, [&](const Card* card) { return card->name == open[0]->name; });

  VisibleDevices visible;
  while (!list.empty()) {
    std::string_view entry = list.substr(0, list.find(','));
    list.remove_prefix(std::min(entry.size() + 1, list.size()));
    entry.remove_prefix(std::min(entry.find_first_not_of(' '), entry.size()));
    if (entry.starts_with("MIG-")) {
      visible.names_mig_instance = true;
      continue;
    }
    const bool is_uuid = entry.starts_with("GPU-");
    const Card* const card = is_uuid ? find_by_uuid(entry, open) : find_by_number(entry, open);
    if (card == nullptr) {
      visible.bad_entry = entry;
      break;
    }
    // A card named twice makes the whole list invalid.
    if (std::ranges::count(visible.indexes, card->index) > 0) return {.bad_entry = std::string(entry)};
    visible.indexes.push_back(card->index);
    visible.is_guess |= !is_uuid && !is_bus_order;
  }
  if (visible.indexes.size() == open.size()) visible.is_guess = false;
  return visible;
}

}  // namespace stoker::gpu
