stoker_test(spec stoker_spec)
