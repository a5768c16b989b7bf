stoker_library(USES base dataset host plan recipes)
