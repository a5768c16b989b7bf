#include "bindings.h"

namespace stoker::bindings {

void bind_datasets(nb::module_& /*module*/) {}

}  // namespace stoker::bindings
