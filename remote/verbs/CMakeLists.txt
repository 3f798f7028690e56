# The header is the same for every processor. A cross build gets it without the rest of /usr/include.
find_path(VERBS_INCLUDE_DIR infiniband/verbs.h HINTS /usr/include NO_CMAKE_FIND_ROOT_PATH REQUIRED)
set(headers ${CMAKE_CURRENT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${headers})
file(CREATE_LINK ${VERBS_INCLUDE_DIR}/infiniband ${headers}/infiniband SYMBOLIC)

add_host_program(nccl-verbs SOURCES connection.c library.c main.c ../probe/calls.c)
target_include_directories(nccl-verbs SYSTEM PRIVATE ${headers})
