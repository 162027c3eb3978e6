add_library(ipc_support STATIC support.c)
target_link_libraries(ipc_support PUBLIC pgmcast_internal PkgConfig::CMOCKA)
pgmcast_add_tests(ipc ipc_support)
target_link_options(test_changing_user PRIVATE LINKER:--wrap=syscall)
