#include "stoker/doctor/environment/gpu_models.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <string>
#include <vector>

namespace stoker::environment {
namespace {

using Words = std::vector<std::string>;

struct Family {
  int capability;
  std::string_view models;
};

// Each model is a word of a card's name, and '#' is any digit.
constexpr auto kFamilies = std::to_array<Family>({
    {35, "K20 K20M K20C K40 K40M K40C"},
    {37, "K80"},
    {52, "M40 M60 9#0"},
    {60, "P100 GP100"},
    {61, "P4 P40 P#000 10#0 XP"},
    {70, "V100 V100S GV100 V"},
    {72, "XAVIER"},
    {75, "T4 T4G T#00 T1000 16#0 20#0"},
    {80, "A100 A800 A30"},
    {86, "A2 A10 A10G A16 A40 A##00 30#0"},
    {87, "ORIN"},
    {89, "L2 L4 L20 L40 L40S 40#0 4090D"},
    {90, "H100 H800 H200 H20 GH200"},
    {100, "B100 B200 GB200"},
    {103, "B300 GB300"},
    {110, "THOR"},
    {120, "50#0 5090D"},
    {121, "GB10 SPARK"},
});

// In capitals, with "RTX3090Ti" taken apart.
Words words_of(std::string_view text) {
  Words words(1);
  for (const unsigned char c : text) {
    const bool is_kept = std::isalnum(c) != 0 || c == '#';
    if (!is_kept || words.back() == "RTX" || words.back() == "GTX") words.emplace_back();
    if (is_kept) words.back() += static_cast<char>(std::toupper(c));
  }
  for (std::string& word : words) {
    if (word.ends_with("0TI")) word.resize(word.size() - 2);
  }
  std::erase(words, "");
  return words;
}

bool matches(std::string_view word, std::string_view model) {
  return std::ranges::equal(word, model,
                            [](unsigned char c, unsigned char m) { return m == '#' ? std::isdigit(c) != 0 : c == m; });
}

std::optional<int> capability_in_numbers(std::string_view text) {
  for (const std::string_view prefix : {"sm_", "SM_", "sm", "compute_"}) {
    if (text.starts_with(prefix)) text.remove_prefix(prefix.size());
  }
  if (text.ends_with('a') || text.ends_with('f')) text.remove_suffix(1);
  std::string digits(text);
  if (digits.size() >= 3 && digits[digits.size() - 2] == '.') digits.erase(digits.size() - 2, 1);
  if (!matches(digits, "##") && !matches(digits, "1##")) return std::nullopt;
  const int capability = std::stoi(digits);
  return capability >= 30 ? std::optional(capability) : std::nullopt;
}

// Workstation cards reuse their numbers, and tell their generation by another word.
std::optional<int> capability_by_generation(const Words& words) {
  const auto has = [&](std::string_view word) { return std::ranges::count(words, word) > 0; };
  if (!has("RTX")) return std::nullopt;
  if (has("ADA")) return 89;
  if (has("BLACKWELL") || has("PRO")) return 120;
  if (has("QUADRO") || has("TITAN")) return 75;
  return std::nullopt;
}

}  // namespace

std::optional<int> capability_of(std::string_view gpu) {
  if (const auto capability = capability_in_numbers(gpu)) return capability;
  const Words words = words_of(gpu);
  if (const auto capability = capability_by_generation(words)) return capability;
  for (const std::string& word : words) {
    if (matches(word, "#000")) continue;  // "RTX 4000" alone could be of three generations.
    for (const auto& [capability, models] : kFamilies) {
      if (std::ranges::any_of(words_of(models), [&](const std::string& model) { return matches(word, model); })) {
        return capability;
      }
    }
  }
  return std::nullopt;
}

}  // namespace stoker::environment
