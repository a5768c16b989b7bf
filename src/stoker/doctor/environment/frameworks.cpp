#include "stoker/doctor/environment/frameworks.h"

#include <algorithm>
#include <cctype>

namespace stoker::environment {
namespace {

using Names = std::vector<std::string>;

bool is_word_character(unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }

// A version, where the source may also say None, 'False' or nothing.
std::string version_in(std::string_view source, std::string_view key) {
  const std::string value = python_value(source, key).value_or("");
  return binaries::parse_version(value) ? value : "";
}

std::string digits_after(std::string_view text, std::string_view mark) {
  const std::size_t found = text.find(mark);
  if (found == std::string_view::npos) return "";
  text.remove_prefix(found + mark.size());
  return std::string(text.substr(0, text.find_first_not_of("0123456789")));
}

// The first of "<package>-1.2.dist-info" or "<package>_gpu-1.2.dist-info".
std::string dist_info_of(const Names& top_level, const std::string& package) {
  for (const char* variant : {"-", "_gpu-", "_cpu-"}) {
    for (const std::string& name : top_level) {
      if (name.starts_with(package + variant) && name.ends_with(".dist-info")) return name;
    }
  }
  return "";
}

std::string version_of_dist_info(const std::string& name) {
  const std::string stem = name.substr(0, name.rfind('.'));
  return stem.substr(stem.find('-') + 1);
}

std::optional<Framework> find_torch(const Tree& tree, const Names& /*top_level*/) {
  const auto source = tree.read_text("torch/version.py");
  if (!source) return std::nullopt;
  Framework torch{.package = "torch",
                  .title = "PyTorch",
                  .version = python_value(*source, "__version__").value_or(""),
                  .cuda = version_in(*source, "cuda"),
                  .folders = {"torch", "torchvision", "torchvision.libs", "torchaudio"}};
  if (!torch.cuda.empty()) torch.backend = Backend::kCuda;
  if (!version_in(*source, "hip").empty()) torch.backend = Backend::kRocm;
  return torch;
}

std::optional<Framework> find_paddle(const Tree& tree, const Names& /*top_level*/) {
  auto source = tree.read_text("paddle/version/__init__.py");
  if (!source) source = tree.read_text("paddle/version.py");
  if (!source) return std::nullopt;
  Framework paddle{.package = "paddle",
                   .title = "PaddlePaddle",
                   .version = python_value(*source, "full_version").value_or(""),
                   .cuda = version_in(*source, "cuda_version"),
                   .cudnn = version_in(*source, "cudnn_version"),
                   .folders = {"paddle"}};
  // Releases before 2.2 do not say, so their libraries have to.
  if (!paddle.cuda.empty()) paddle.backend = Backend::kCuda;
  return paddle;
}

std::optional<Framework> find_tensorflow(const Tree& tree, const Names& top_level) {
  auto source = tree.read_text("tensorflow/python/platform/build_info.py");
  if (!source) source = tree.read_text("tensorflow_core/python/platform/build_info.py");
  if (!source) return std::nullopt;
  const std::string dist_info = dist_info_of(top_level, "tensorflow");
  Framework tensorflow{.package = "tensorflow",
                       .title = "TensorFlow",
                       .version = version_of_dist_info(dist_info),
                       .folders = {"tensorflow", "tensorflow_core"}};
  if (python_value(*source, "is_rocm_build") == "True") tensorflow.backend = Backend::kRocm;
  if (python_value(*source, "is_cuda_build") != "True") return tensorflow;

  tensorflow.backend = Backend::kCuda;
  tensorflow.cuda = version_in(*source, "cuda_version");
  tensorflow.cudnn = version_in(*source, "cudnn_version");
  if (tensorflow.cuda.empty()) tensorflow.cuda = version_in(*source, "cuda_version_number");
  if (tensorflow.cudnn.empty()) tensorflow.cudnn = version_in(*source, "cudnn_version_number");
  if (tensorflow.cuda.empty()) {
    tensorflow.cuda = digits_after(tree.read_text(dist_info + "/METADATA").value_or(""), "nvidia-cuda-runtime-cu");
  }
  return tensorflow;
}

std::optional<Framework> find_jax(const Tree& tree, const Names& top_level) {
  const auto source = tree.read_text("jaxlib/version.py");
  if (!source) return std::nullopt;
  Framework jax{.package = "jaxlib",
                .title = "JAX",
                .version = version_of_dist_info(dist_info_of(top_level, "jaxlib")),
                .folders = {"jaxlib", "jax_plugins"}};
  if (jax.version.empty()) jax.version = python_value(*source, "_version").value_or("");
  // CUDA comes in a plugin, and formerly in a jaxlib tagged "+cuda11.cudnn805" or "+cuda111".
  jax.cuda = digits_after(jax.version, "+cuda").substr(0, 2);
  for (const std::string& name : top_level) {
    if (name.starts_with("jax_rocm")) jax.backend = Backend::kRocm;
    if (!name.starts_with("jax_cuda")) continue;
    jax.cuda = digits_after(name, "jax_cuda");
    jax.folders.push_back(name);
  }
  if (!jax.cuda.empty()) jax.backend = Backend::kCuda;
  return jax;
}

// The value at the start of `rest`, which follows a key: `: Optional[str] = '12.8'`, `': '12.8'` or `', True)`.
std::optional<std::string> value_after_key(std::string_view rest, bool key_is_quoted) {
  rest = rest.substr(0, rest.find('\n'));
  const std::size_t mark = key_is_quoted ? 1 : rest.find('=');
  if (mark >= rest.size() || (key_is_quoted && rest[mark] != ':' && rest[mark] != ',')) return std::nullopt;
  rest.remove_prefix(std::min(rest.find_first_not_of(' ', mark + 1), rest.size()));
  if (rest.starts_with('\'') || rest.starts_with('"')) return std::string(rest.substr(1, rest.find(rest[0], 1) - 1));
  return std::string(rest.begin(), std::ranges::find_if_not(rest, is_word_character));
}

}  // namespace

std::optional<int> Framework::cuda_major() const {
  const auto parsed = binaries::parse_version(cuda);
  return parsed ? std::optional(parsed->major) : std::nullopt;
}

std::optional<std::string> python_value(std::string_view source, std::string_view key) {
  std::optional<std::string> in_collection;
  for (std::size_t at = source.find(key); at != std::string_view::npos; at = source.find(key, at + 1)) {
    const std::string_view rest = source.substr(at + key.size());
    if (rest.empty() || is_word_character(rest.front())) continue;
    const char before = at == 0 ? '\n' : source[at - 1];
    // An assignment wins, since the same word in quotes may only be an entry of __all__.
    if (before == '\n') {
      if (auto value = value_after_key(rest, false)) return value;
    } else if ((before == '\'' || before == '"') && rest.front() == before && !in_collection) {
      in_collection = value_after_key(rest, true);
    }
  }
  return in_collection;
}

std::vector<Framework> find_frameworks(const Tree& tree) {
  const Names top_level = tree.top_level();
  std::vector<Framework> frameworks;
  for (const auto find : {find_torch, find_tensorflow, find_paddle, find_jax}) {
    if (auto framework = find(tree, top_level)) {
      framework->path = tree.path_of(framework->package);
      frameworks.push_back(std::move(*framework));
    }
  }
  return frameworks;
}

}  // namespace stoker::environment
