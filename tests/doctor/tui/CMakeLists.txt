stoker_test()
