#include "stoker/doctor/telemetry/command_line.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "stoker/host/fields.h"

namespace stoker::telemetry {
namespace {

constexpr std::string_view kMask = "***";
constexpr std::string_view kValueEnds = " \t\n&;,\"'}";

bool is_name_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) || c == '_' || c == '-'; }

// By the name's last word, so that --hf-token is a secret and --tokenizer and --max-tokens are not.
bool names_secret(std::string_view name) {
  constexpr std::array kEndings{"token",       "password",      "passwd",   "passphrase", "secret",
                                "apikey",      "accesskey",     "pwd",      "bearer",     "credential",
                                "credentials", "authorization", "signature"};
  constexpr std::array kWords{"key", "pass", "auth", "sig"};
  std::string lower(name);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const auto words = host::split(lower, "-_.");
  if (words.empty()) return false;
  return std::ranges::any_of(kEndings, [&](const char* ending) { return words.back().ends_with(ending); }) ||
         std::ranges::find(kWords, words.back()) != kWords.end();
}

bool looks_like_token(std::string_view word) {
  constexpr std::size_t kShortestRandomPart = 16;
  constexpr std::array<std::string_view, 9> kPrefixes{"hf_",    "sk-",   "ghp_", "gho_",     "github_pat_",
                                                      "glpat-", "xoxb-", "AKIA", "wandb_v1_"};
  const auto pieces = host::split(word, "-_");
  return std::ranges::any_of(kPrefixes, [&](std::string_view prefix) { return word.starts_with(prefix); }) &&
         std::ranges::any_of(pieces, [](std::string_view piece) { return piece.size() >= kShortestRandomPart; });
}

// Where the secret that follows the name ending at `name_end` starts, or npos.
std::size_t secret_start(std::string_view text, std::string_view name, std::size_t name_end) {
  if (!names_secret(name)) return std::string_view::npos;
  const std::size_t start = text.find_first_not_of("=: \"'", name_end);
  const std::string_view between = text.substr(name_end, start - name_end);
  const bool assigned = between.find_first_of("=:") != std::string_view::npos;
  const bool follows = between.starts_with(' ') && (name.starts_with('-') || name == "Bearer");
  if (start == std::string_view::npos) return start;
  if (!assigned && (!follows || text[start] == '-')) return std::string_view::npos;
  // In "Authorization: Bearer x" the secret is the next word.
  for (const std::string_view scheme : {"Bearer ", "Basic "}) {
    if (text.substr(start).starts_with(scheme)) return start + scheme.size();
  }
  return start;
}

std::string mask_url_credentials(std::string text) {
  for (std::size_t at = text.find("://"); at != std::string::npos; at = text.find("://", at + 1)) {
    const std::size_t start = at + 3;
    const std::string_view authority = std::string_view(text).substr(start, text.find_first_of("/ \n", start) - start);
    const std::size_t sign = authority.rfind('@');
    if (sign == std::string_view::npos) continue;
    const std::size_t colon = authority.find(':');
    const std::size_t kept = colon < sign ? colon + 1 : 0;  // A user name with no password may be a token.
    text.replace(start + kept, sign - kept, kMask);
  }
  return text;
}

std::string quote(const std::string& word) {
  const bool has_wildcard = word.find('*') != std::string::npos && word.find(kMask) == std::string::npos;
  const bool expands = has_wildcard || word.find_first_of("?[]{}~!") != std::string::npos;
  if (!word.empty() && !expands && word.find_first_of(" \t\n\"'\\$`&|;<>()#") == std::string::npos) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + '\'';
}

}  // namespace

std::string mask_secrets(std::string_view text) {
  std::string masked;
  for (std::size_t at = 0; at < text.size();) {
    std::size_t end = at;
    while (end < text.size() && is_name_character(text[end])) ++end;
    if (end == at) {
      masked += text[at++];
      continue;
    }
    const std::string_view name = text.substr(at, end - at);
    if (const std::size_t start = secret_start(text, name, end); start != std::string_view::npos) {
      masked.append(text.substr(at, start - at)).append(kMask);
      const char opening = text[start - 1];
      at = opening == '"' || opening == '\'' ? text.find(opening, start) : text.find_first_of(kValueEnds, start);
    } else {
      masked += looks_like_token(name) ? kMask : name;
      at = end;
    }
  }
  return mask_url_credentials(std::move(masked));
}

std::string masked_command(const std::vector<std::string>& words) {
  // A process that renames itself has its whole title as one word.
  if (words.size() == 1) return mask_secrets(words[0]);
  std::string command;
  std::string_view previous;
  for (const std::string& word : words) {
    const bool after_flag = previous.starts_with('-') && previous.find('=') == std::string_view::npos;
    const std::size_t equals = word.find('=');
    if (!command.empty()) command += ' ';
    if (after_flag && names_secret(previous) && !word.starts_with("--")) {
      command += kMask;
    } else if (equals != std::string::npos && previous != "-c" && word.find(' ') > equals &&
               names_secret(word.substr(0, equals))) {
      command += quote(mask_secrets(word.substr(0, equals)) + '=' + std::string(kMask));
    } else {
      command += quote(mask_secrets(word));
    }
    previous = word;
  }
  return command;
}

}  // namespace stoker::telemetry
