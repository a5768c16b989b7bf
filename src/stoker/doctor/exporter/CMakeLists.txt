stoker_library(USES base)
