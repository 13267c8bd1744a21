stoker_test(emulator stoker_emulator)
