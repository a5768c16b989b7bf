#include "stoker/doctor/environment/installation.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <map>
#include <set>
#include <span>

#include "stoker/base/error.h"
#include "stoker/doctor/environment/search_paths.h"

namespace stoker::environment {
namespace {

using Paths = std::vector<std::string>;

// What to read in a folder that holds all sorts, such as a conda prefix's lib.
bool is_cuda_library(std::string_view name) {
  constexpr std::array kStarts = {"libcudnn", "libcublas", "libcudart", "libcusparse",   "libcusolver",  "libcurand",
                                  "libcufft", "libnccl",   "libmagma",  "libtorch_cuda", "libtensorflow"};
  return is_library_name(name) && std::ranges::any_of(kStarts, [&](const char* s) { return name.starts_with(s); });
}

// The two that a program most often gets in the wrong copy.
bool is_watched_for_clashes(std::string_view soname) {
  return soname.starts_with("libcudnn.so.") || soname.starts_with("libcudart.so.");
}

// "libcudnn.so.8" is only a front: its kernels are in libcudnn_ops_infer.so.8 and others. So with libcublasLt.
bool is_part_of(std::string_view name, std::string_view front) {
  const std::size_t suffix = front.find(".so");
  return name.starts_with(front.substr(0, suffix)) && name.ends_with(front.substr(suffix));
}

// The libraries that a framework loads by name, from wherever the dynamic linker finds them.
Paths sonames_needed_by(const Framework& framework) {
  const auto cuda = framework.cuda_major();
  if (framework.backend != Backend::kCuda || !cuda) return {};
  const auto cudnn = binaries::parse_version(framework.cudnn);
  const int usual_cudnn = *cuda <= 10 ? 7 : (*cuda == 11 ? 8 : 9);
  return {fmt::format("libcudnn.so.{}", cudnn ? cudnn->major : usual_cudnn), fmt::format("libcublas.so.{}", *cuda)};
}

class Finder {
 public:
  Finder(const Variables& variables, Paths system_folders)
      : variables_(variables), system_folders_(std::move(system_folders)) {}

  void add_active_environment() {
    const Paths prefixes = active_prefixes(variables_);
    if (prefixes.empty()) return;
    const auto has_framework = [&](const std::string& prefix) {
      return std::ranges::any_of(package_folders(prefix, true, variables_), [](const std::string& folder) {
        return !find_frameworks(*open_folder(folder)).empty();
      });
    };
    const auto found = std::ranges::find_if(prefixes, has_framework);
    const std::string& prefix = found != prefixes.end() ? *found : prefixes.front();
    result_.places.push_back(prefix);
    add_environment(prefix, package_folders(prefix, true, variables_));
  }

  void add_path(const std::string& path) {
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0) throw FileError("examine", path, errno);
    result_.places.push_back(path);
    if (S_ISDIR(status.st_mode)) {
      add_folder(path);
    } else if (path.ends_with(".whl") || path.ends_with(".zip")) {
      add_wheel(path);
    } else if (seen_.insert(real_path(path)).second) {
      result_.libraries.push_back({binaries::read_library(path)});
    }
  }

  Installation take() { return std::move(result_); }

 private:
  void add_folder(const std::string& path) {
    const auto tree = open_folder(path);
    if (const Paths folders = package_folders(path, false, variables_); !folders.empty()) {
      add_environment(path, folders);
    } else if (!find_frameworks(*tree).empty()) {
      add_environment("", {path});
    } else {
      add_libraries(*tree, tree->libraries_under(""));
      for (const std::string& name : tree->top_level()) {
        if (name.ends_with(".whl")) add_wheel(tree->path_of(name));
      }
    }
  }

  void add_wheel(const std::string& path) {
    try {
      const auto wheel = open_wheel(path);
      const std::size_t first_library = result_.libraries.size();
      auto frameworks = find_frameworks(*wheel);
      add_libraries(*wheel, wheel->libraries_under(""));
      for (Framework& framework : frameworks) add_framework(std::move(framework), first_library);
    } catch (const Error& error) {
      result_.libraries.push_back({{.path = path, .damage = error.what()}});
    }
  }

  void add_environment(const std::string& prefix, const Paths& package_folders) {
    const std::size_t first_framework = result_.frameworks.size();
    by_soname_.clear();
    // Python imports the first that it finds.
    std::set<std::string> packages;
    for (const std::string& folder : package_folders) {
      const auto tree = open_folder(folder);
      for (Framework& framework : find_frameworks(*tree)) {
        if (!packages.insert(framework.package).second) continue;
        const std::size_t first_library = result_.libraries.size();
        for (const std::string& name : framework.folders) add_libraries(*tree, tree->libraries_under(name));
        add_framework(std::move(framework), first_library);
      }
    }
    const std::size_t first_shared_library = result_.libraries.size();
    for (const std::string& folder : package_folders) add_nvidia_packages(*open_folder(folder));
    if (!prefix.empty() && exists(prefix + "/conda-meta")) add_from_folder(prefix + "/lib", is_cuda_library);

    std::set<int> cuda_majors;
    for (const Framework& framework : std::span(result_.frameworks).subspan(first_framework)) {
      if (framework.cuda_major()) cuda_majors.insert(*framework.cuda_major());
      add_system_libraries(framework);
    }
    for (auto& [library, is_optional] : std::span(result_.libraries).subspan(first_shared_library)) {
      const bool is_runtimes_own = library.soname.starts_with("libcublas") || library.soname.starts_with("libcusolver");
      is_optional |=
          is_runtimes_own && library.cuda_major && !cuda_majors.empty() && !cuda_majors.contains(*library.cuda_major);
    }
    find_shadows();
  }

