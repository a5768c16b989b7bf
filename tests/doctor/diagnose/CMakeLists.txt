stoker_test(LINKS stoker::report)
