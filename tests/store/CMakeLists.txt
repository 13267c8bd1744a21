stoker_test(store stoker_store)
