stoker_library(USES base binaries gpu)
