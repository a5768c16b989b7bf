stoker_library(USES base telemetry)
