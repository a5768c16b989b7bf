find_package(JPEG REQUIRED)

stoker_test(LINKS JPEG::JPEG)
