# The controller's own objects, so that the real tables of commands and options are tested.
get_target_property(libraries nccl-orchestrate LINK_LIBRARIES)
add_unit_test(options ${libraries})
target_sources(options_test PRIVATE $<FILTER:$<TARGET_OBJECTS:nccl-orchestrate>,EXCLUDE,/main[.]c>)
