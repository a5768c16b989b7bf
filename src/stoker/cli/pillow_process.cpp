#include "stoker/cli/pillow_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <map>
#include <vector>

#include "stoker/loader/dataset/descriptors.h"
#include "stoker/loader/engine/check.h"

namespace stoker::cli {
namespace {

namespace fs = std::filesystem;
using codec::Judgement;

std::string script() {
  const std::map<std::string_view, std::string_view> files = {
#include "pillow_script.inc"
  };
  // With -c, Python would import from the current folder first, which may be anybody's dataset.
  return fmt::format("import sys\nsys.path[:] = filter(None, sys.path)\n{}", files.begin()->second);
}

std::vector<std::string> pythons() {
  std::vector<std::string> all;
  std::error_code failed;
  // As it was started, which may be a link in an environment, and where it really is.
  const auto* started = reinterpret_cast<const char*>(::getauxval(AT_EXECFN));  // NOLINT(performance-no-int-to-ptr)
  for (const fs::path& program :
       {fs::path(started != nullptr ? started : ""), fs::read_symlink("/proc/self/exe", failed)}) {
    if (program.has_parent_path()) all.push_back(program.parent_path() / "python3");
  }
  all.insert(all.end(), {"python3", "python"});
  return all;
}

}  // namespace

bool PillowProcess::start(const std::string& python) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw Shortage(errno);
  socket_.reset(ends[0]);
  UniqueFd theirs(ends[1]);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDIN_FILENO);
  // Libraries print their warnings.
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    ::posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_WRONLY, 0);
  std::array<std::string, 3> words = {python, "-c", script()};
  std::array<char*, 4> arguments = {words[0].data(), words[1].data(), words[2].data(), nullptr};
  const int failure = ::posix_spawnp(&pid_, python.c_str(), &actions, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  theirs.reset();
  if (failure != 0) pid_ = 0;
  throw_if_shortage(failure);
  if (failure == 0 && read_line() == "ready") return true;
  end();
  return false;
}

int PillowProcess::end() {
  socket_.reset();
  int status = 0;
  if (pid_ != 0) ::waitpid(std::exchange(pid_, 0), &status, 0);
  return status;
}

// Nothing comes after a line until the next question.
std::optional<std::string> PillowProcess::read_line() {
  std::string line;
  std::array<char, 1024> chunk{};
  while (!line.ends_with('\n')) {
    const ssize_t count = ::read(socket_.get(), chunk.data(), chunk.size());
    if (count == 0 || (count < 0 && errno != EINTR)) return std::nullopt;
    if (count > 0) line.append(chunk.data(), count);
  }
  line.pop_back();
  return line;
}

std::optional<Judgement> PillowProcess::ask(const dataset::Location& location) {
  if (pid_ == 0 && !has_none_)
    has_none_ = std::ranges::none_of(pythons(), [&](const auto& each) { return start(each); });
  if (has_none_) return std::nullopt;
  std::string question;
  for (const unsigned char byte : location.path) question += fmt::format("{:02x}", byte);
  question += location.part ? fmt::format(" {} {}\n", location.part->offset, location.part->size) : "\n";
  ::send(socket_.get(), question.data(), question.size(), MSG_NOSIGNAL);
  const std::optional<std::string> answer = read_line();
  if (!answer) {
    const int status = end();
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV) return Judgement{Judgement::kBad, "Pillow crashes on it"};
    return Judgement{Judgement::kUnchecked, "Python ended while Pillow read it, perhaps for lack of memory"};
  }
  if (answer == "good") return Judgement();
  if (answer->starts_with("bad ")) return Judgement{Judgement::kBad, answer->substr(4)};
  if (answer == "descriptors") throw Shortage(EMFILE);
  return Judgement{Judgement::kUnchecked, std::string(engine::kOutOfMemory)};
}

}  // namespace stoker::cli
