#include "stoker/doctor/launch/spawn.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <sstream>

#include "stoker/base/unique_fd.h"
#include "stoker/base/variable.h"

namespace stoker::launch {
namespace {

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& string : strings) pointers.push_back(const_cast<char*>(string.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_with(const std::vector<std::string>& variables) {
  std::vector<std::string> environment = variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view inherited = *entry;
    const std::string_view name = inherited.substr(0, inherited.find('=') + 1);
    const auto replaces = [&](const std::string& variable) { return variable.starts_with(name); };
    if (std::ranges::none_of(variables, replaces)) environment.emplace_back(inherited);
  }
  return environment;
}

// execvp says "permission denied" of a program that is nowhere, if PATH has one folder that the user may not enter.
int as_a_shell_sees_it(const std::string& program, int error_number) {
  if (error_number != EACCES || program.find('/') != std::string::npos) return error_number;
  std::istringstream folders(variable("PATH"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (::access((std::filesystem::path(folder) / program).c_str(), F_OK) == 0) return EACCES;
  }
  return ENOENT;
}

}  // namespace

SpawnError::SpawnError(const std::string& program, int error_number)
    : FileError("run", program, as_a_shell_sees_it(program, error_number)) {}

// Not posix_spawn, which would refuse a script that has no #! line.
int spawn(const std::vector<std::string>& command, const SpawnOptions& options) {
  const std::vector<std::string> environment = environment_with(options.variables);
  const std::vector<char*> argv = pointers_to(command);
  const std::vector<char*> envp = pointers_to(environment);
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw SpawnError(command.at(0), errno);
  const UniqueFd failure_in(ends[0]);
  UniqueFd failure_out(ends[1]);

  const int pid = ::fork();
  if (pid < 0) throw SpawnError(command.at(0), errno);
  if (pid == 0) {
    if (options.stdin_fd >= 0) {
      ::dup2(options.stdin_fd, STDIN_FILENO);
      const int nowhere = ::open("/dev/null", O_WRONLY | O_CLOEXEC);
      ::dup2(nowhere, STDOUT_FILENO);
      ::dup2(nowhere, STDERR_FILENO);
    }
    if (options.new_session) ::setsid();
    ::sigprocmask(SIG_SETMASK, &options.signal_mask, nullptr);
    ::execvpe(argv[0], argv.data(), envp.data());
    const int error_number = errno;
    ::_exit(::write(failure_out.get(), &error_number, sizeof error_number) < 0 ? 126 : 127);
  }
  failure_out.reset();
  int error_number = 0;
  if (::read(failure_in.get(), &error_number, sizeof error_number) <= 0) return pid;
  ::waitpid(pid, nullptr, 0);
  throw SpawnError(command.at(0), error_number);
}

}  // namespace stoker::launch
