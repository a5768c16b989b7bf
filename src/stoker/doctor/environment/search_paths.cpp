#include "stoker/doctor/environment/search_paths.h"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "stoker/base/shortage.h"
#include "stoker/doctor/environment/tree.h"

namespace stoker::environment {
namespace {

using Paths = std::vector<std::string>;

std::string parent_of(const std::string& path) { return std::filesystem::path(path).parent_path(); }

void add_if_present(Paths& paths, const std::string& path) {
  const std::string real = real_path(path);
  if (exists(real) && std::ranges::count(paths, real) == 0) paths.push_back(real);
}

std::string trimmed(const std::string& text) {
  const std::size_t first = text.find_first_not_of(" \t\r");
  return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(" \t\r") + 1 - first);
}

// Without blank lines and comments.
std::vector<std::string> lines_of(const std::string& path) {
  std::vector<std::string> lines;
  std::istringstream text(read_if_present(path, 1 << 20).value_or(""));
  text.exceptions(std::ios::badbit);  // Or running out of memory would look like the end.
  for (std::string line; std::getline(text, line);) {
    line = trimmed(line);
    if (!line.empty() && !line.starts_with('#')) lines.push_back(line);
  }
  return lines;
}

std::string venv_setting(const std::string& prefix, const std::string& key) {
  for (const std::string& line : lines_of(prefix + "/pyvenv.cfg")) {
    const std::size_t equals = line.find('=');
    if (equals != std::string::npos && trimmed(line.substr(0, equals)) == key) return trimmed(line.substr(equals + 1));
  }
  return "";
}

// "python3.11", where the prefix's interpreter is a link that says so. A system may hold several Pythons.
std::string python_of(const std::string& prefix) {
  const std::string name = std::filesystem::path(real_path(prefix + "/bin/python3")).filename();
  return name.starts_with("python3.") && exists(prefix + "/lib/" + name) ? name : "";
}

void add_site_folders(Paths& folders, const std::string& prefix, const std::string& python) {
  for (const char* lib : {"/local/lib/", "/local/lib64/", "/lib/", "/lib64/"}) {
    const std::string parent = prefix + lib;
    for (const std::string& name : list_folder(parent)) {
      if (!name.starts_with("python") || (!python.empty() && name != python && name != "python3")) continue;
      add_if_present(folders, parent + name + "/site-packages");
      add_if_present(folders, parent + name + "/dist-packages");
    }
  }
}

// A .pth file names more folders, one a line. Its other lines are code, which names none that exist.
void add_pth_folders(Paths& folders) {
  for (const std::filesystem::path site : Paths(folders)) {
    for (const std::string& name : list_folder(site)) {
      if (!name.ends_with(".pth")) continue;
      for (const std::string& line : lines_of(site / name)) add_if_present(folders, site / line);
    }
  }
}

// pyenv's `python` is a script that stands in for the chosen version.
std::string prefix_behind_shims(const std::string& pyenv_root, const Variables& variables) {
  std::vector<std::string> chosen = variables.folders("PYENV_VERSION");
  std::error_code error;
  for (auto folder = std::filesystem::current_path(error); chosen.empty() && folder.has_relative_path();
       folder = folder.parent_path()) {
    chosen = lines_of(folder / ".python-version");
  }
  if (chosen.empty()) chosen = lines_of(pyenv_root + "/version");
  return chosen.empty() ? "" : pyenv_root + "/versions/" + chosen.front();
}

std::string prefix_on_path(const Variables& variables) {
  for (const std::string& folder : variables.folders("PATH")) {
    for (const char* name : {"/python", "/python3"}) {
      if (!exists(folder + name)) continue;
      std::string prefix = parent_of(real_path(folder));
      if (exists(prefix + "/pyvenv.cfg")) return prefix;
      if (!folder.ends_with("/shims")) return parent_of(parent_of(real_path(folder + name)));
      if (prefix = prefix_behind_shims(prefix, variables); exists(prefix)) return prefix;
    }
  }
  return "";
}

}  // namespace

Paths active_prefixes(const Variables& variables) {
  Paths prefixes;
  add_if_present(prefixes, variables.text("VIRTUAL_ENV"));
  if (!prefixes.empty()) return prefixes;
  add_if_present(prefixes, variables.text("CONDA_PREFIX"));
  // Whoever runs .venv/bin/stoker without activating anything means that environment.
  const std::string own = parent_of(parent_of(real_path("/proc/self/exe")));
  if (exists(own + "/pyvenv.cfg") || exists(own + "/conda-meta")) add_if_present(prefixes, own);
  add_if_present(prefixes, prefix_on_path(variables));
  return prefixes;
}

Paths package_folders(const std::string& prefix, bool is_active, const Variables& variables) {
  const std::string python = python_of(prefix);
  const bool is_venv = exists(prefix + "/pyvenv.cfg");
  const bool sees_system = !is_venv || venv_setting(prefix, "include-system-site-packages") == "true";

  Paths folders;
  if (is_active) {
    for (const std::string& folder : variables.folders("PYTHONPATH")) add_if_present(folders, folder);
  }
  if (is_venv) add_site_folders(folders, prefix, python);
  if (is_active && sees_system && !python.empty() && variables.text("PYTHONNOUSERSITE").empty()) {
    add_site_folders(folders, variables.find("PYTHONUSERBASE").value_or(variables.text("HOME") + "/.local"), python);
  }
  if (sees_system) add_site_folders(folders, is_venv ? parent_of(venv_setting(prefix, "home")) : prefix, python);
  add_pth_folders(folders);
  return folders;
}

Paths system_library_folders(const std::string& root) {
  Paths files = {root + "/etc/ld.so.conf"};
  const std::string included = root + "/etc/ld.so.conf.d/";
  for (const std::string& name : list_folder(included)) {
    if (name.ends_with(".conf")) files.push_back(included + name);
  }
  Paths folders;
  for (const std::string& file : files) {
    for (const std::string& line : lines_of(file)) {
      if (line.starts_with('/')) add_if_present(folders, root + line);
    }
  }
  // Frameworks also try CUDA's usual home.
  for (const char* folder : {"/usr/lib64", "/usr/lib", "/usr/local/cuda/lib64"}) add_if_present(folders, root + folder);
  return folders;
}

}  // namespace stoker::environment
