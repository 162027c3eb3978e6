pgmcast_add_tests(unit)
target_sources(test_static_substitutes PRIVATE $<TARGET_OBJECTS:pgmcast_substitutes>)
