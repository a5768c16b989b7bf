stoker_test(LINKS stoker::recipes)
