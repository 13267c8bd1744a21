stoker_test(lower stoker_lower)
