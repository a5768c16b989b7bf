#include "stoker/doctor/telemetry/command_reader.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <random>

#include "stoker/base/checksum.h"
#include "stoker/base/detached_thread.h"
#include "stoker/host/fields.h"

namespace stoker::telemetry {
namespace {

constexpr std::chrono::seconds kLookUpPatience{2};

bool exists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

// A look-up on a dead network mount never returns, and that may be the very fault in hand. So paths are looked up on a
// thread that can be left behind, and stay masked for as long as one is.
CommandText describe(std::vector<std::string> words, bool is_whole, const PathTest& path_exists) {
  static std::atomic<bool> is_looking = false;
  std::size_t bytes = 0;
  const auto is_past_limit = [&](const std::string& word) { return (bytes += word.size() + 1) > kMostCommandBytes; };
  const auto end = std::ranges::find_if(words, is_past_limit);
  const bool is_cut = end != words.end();
  words.erase(end, words.end());
  is_whole = is_whole && !is_cut;

  bool may_have_paths = false;
  CommandText text = describe_command(words, is_whole, [&](const std::string&) { return !(may_have_paths = true); });
  if (may_have_paths && !is_looking.exchange(true)) {
    const auto task = std::make_shared<std::packaged_task<CommandText()>>([=] {
      CommandText with_paths = describe_command(words, is_whole, path_exists);
      is_looking = false;
      return with_paths;
    });
    std::future<CommandText> result = task->get_future();
    if (!start_detached_thread([task] { (*task)(); })) {
      is_looking = false;
    } else if (result.wait_for(kLookUpPatience) == std::future_status::ready) {
      text = result.get();
    }
  }
  for (std::string* line : {&text.masked, &text.own.line}) line->append(is_cut ? " ..." : "");
  return text;
}

}  // namespace

std::uint32_t command_id(std::string_view command) {
  static const std::string kKey = [] {
    std::random_device random;
    return std::to_string(random()) + std::to_string(random()) + std::to_string(random());
  }();
  return std::max(1U, static_cast<std::uint32_t>(checksum(kKey + std::string(command))));
}

CommandText describe_title(const host::ProcFs& proc, int pid, std::string_view title) {
  // A process that renames itself leaves its title as one word, often with padding.
  const std::string_view first = title.substr(0, title.find('\0'));
  const bool is_renamed = title.find_first_not_of('\0', first.size()) == std::string_view::npos &&
                          (title.size() != first.size() + 1 || first.find(' ') != std::string_view::npos);
  std::vector<std::string> words;
  if (is_renamed) {
    for (const std::string_view word : host::split(first, " ")) words.emplace_back(word);
  } else {
    for (std::size_t at = 0; at < title.size(); at += words.back().size() + 1)
      words.emplace_back(title.substr(at, title.find('\0', at) - at));
  }
  // Another user's folders are closed to us, but most absolute paths mean the same here.
  const auto path_exists = [root = proc.path(pid, "root"), folder = proc.path(pid, "cwd/")](const std::string& path) {
    return path.starts_with('/') ? exists(root + path) || exists(path) : exists(folder + path);
  };
  return describe(std::move(words), !is_renamed, path_exists);
}

CommandText describe_typed(const std::vector<std::string>& words) { return describe(words, true, exists); }

void mask_again(ProcessSample& process) {
  const auto none = [](const std::string&) { return false; };
  process.command_id = command_id(process.command);
  process.own_command = {.line = process.command};
  process.command = describe_command(unquote_command(process.command), false, none).masked;
}

}  // namespace stoker::telemetry
