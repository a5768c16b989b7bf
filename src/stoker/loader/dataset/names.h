#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// File names and class names, which are bytes in no certain encoding.
namespace stoker::dataset {

bool is_utf8(std::string_view text);

// Sorts as Python sorts the names that os.fsdecode() gives: by code point, with a stray byte as U+DC00 plus its value.
void sort_as_python(std::span<std::string_view> names);

// ASCII letters only.
std::string lower_case(std::string_view text);

// `ending` is in lower case.
bool ends_in_any_case(std::string_view name, std::string_view ending);

// Those that torchvision's ImageFolder takes, with their dots.
std::vector<std::string> torchvision_extensions();

// Those of any common image format, of which this many come first that torchvision takes.
inline constexpr std::size_t kTorchvisionExtensions = 9;
std::span<const std::string_view> image_extensions();

// Whether something comes before a dot, and after it the extension of any common image format.
bool has_image_extension(std::string_view name);

// The names in a folder that have one of these endings and are not hidden, sorted. Throws FileError.
std::vector<std::string> names_in(const std::string& folder, const std::vector<std::string_view>& endings);

// As os.path.join().
std::string join_path(std::string_view folder, std::string_view name);

}  // namespace stoker::dataset
