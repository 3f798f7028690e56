set(sources
    buffer.c clock.c collectives.c error.c files.c memory.c string_list.c template.c text.c)

add_module(common SOURCES ${sources})

# The same code for programs that travel to the hosts, where no sanitizer's runtime is.
add_library(common_portable STATIC ${sources})
target_link_libraries(common_portable PUBLIC project_options)