  // Its libraries are those from `first_library` on. An old build may say nothing of CUDA but through them.
  void add_framework(Framework framework, std::size_t first_library) {
    for (const auto& [library, is_optional] : std::span(result_.libraries).subspan(first_library)) {
      if (library.containers.empty() || !library.path.starts_with(framework.path + "/")) continue;
      framework.backend = Backend::kCuda;
      if (framework.cuda.empty() && library.cuda_major) framework.cuda = std::to_string(*library.cuda_major);
    }
    result_.frameworks.push_back(std::move(framework));
  }

  void add_nvidia_packages(const Tree& tree) {
    add_libraries(tree, tree.libraries_under("nvidia"));
    Paths cudnn_packages;
    for (const std::string& name : tree.top_level()) {
      if (name.starts_with("nvidia_cudnn_cu") && name.ends_with(".dist-info")) {
        cudnn_packages.push_back(name.substr(0, name.rfind('.')));
      }
    }
    if (cudnn_packages.size() > 1) result_.clashes.push_back({"cuDNN", cudnn_packages[0], cudnn_packages[1], true});
  }

  // PyTorch always brings its own, linked in or beside it.
  void add_system_libraries(const Framework& framework) {
    if (framework.package == "torch") return;
    Paths folders = variables_.folders("LD_LIBRARY_PATH");
    folders.insert(folders.end(), system_folders_.begin(), system_folders_.end());
    for (const std::string& soname : sonames_needed_by(framework)) {
      const std::string stem = soname.substr(0, soname.rfind('.') + 1);
      const bool version_is_guess = soname.starts_with("libcudnn") && framework.cudnn.empty();
      const auto is_provided = [&](const auto& entry) {
        return entry.first.starts_with(version_is_guess ? stem : soname);
      };
      if (std::ranges::any_of(by_soname_, is_provided)) continue;
      const auto holds_it = [&](const std::filesystem::path& folder) { return exists(folder / soname); };
      const auto folder = std::ranges::find_if(folders, holds_it);
      if (folder == folders.end()) {
        result_.missing.push_back({framework.title, soname});
      } else {
        add_from_folder(*folder, [&](std::string_view name) { return is_part_of(name, soname); });
      }
    }
  }

  void find_shadows() {
    for (const std::string& folder : variables_.folders("LD_LIBRARY_PATH")) {
      for (const std::string& name : list_folder(folder)) {
        const bool is_soname = std::ranges::count(name, '.') == 2 || name == "libcudart.so.11.0";
        if (!is_soname || !is_watched_for_clashes(name)) continue;
        const std::string path = real_path(std::filesystem::path(folder) / name);
        const std::string& known = by_soname_.try_emplace(name, path).first->second;
        std::error_code unknown;
        const bool is_same = std::filesystem::file_size(known, unknown) == std::filesystem::file_size(path, unknown);
        if (!is_same && std::ranges::count(result_.clashes, name, &Clash::name) == 0) {
          result_.clashes.push_back({name, known, path});
        }
      }
    }
  }

  template <typename Filter>
  void add_from_folder(const std::string& folder, Filter is_wanted) {
    const auto tree = open_folder(folder);
    Paths names = tree->top_level();
    std::erase_if(names, [&](const std::string& name) { return !is_wanted(name) || !exists(tree->path_of(name)); });
    add_libraries(*tree, names);
  }

  void add_libraries(const Tree& tree, const Paths& names) {
    for (const std::string& name : names) {
      if (!seen_.insert(tree.path_of(name)).second) continue;
      binaries::Library library = tree.read_library(name);
      by_soname_.try_emplace(library.soname, library.path);
      if (library.damage.empty() ? library.containers.empty() : is_linker_script(tree, name)) continue;
      const bool is_optional = binaries::is_optional_library(library.path);
      result_.libraries.push_back({std::move(library), is_optional});
    }
  }

  // Some files called .so are a few lines of text that name the real ones.
  static bool is_linker_script(const Tree& tree, const std::string& name) {
    const std::string text = tree.read_text(name).value_or("");
    return text.starts_with("/* GNU ld script") || text.starts_with("INPUT") || text.starts_with("GROUP");
  }

  const Variables& variables_;
  Paths system_folders_;
  Installation result_;
  std::set<std::string> seen_;
  std::map<std::string, std::string> by_soname_;  // in the current environment
};

}  // namespace

Installation find_installation(const Paths& paths, const Variables& variables, const Paths& system_folders) {
  Finder finder(variables, system_folders);
  if (paths.empty()) finder.add_active_environment();
  for (const std::string& path : paths) finder.add_path(path);
  return finder.take();
}

}  // namespace stoker::environment
