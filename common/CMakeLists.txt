set(sources
    buffer.c clock.c collectives.c error.c files.c memory.c string_list.c template.c text.c)

add_module(common SOURCES ${sources})

# The same code for programs that are sent to the hosts, where no sanitizer's runtime is.
add_library(common_portable STATIC ${sources})
target_link_libraries(common_portable PUBLIC project_options)

# What only the controller and the agent share. Each links its own kind of libcrypto.
folder_sources(protocol_sources)
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(REMOVE_ITEM protocol_sources ${sources})

if(NOT HOST_PROGRAMS_ONLY)
    add_module(protocol SOURCES ${protocol_sources} LIBRARIES common OpenSSL::Crypto)
endif()

find_library(STATIC_CRYPTO libcrypto.a REQUIRED)
add_library(protocol_portable STATIC EXCLUDE_FROM_ALL ${protocol_sources})
target_include_directories(protocol_portable PRIVATE ${OPENSSL_INCLUDE_DIR})
target_link_libraries(protocol_portable PUBLIC common_portable ${STATIC_CRYPTO})
