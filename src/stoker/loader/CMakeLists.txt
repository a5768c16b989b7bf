stoker_library(USES base dataset host pipeline)
