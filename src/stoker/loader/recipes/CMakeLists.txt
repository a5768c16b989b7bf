stoker_library(USES base plan)
