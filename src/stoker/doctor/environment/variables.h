#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace stoker::environment {

// Environment variables: this process's, or a test's.
class Variables {
 public:
  using Lookup = std::function<const char*(const char*)>;

  explicit Variables(Lookup lookup) : lookup_(std::move(lookup)) {}

  std::optional<std::string> find(const char* name) const {
    const char* const value = lookup_(name);
    return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
  }
  std::string text(const char* name) const { return find(name).value_or(""); }
  bool is_on(const char* name) const { return text(name) == "1"; }

  // The entries of a list such as PATH, less the empty ones.
  std::vector<std::string> folders(const char* name) const {
    std::vector<std::string> entries(1);
    for (const char c : text(name)) {
      if (c == ':') entries.emplace_back();
      if (c != ':') entries.back() += c;
    }
    std::erase(entries, "");
    return entries;
  }

 private:
  Lookup lookup_;
};

}  // namespace stoker::environment
