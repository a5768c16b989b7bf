// The compiled part of fmt. Distributions ship it only as a shared library, which would bring the shared C++ library
// into the program with it, and its header-only mode slows every file's compilation.

#include <fmt/format-inl.h>

// Whatever another version of fmt needs besides these still comes from its shared library.
namespace fmt::detail {
template thousands_sep_result<char> thousands_sep_impl<char>(locale_ref);
template char decimal_point_impl<char>(locale_ref);
}  // namespace fmt::detail
