add_unit_test(common deploy)
target_sources(common_test PRIVATE
    files_test.c manifest_test.c secrets_test.c shell_test.c text_test.c untrusted_test.c wire_test.c)
add_unit_test(binary protocol)
# GNU ld would merge that section into .rodata.
target_link_options(binary_test PRIVATE LINKER:--unique=.rodata.str)
