#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace stoker::launch {

// The probe rides on PYTHONPATH, so a shell script that would have found the variable empty finds it set. What that
// changes depends on how the script uses it.
enum class PythonPathUse : std::uint8_t {
  kUnaffected,
  // As in PYTHONPATH=$PYTHONPATH:src, which leaves an empty entry: Python reads that as the working folder.
  kMayLeaveEmptyEntry,
  // As in ${PYTHONPATH:-src}. With the probe, the script would not set its own value.
  kSetsDefault,
};

// Goes by the command's words, and by the text of a shell script that it runs.
PythonPathUse use_of_python_path(const std::vector<std::string>& command);

}  // namespace stoker::launch
