#include <nanobind/nanobind.h>
#include <nanobind/stl/string_view.h>

#include "stoker/base/version.h"

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares the parameter.
NB_MODULE(_core, module) { module.attr("__version__") = stoker::version(); }
