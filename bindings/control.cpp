#include "bindings.h"

namespace stoker::bindings {

void bind_control(nb::module_& /*module*/) {}

}  // namespace stoker::bindings
