pgmcast_add_tests(unit)
