pgmcast_add_tests(unit)
target_compile_definitions(test_seal PRIVATE WIRE_PAGE="${PROJECT_SOURCE_DIR}/docs/wire.md")
