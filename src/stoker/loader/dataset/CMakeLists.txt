stoker_library(USES base codec)
